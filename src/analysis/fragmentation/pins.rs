//! The few live blocks that keep much free memory from going back to the system.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::allocators::Allocator;
use crate::analysis::finding::{BlockKind, Pinned};
use crate::base::{Addr, Span, Totals};
use crate::heap::{Block, Heap, PlacedRun, Shard};
use crate::notation::sizes::SizeClass;
use crate::objects::{Labels, TypeId};

/// More live blocks than this at the end of a heap are no longer a few.
const MOST_AT_THE_END: usize = 32;
/// A heap is judged in stretches of this size, and a smaller arena as a whole.
const STRETCH: u64 = 2 << 20;
const MOST_AT_A_TIME: usize = 1 << 11;
/// A stretch is sparse if at most this part of it is in use.
const SPARSE: u64 = 6;
/// A gap counts if it is more than this share of the widest.
const SHARE_OF_WIDEST: u64 = 16;
/// The end of a heap is pinned if this share of the heap is free there.
const SHARE_PINNED: u64 = 4;

#[derive(Default)]
pub(super) struct Pins {
    /// The heaps or stretches, and the free bytes in them.
    pub pinned: Totals,
    pub live: Totals,
    /// By type and, for unrecognized blocks, size class.
    kinds: BTreeMap<(TypeId, Option<SizeClass>), Sightings>,
}

struct Sightings {
    count: u64,
    first: Addr,
    /// In how many places it is, and the number of the last of them.
    places: u64,
    last_place: u64,
}

impl Pins {
    fn add(&mut self, labels: &Labels, free: u64, blocks: impl Iterator<Item = Block>) {
        self.pinned += Totals::one(free);
        for block in blocks {
            let (kind, len) = (labels.type_of(block.id), block.span.len());
            let class = labels.name(kind).is_none().then(|| SizeClass::of(len));
            let new = Sightings { count: 0, first: block.span.start, places: 0, last_place: 0 };
            let seen = self.kinds.entry((kind, class)).or_insert(new);
            seen.places += u64::from(seen.last_place != self.pinned.count);
            (seen.count, seen.last_place) = (seen.count + 1, self.pinned.count);
            self.live += Totals::one(len);
        }
    }

    /// Adds the live blocks nearest to the end of a heap, which can only shrink from there.
    pub fn add_end_of(&mut self, heap: &Heap, labels: &Labels, allocator: Allocator, span: Span) {
        let runs = runs_within(heap, span).iter().rev();
        let blocks = runs.flat_map(|run| (0..run.run.states.len()).rev().map(|at| run.block(at)));
        // Each live block, with the free bytes between it and the next one below.
        let mut live = Vec::<(Block, u64)>::new();
        for block in blocks {
            if !block.state.is_free() || block.allocator != allocator {
                if live.len() == MOST_AT_THE_END {
                    break;
                }
                live.push((block, 0));
            } else if let Some((_, below)) = live.last_mut() {
                *below = below.saturating_add(block.span.len());
            }
        }
        let widest = live.iter().map(|(_, below)| *below).max().unwrap_or(0);
        live.truncate(
            live.iter()
                .rposition(|(_, below)| *below > widest / SHARE_OF_WIDEST)
                .map_or(0, |at| at + 1),
        );
        let free = live.iter().map(|(_, below)| *below).fold(0, u64::saturating_add);
        let used = live.iter().map(|(block, _)| block.span.len()).fold(0, u64::saturating_add);
        if free >= span.len() / SHARE_PINNED && used <= free / SPARSE && !live.is_empty() {
            self.add(labels, free, live.into_iter().map(|(block, _)| block));
        }
    }

    /// Adds the live blocks of the stretches that are nearly empty. What a guest keeps free is
    /// in use to its host.
    pub fn add_sparse_parts_of(
        &mut self,
        heap: &Heap,
        labels: &Labels,
        allocator: Allocator,
        span: Span,
    ) {
        let runs = runs_within(heap, span);
        let (Range { start: mut first, end }, mut used, mut all) =
            (Shard { runs }.ids(), 0u64, 0u64);
        let mut sparse = Vec::new();
        for placed in runs {
            let is_own = placed.allocator == allocator;
            let (mut start, len) = (0, placed.run.states.len());
            // Many blocks are added at a time, and ever fewer as the stretch nears its end.
            let mut step = MOST_AT_A_TIME;
            while start < len {
                let some = start..len.min(start + step);
                let [own, free] = placed.run.totals_of(some.clone()).map(|it| it.bytes);
                let sum = all.saturating_add(own).saturating_add(free);
                if sum >= STRETCH && some.len() > 1 {
                    step = some.len() / 2;
                    continue;
                }
                used = used.wrapping_add(own).wrapping_add(if is_own { 0 } else { free });
                (all, start) = (sum, some.end);
                let next = placed.first as usize + start;
                if all >= STRETCH || next == end {
                    let free = all.saturating_sub(used);
                    if used > 0 && used <= (free / SPARSE).min(STRETCH / SPARSE) {
                        sparse.push((first..next, free));
                    }
                    (first, used, all, step) = (next, 0, 0, MOST_AT_A_TIME);
                }
            }
        }
        for (ids, free) in sparse {
            self.add(labels, free, heap.blocks_of(ids).filter(|block| !block.state.is_free()));
        }
    }

    pub fn summary(
        &self,
        labels: &Labels,
        allocator: Allocator,
        is_at_ends: bool,
    ) -> Option<Pinned> {
        // One place may have many blocks of a kind that pins no other.
        let (&(kind, class), &Sightings { count, first: example, .. }) =
            self.kinds.iter().max_by_key(|(_, seen)| (seen.places, seen.count))?;
        let typed = || BlockKind::Typed(labels.types()[kind.index()].name.as_str().into());
        let (kind, places, live) =
            (class.map_or_else(typed, BlockKind::Sized), self.pinned.count, self.live);
        Some(Pinned { allocator, places, is_at_ends, live, kind, count, example })
    }
}

pub(super) fn runs_within(heap: &Heap, span: Span) -> &[PlacedRun] {
    let from = |address| heap.runs().partition_point(|placed| placed.run.span().start < address);
    &heap.runs()[from(span.start)..from(span.end)]
}
