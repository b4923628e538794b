//! The passes over the process that find which block is what part of a container.

use super::headers::{LIST_LINKS, TREE_LINKS};
use super::nodes::NodeLook;
use super::part::{Claim, LINKED, OF_LLVM, Part, Parts};
use super::probe::{Found, Probe};
use crate::allocators::State;
use crate::base::bits::{Ones, WORD, pack};
use crate::base::{Result, Span, machine, parallel};
use crate::dump::View;
use crate::heap::{Block, Shard};
use crate::objects::{Evidence, Labels, ProcessImage};

/// Claims are applied after each batch of shards, which bounds the memory that they take.
const SHARDS_PER_BATCH: usize = 64;
const ROOT_BYTES_PER_TASK: u64 = 4 << 20;
/// Longer blocks are scanned as roots are, without their holes and by all threads.
const LONG_BLOCK: u64 = 1 << 20;

/// Calls `visit` with each used block whose type `is_open`, its bytes and its place in the shard.
#[inline]
pub fn each_open<'a>(
    image: &'a ProcessImage,
    labels: &Labels,
    is_open: &[bool],
    shard: Shard<'_>,
    mut visit: impl FnMut(usize, Block, View<'a>),
) {
    let (memory, shard_start) = (&image.dump.memory, shard.ids().start);
    for placed in shard.runs {
        let (view, first) = (memory.view(placed.run.span()), placed.first as usize);
        // Zeros are no part of anything.
        if memory.is_hole(placed.run.span()) {
            continue;
        }
        for (start, states) in (0..).step_by(WORD).zip(placed.run.states.chunks(WORD)) {
            let (mut wanted, kinds) = ([false; WORD], &labels.column[first + start..]);
            for ((flag, state), kind) in wanted.iter_mut().zip(states).zip(kinds) {
                *flag = (*state == State::Used) & is_open[*kind as usize];
            }
            for at in Ones(pack(&wanted) as u64) {
                let block = placed.block(start + at);
                let bytes = view.part(block.span).unwrap_or_else(|| memory.view(block.span));
                machine::prefetch_beyond(bytes.bytes);
                visit(first + start + at - shard_start, block, bytes);
            }
        }
    }
}

/// Marks libstdc++'s reserve for exceptions, and says whether the library is in the process. It may
/// be linked into any module.
pub fn find_library(image: &ProcessImage, parts: &mut Parts) -> bool {
    let (probe, modules) = (Probe::new(image), &image.dump.modules);
    let data = modules.iter().flat_map(|module| &module.data);
    let pieces = data.flat_map(|data| image.dump.memory.pieces(*data));
    let pools = parallel::flat_map(pieces, |piece| Vec::from_iter(probe.exception_pool(piece)));
    pools.iter().for_each(|pool| parts.add(*pool));
    !pools.is_empty() || modules.iter().any(|module| module.name().starts_with("libstdc++"))
}

pub fn find_containers(
    image: &ProcessImage,
    labels: &Labels,
    has_llvm: bool,
    parts: &mut Parts,
) -> Result<()> {
    let mut probe = Probe::new(image);
    probe.has_llvm = has_llvm;
    let (shards, is_open) = (image.heap.shards(), labels.open_to(Evidence::Shape));
    let progress = probe.context.progress("finding C++ containers", shards.len() as u64);
    let mut large_tables = Vec::new();
    let mut apply = |parts: &mut Parts, found: Found| {
        found.claims.into_iter().for_each(|claim| parts.add(claim));
        large_tables.extend(found.large_tables);
    };
    let mut long_spans: Vec<Span> =
        image.ranges.regions.iter().filter_map(|r| image.ranges.variables_in(r)).collect();
    for batch in shards.chunks(SHARDS_PER_BATCH) {
        let mut codes = &mut parts.codes[batch[0].ids().start..];
        let mut split =
            |shard: Shard<'_>| codes.split_off_mut(..shard.ids().len()).unwrap_or_default();
        let tasks: Vec<_> = batch.iter().map(|shard| (*shard, split(*shard))).collect();
        let scan = |(shard, codes): (Shard<'_>, &mut [u8])| {
            progress.advance(1)?;
            Ok(scan_shard(image, (labels, &is_open), &probe, shard, codes))
        };
        for (found, long_blocks) in parallel::try_map(tasks, scan)? {
            apply(parts, found);
            long_spans.extend(long_blocks);
        }
    }
    for found in scan_long_spans(&probe, &long_spans)? {
        apply(parts, found);
    }
    large_tables.iter().try_for_each(|table| probe.large_table(table, parts))?;
    parts.finish();
    let stale = parallel::try_map(&shards, |shard| claims_of_the_dead(&probe, parts, *shard));
    stale?.into_iter().flatten().for_each(|claim| parts.revoke(claim));
    probe.resolve_lists(parts)
}

