//! Who holds the memory that no allocator manages: mapped files, shared memory and anonymous maps.
//!
//! A mapping's owner is a block that points at its start. Neighbouring mappings merge in a core, so
//! a length or an end beside the pointer says how far it reaches.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::leads::{ClueGatherer, Lead};
use super::owned::Owned;
use super::paths::{Path, Paths};
use super::retainers::Holders;
use super::share::{Share, is_blank};
use super::{Row, Subject, Table, Topic};
use crate::base::{Addr, Order, Result, Span, align_up, parallel};
use crate::graph::Node;
use crate::heap::{Block, Region, Usage};
use crate::objects::TypeKind;
use crate::snapshot::Snapshot;

/// Only the start of a block is searched.
const SEARCHED: u64 = 256;
/// So many owners are named. If there are more, they speak for their neighbours in size.
const MOST_NAMED: usize = 128;
const SMALLEST_WITH_A_LEAD: u64 = 1 << 20;

#[derive(Clone, Copy)]
struct Claim {
    start: Addr,
    end: Option<Addr>,
    node: Node,
}

pub fn summarize(snapshot: &Snapshot) -> Result<Table> {
    let rows = owners(Holders::of(snapshot)?, |_| true)?.into_iter().map(
        |Owned { usage, owner, share, lead, .. }| {
            let mut row = Row::new(Subject::Mappings(usage, owner), share.totals);
            (row.details.real, row.details.lead) = (Some(share.real()), lead);
            row
        },
    );
    Ok(Table::new(Topic::Mappings, rows))
}

fn may_have_an_owner(region: &Region) -> bool {
    region.permissions.read
        && matches!(region.usage, Usage::File(_) | Usage::Unknown | Usage::LibraryBuffer(_))
}

/// Those with the most real memory first. It reads every block.
pub fn owners(holders: Holders<'_>, is_wanted: fn(&Region) -> bool) -> Result<Vec<Owned>> {
    let paths = holders.paths;
    let (dump, ranges) = (&paths.image.dump, &paths.image.ranges);
    let regions: Vec<Region> = ranges
        .regions
        .iter()
        .copied()
        .filter(|it| may_have_an_owner(it) && is_wanted(it))
        .collect();
    let mut claims = parallel::try_map(paths.image.heap.shards(), |shard| {
        let mut claims = Vec::new();
        shard.blocks().for_each(|block| add_claims(paths, &regions, block, &mut claims));
        paths.image.context().check().map(|()| claims)
    })?
    .concat();
    claims.order_by_key(|claim| (claim.start, claim.end.is_none(), claim.node));
    claims.dedup_by_key(|claim| claim.start);

    let (mut parts, mut rows) = (Vec::new(), BTreeMap::<(String, Option<Path>), Share>::new());
    let mut ownerless = BTreeMap::<String, Vec<Span>>::new();
    for region in &regions {
        let (usage, owned) = (ranges.label(dump, region.usage), divide(region.span, &claims));
        for rest in region.span.subtract(&owned.iter().map(|it| it.0).collect::<Vec<_>>()) {
            *rows.entry((usage.clone(), None)).or_default() += Share::of(dump, rest);
            ownerless.entry(usage.clone()).or_default().push(rest);
        }
        parts.extend(
            owned.into_iter().map(|(span, node)| (usage.clone(), node, Share::of(dump, span))),
        );
    }
    let kind = |node| paths.ownership.block(node).map(|id| paths.objects.labels.type_of(id));
    parts.order_by_key(|(usage, node, share)| {
        (usage.clone(), kind(*node), share.totals.bytes, *node)
    });
    let stride = parts.len().div_ceil(MOST_NAMED).max(1);
    let alike = parts.chunk_by(|a, b| a.0 == b.0 && kind(a.1) == kind(b.1));
    for few in alike.flat_map(|alike| alike.chunks(stride)) {
        let owner = paths.of_node(few[0].1).map(|path| {
            let mut shape = path.shape();
            shape.hops.truncate(path.known_hops());
            shape
        });
        *rows.entry((few[0].0.clone(), owner)).or_default() += few.iter().map(|it| it.2).sum();
    }
    let row = |((usage, owner), share): ((String, Option<Path>), Share)| {
        let spans = ownerless
            .get(&usage)
            .filter(|_| owner.is_none() && share.real() >= SMALLEST_WITH_A_LEAD);
        let (lead, piece) = spans.map(|spans| look_inside(holders, spans)).unwrap_or_default();
        Owned { usage, owner, share, lead, piece }
    };
    let mut rows: Vec<_> = rows.into_iter().map(row).collect();
    rows.order_by_key(|row| Reverse(row.share.real()));
    Ok(rows)
}

