//! A radix table from an address to the run that may hold it.
//!
//! Each region is cut no finer than its runs need, so that the tables of a huge heap of long runs
//! stay in the cache.

use super::PlacedRun;
use crate::base::{Addr, Span};

const REGION_SHIFT: u32 = 26;
const FINEST_SHIFT: u32 = 12;
/// Of the runs that end in one slot, unless it is of the finest size. A lookup may pass them all.
const MOST_ENDS: usize = 2;
/// Finer slots than the runs need make most lookups stop at their first run.
const SLOTS_PER_RUN: usize = 16;
/// No process has heap memory above this.
const ADDRESS_LIMIT: Addr = 1 << 48;
/// A region's entry has its slots' shift in these low bits, and its table's start above them.
const SHIFT_BITS: u32 = 5;

pub(super) struct Directory {
    /// For each 64 MiB region: 0 if it has no runs, or where its table is.
    regions: Vec<u64>,
    /// For each slot: 0, or 1 + the first run that reaches into it.
    slots: Vec<u32>,
}

impl Directory {
    pub fn new(runs: &[PlacedRun]) -> Directory {
        let end = runs.last().map_or(0, |last| last.run.span().end).min(ADDRESS_LIMIT);
        let (mut regions, mut slots) = (vec![0; (end >> REGION_SHIFT) as usize + 1], Vec::new());
        let parts: Vec<(u32, Span)> = (1..)
            .zip(runs)
            .flat_map(|(number, placed)| {
                by_region(placed.run.span(), end).map(move |at| (number, at))
            })
            .collect();
        let region_of = |part: &(u32, Span)| (part.1.start >> REGION_SHIFT) as usize;
        for parts in parts.chunk_by(|one, other| region_of(one) == region_of(other)) {
            let shift = slot_shift(parts);
            let region = (slots.len() as u64) << SHIFT_BITS | u64::from(shift);
            regions[region_of(&parts[0])] = region;
            slots.resize(slots.len() + (1 << (REGION_SHIFT - shift)), 0);
            // Going backwards leaves each slot with its first run.
            for (number, span) in parts.iter().rev() {
                slots[slot(region, span.start)..=slot(region, span.end - 1)].fill(*number);
            }
        }
        Directory { regions, slots }
    }

    /// The first run that ends after `address`, if `address` is in a slot that has runs.
    #[inline(always)]
    pub fn find<'a>(&self, runs: &'a [PlacedRun], address: Addr) -> Option<&'a PlacedRun> {
        let region = *self.regions.get((address >> REGION_SHIFT) as usize).filter(|r| **r != 0)?;
        let first = self.slots[slot(region, address)].checked_sub(1)?;
        let mut later = &runs[first as usize..];
        while later.first()?.run.span().end <= address {
            later = &later[1..];
        }
        later.first()
    }
}

/// The parts of `span` below `limit`, one for each region that it reaches into.
fn by_region(span: Span, limit: Addr) -> impl Iterator<Item = Span> {
    let span = span.intersect(Span::new(0, limit));
    (span.start >> REGION_SHIFT..span.end.div_ceil(1 << REGION_SHIFT))
        .map(move |region| span.intersect(Span::sized(region << REGION_SHIFT, 1 << REGION_SHIFT)))
        .filter(|part| !part.is_empty())
}

/// The size of the slots, as a power of two, for a region with these parts of runs.
fn slot_shift(parts: &[(u32, Span)]) -> u32 {
    let roomy = ((1 << REGION_SHIFT) / (parts.len() * SLOTS_PER_RUN)) as u64;
    let spreads =
        parts.windows(MOST_ENDS + 1).map(|near| near[MOST_ENDS].1.end.abs_diff(near[0].1.end));
    spreads.fold(roomy, u64::min).max(1 << FINEST_SHIFT).ilog2()
}

#[inline(always)]
fn slot(region: u64, address: Addr) -> usize {
    let (table, shift) = (region >> SHIFT_BITS, region % (1 << SHIFT_BITS));
    (table + ((address % (1 << REGION_SHIFT)) >> shift)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocators::{Allocator, Run, State};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// From nothing to several regions, with each magnitude as likely as the others.
    fn lengths() -> impl Strategy<Value = u64> {
        (0..REGION_SHIFT + 3).prop_flat_map(|shift| prop_oneof![Just(1 << shift), 0..1u64 << shift])
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() })]

        #[test]
        fn the_directory_agrees_with_a_linear_search(
            gaps_and_sizes in prop::collection::vec((lengths(), lengths()), 0..60),
        ) {
            let (mut runs, mut end) = (Vec::new(), 0);
            for (first, (gap, size)) in (0..).zip(gaps_and_sizes) {
                let run = Run::single(end + gap, size, State::Used);
                end = run.span().end;
                runs.push(PlacedRun { run, first, allocator: Allocator::Glibc });
            }
            let directory = Directory::new(&runs);
            let spans = runs.iter().map(|placed| placed.run.span());
            let edges = spans.flat_map(|span| [span.start, span.start.midpoint(span.end), span.end]);
            for address in edges.flat_map(|edge| [edge.wrapping_sub(1), edge]) {
                let holds = |placed: &&PlacedRun| placed.run.span().contains(address);
                prop_assert_eq!(
                    directory.find(&runs, address).filter(holds).map(|placed| placed.first),
                    runs.iter().find(holds).map(|placed| placed.first)
                );
            }
        }
    }
}