/// Marks the blocks that show their own part in `codes`. Returns the headers' claims, and the blocks
/// that are too long to scan here.
fn scan_shard(
    image: &ProcessImage,
    (labels, is_open): (&Labels, &[bool]),
    probe: &Probe<'_>,
    shard: Shard<'_>,
    codes: &mut [u8],
) -> (Found, Vec<Span>) {
    let (mut found, mut long_blocks, mut tree_like) = (Found::default(), Vec::new(), Vec::new());
    let raise = |code: &mut u8, part: Part| {
        if part > Part::from_code(*code) {
            *code = part as u8;
        }
    };
    each_open(image, labels, is_open, shard, |index, block, view| {
        let mut values = block.span;
        let of_llvm = probe.has_llvm.then(|| probe.llvm_tree_part(view)).flatten();
        match probe.look(view) {
            _ if let Some(part) = of_llvm => {
                codes[index] = part as u8 | OF_LLVM;
                values = payload(values, part, probe.word);
            }
            NodeLook::Other => {}
            NodeLook::CowString => raise(&mut codes[index], Part::CowString),
            NodeLook::Linked => codes[index] |= LINKED,
            NodeLook::TreeLike { parent } => {
                tree_like.push((index, view, parent));
                values = payload(values, Part::TreeNode, probe.word);
            }
        }
        if values.len() > LONG_BLOCK {
            long_blocks.push(values);
        } else {
            probe.scan(view, values, &mut found);
        }
    });
    let parts = probe.tree_parts(tree_like.iter().map(|(_, view, parent)| (view.start, *parent)));
    for ((index, view, _), part) in tree_like.into_iter().zip(parts) {
        match part {
            Some(part) => raise(&mut codes[index], part),
            None => probe.scan(view, Span::sized(view.start, TREE_LINKS * probe.word), &mut found),
        }
    }
    (found, long_blocks)
}

/// A destroyed element leaves its header in spare capacity, pointing at a block since reused.
fn claims_of_the_dead(probe: &Probe<'_>, parts: &Parts, shard: Shard<'_>) -> Result<Vec<Claim>> {
    const SMALLEST_HEADER: u64 = 3;
    probe.context.check()?;
    let mut found = Found::default();
    let is_body = |id: &usize| {
        matches!(Part::from_code(parts.codes[*id]), Part::VectorBody | Part::DequeBlock)
    };
    for body in probe.heap.blocks_of(shard.ids().filter(is_body)) {
        let live = parts.live(body);
        let dead = [Span::new(body.span.start, live.start), Span::new(live.end, body.span.end)];
        for span in dead.into_iter().filter(|span| span.len() >= SMALLEST_HEADER * probe.word) {
            probe.memory.pieces(span).for_each(|piece| probe.scan(piece, span, &mut found));
        }
    }
    found.claims.retain(|claim| matches!(claim.part, Part::VectorBody | Part::LongString));
    Ok(found.claims)
}

/// The bytes of a block that hold the program's own values.
pub fn payload(block: Span, part: Part, word: u64) -> Span {
    let links = match part {
        Part::TreeNode | Part::TreeRoot => TREE_LINKS,
        Part::ListNode | Part::RingNode => LIST_LINKS,
        Part::HashNode => 1,
        _ => 0,
    };
    Span::new(block.start.saturating_add(links * word), block.end)
}

fn scan_long_spans(probe: &Probe<'_>, spans: &[Span]) -> Result<Vec<Found>> {
    let mut tasks = Vec::new();
    for piece in spans.iter().flat_map(|span| probe.memory.pieces(*span)) {
        let starts = (piece.start..piece.span().end).step_by(ROOT_BYTES_PER_TASK as usize);
        tasks.extend(starts.map(|start| (piece, Span::sized(start, ROOT_BYTES_PER_TASK))));
    }
    let progress = probe.context.progress("finding C++ containers", tasks.len() as u64);
    let scan = |(piece, starts)| {
        let mut found = Found::default();
        probe.scan(piece, starts, &mut found);
        progress.advance(1)?;
        Ok(found)
    };
    parallel::try_map(tasks, scan)
}