/// A lead from the written pages, and their distance if each stands alone and that is nearly always the same.
fn look_inside(holders: Holders<'_>, spans: &[Span]) -> (Lead, Option<u64>) {
    let (image, page) = (holders.paths.image, holders.paths.image.dump.page_size());
    let pieces = spans.iter().flat_map(|span| image.dump.memory.pieces(*span));
    let pages = pieces.flat_map(|piece| {
        (piece.start..).step_by(page as usize).zip(piece.bytes.chunks(page as usize))
    });
    let written: Vec<Addr> =
        pages.filter(|(_, bytes)| !is_blank(bytes)).map(|(at, _)| at).collect();
    let mut gatherer = ClueGatherer::new(image, holders.paths.objects, &holders.graph.edges);
    let witnesses = written.iter().step_by(written.len() / MOST_NAMED + 1);
    witnesses.clone().for_each(|at| gatherer.add_page(*at, page as f64));
    let mut gaps: Vec<u64> = written.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    let quartiles = gaps
        .get(gaps.len() / 4)
        .zip(gaps.get(gaps.len() * 3 / 4))
        .filter(|_| gaps.len() >= MOST_NAMED);
    let piece = quartiles.filter(|(low, high)| low == high && **low > page).map(|(gap, _)| *gap);
    (gatherer.finish().lead(None, (witnesses.count() as u64 * page) as i64), piece)
}

#[inline(always)]
fn add_claims(paths: Paths<'_>, regions: &[Region], block: Block, out: &mut Vec<Claim>) {
    let (dump, info) = (&paths.image.dump, paths.objects.labels.info(block.id));
    if block.state.is_free() || info.is_leaf || info.kind == TypeKind::Storage {
        return;
    }
    let (view, page) = (
        dump.memory.view(Span::sized(block.span.start, block.span.len().min(SEARCHED))),
        dump.page_size(),
    );
    for (at, start) in view.words().filter(|(_, word)| *word != 0 && word & (page - 1) == 0) {
        let Some(index) = Span::search(regions, start, |region| region.span) else { continue };
        let room = Span::new(start, regions[index].span.end);
        let end = [1, 2, -1].into_iter().find_map(|words: i64| {
            let word = view.word(at.wrapping_add_signed(words * view.word_size as i64))?;
            let is_end = word > start && word <= room.end && word % page == 0;
            is_end.then_some(word).or_else(|| {
                (page..=room.len()).contains(&word).then(|| align_up(start + word, page))
            })
        });
        out.extend(paths.ownership.node(block.id).map(|node| Claim { start, end, node }));
    }
}

/// The parts of a region that have owners. A claim without an end holds only where a mapping must begin.
fn divide(region: Span, claims: &[Claim]) -> Vec<(Span, Node)> {
    let first = claims.partition_point(|claim| claim.start < region.start);
    let inside = &claims[first..claims.partition_point(|claim| claim.start < region.end)];
    let (mut parts, mut free) = (Vec::new(), region.start);
    for (at, claim) in inside.iter().enumerate() {
        if claim.start == free || (claim.start > free && claim.end.is_some()) {
            let next = || inside[at + 1..].iter().find(|it| it.end.is_some()).map(|it| it.start);
            free = claim.end.or_else(next).unwrap_or(region.end).min(region.end);
            parts.push((Span::new(claim.start, free), claim.node));
        }
    }
    parts
}
