//! References from outside the heap: static data, stacks, registers and runtime variables.

use rustc_hash::FxHashMap;

use super::homes::Homes;
use super::scanner::{Scanner, Targets, slices};
use crate::allocators::State;
use crate::base::{Addr, Result, Span, parallel};
use crate::heap::{AllocId, Region, Usage};
use crate::objects::{Hold, NamedRoot, ProcessImage, Roots};

/// chap's classes of anchors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnchorKind {
    /// Module data, and all memory of unknown use.
    Static,
    Stack,
    Register,
    /// No pointer is needed: an allocator's own block, or one whose state is unknown.
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Memory(Addr),
    /// Indexes in [`crate::dump::Dump::threads`] and in that thread's registers.
    Register {
        thread: u32,
        register: u32,
    },
    /// An index in [`super::Graph::named`].
    Named(u32),
    Allocator,
}

#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub holder: Holder,
    pub target: AllocId,
    pub kind: AnchorKind,
    pub hold: Hold,
}

pub(super) fn find(
    scanner: &Scanner<'_>,
    targets: &Targets<'_>,
) -> Result<(Vec<Anchor>, Vec<NamedRoot>, Homes)> {
    let ProcessImage { dump, heap, ranges, .. } = scanner.image;
    let live = targets.live;
    let mut roots = Roots::default();
    scanner.objects.models().for_each(|model| model.roots(&scanner.objects.labels, &mut roots));
    let live_block = |pointer| heap.find(pointer).filter(|id| live[id.index()]);
    let owning = |holder, target, kind| Anchor { holder, target, kind, hold: Hold::Owning };

    let mut anchors = Vec::new();
    for (index, root) in (0..).zip(&roots.named) {
        let kind = if root.thread.is_some() { AnchorKind::Stack } else { AnchorKind::Static };
        anchors.extend(live_block(root.target).map(|id| owning(Holder::Named(index), id, kind)));
    }

    roots.excluded.extend(heap.instances.iter().flat_map(|instance| &instance.metadata));
    let excluded = Span::merge(roots.excluded);
    let mut parts = Vec::new();
    for (span, kind) in ranges.regions.iter().filter_map(|region| root_span(scanner.image, region))
    {
        let pieces = span.subtract(&excluded).into_iter().flat_map(|span| dump.memory.pieces(span));
        parts.extend(pieces.flat_map(slices).map(|part| (part, kind)));
    }
    let progress = scanner.image.context().progress("finding roots", parts.len() as u64);
    let scanned = parallel::try_map(parts, |(part, kind)| {
        progress.advance(1)?;
        Ok((scanner.scan(part, targets), kind))
    });
    let disowned: FxHashMap<Addr, Hold> = roots.disowned.into_iter().collect();
    for (found, kind) in scanned? {
        anchors.extend(found.into_iter().map(|(at, target, hold)| Anchor {
            holder: Holder::Memory(at),
            target,
            kind,
            hold: disowned.get(&at).copied().unwrap_or(hold),
        }));
    }

    for (thread, state) in (0..).zip(&dump.threads) {
        for (register, value) in (0..).zip(&state.registers) {
            let holder = Holder::Register { thread, register };
            anchors.extend(live_block(*value).map(|id| owning(holder, id, AnchorKind::Register)));
        }
    }

    let doubtful = parallel::map(parallel::shares(heap.runs()), |runs| {
        let damaged = runs.iter().filter(|placed| {
            placed.run.states.iter().fold(false, |any, state| any | (*state == State::Unknown))
        });
        let blocks = damaged.flat_map(|placed| placed.blocks());
        blocks.filter(|block| block.state == State::Unknown).map(|it| it.id).collect::<Vec<_>>()
    })
    .concat();
    let external = scanner.bookkeeping.iter().filter(|id| live[id.index()]).chain(&doubtful);
    anchors.extend(external.map(|id| owning(Holder::Allocator, *id, AnchorKind::External)));
    Ok((anchors, roots.named, Homes::new(heap, &roots.homes)))
}

/// The part of a region whose words are roots.
fn root_span(image: &ProcessImage, region: &Region) -> Option<(Span, AnchorKind)> {
    match region.usage {
        _ if image.ranges.is_sealed(&image.dump, region) => Some((region.span, AnchorKind::Static)),
        Usage::Stack(index) if image.ranges.stacks[index].thread.is_some() => {
            Some((image.ranges.variables_in(region)?, AnchorKind::Stack))
        }
        _ => Some((image.ranges.variables_in(region)?, AnchorKind::Static)),
    }
}
