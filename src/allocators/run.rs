//! Blocks that lie side by side, and the lookup from an address to one of them.

use std::ops::Range;
use std::sync::OnceLock;

use crate::base::{Addr, Column, Context, Result, Span};

/// Whole vectors of zeros and ones whose sum fits in a byte.
const BYTE_SUM_TERMS: usize = 224;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Used,
    Free,
    /// Free, and held in a thread's cache.
    Cached,
    /// Damage or truncation hides whether it is free. It is scanned, and is never a leak.
    Unknown,
}

impl State {
    pub fn is_free(self) -> bool {
        matches!(self, State::Free | State::Cached)
    }
}

#[derive(Debug)]
pub struct Run {
    /// The address of the first block, or of its slot.
    base: Addr,
    /// From `base` to the end of the last block.
    len: u64,
    spacing: Spacing,
    pub states: Vec<State>,
    /// The [`super::Arena::address`] of its arena, or 0 if it has none.
    pub arena: Addr,
}

#[derive(Debug)]
enum Spacing {
    Slab { stride: u64, size: u64 },
    Packed { bounds: Column<u32>, gap: u32, starts: OnceLock<Starts> },
    Framed { stride: u64, frames: Box<[Frame]> },
}

/// Where in its slot a block lies.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub offset: u32,
    pub size: u32,
}

impl Run {
    /// Blocks of `size` usable bytes, one every `stride` bytes.
    pub fn slab(base: Addr, stride: u64, size: u64, states: Vec<State>) -> Run {
        let stride = stride.max(size).max(1);
        let len = stride.saturating_mul(states.len() as u64).saturating_sub(stride - size);
        Run { base, len, spacing: Spacing::Slab { stride, size }, states, arena: 0 }
    }

    pub fn single(base: Addr, size: u64, state: State) -> Run {
        Run::slab(base, size, size, vec![state])
    }

    /// Blocks of any sizes. Block `i` starts at `base + bounds[i]` and ends `gap` bytes before
    /// `base + bounds[i + 1]`. The bounds start at 0, are multiples of 8 and rise by more than
    /// `gap`, which is at most 8.
    ///
    /// The index costs 1/64 of the run's extent, so a huge block belongs in a run of its own.
    pub fn packed(
        context: &Context,
        base: Addr,
        bounds: Vec<u32>,
        gap: u32,
        states: Vec<State>,
    ) -> Result<Run> {
        debug_assert_eq!(bounds.len(), states.len() + 1);
        let len = bounds.last().map_or(0, |end| end.saturating_sub(gap)).into();
        let spacing = Spacing::Packed {
            bounds: Column::from_vec(context, bounds)?,
            gap,
            starts: OnceLock::new(),
        };
        Ok(Run { base, len, spacing, states, arena: 0 })
    }

    /// A slot every `stride` bytes, each with a block that fills part of it.
    pub fn framed(base: Addr, stride: u64, frames: Box<[Frame]>, states: Vec<State>) -> Run {
        debug_assert_eq!(frames.len(), states.len());
        let last = frames.last().map_or(0, |last| u64::from(last.offset) + u64::from(last.size));
        let len = stride.saturating_mul(frames.len().saturating_sub(1) as u64).saturating_add(last);
        Run { base, len, spacing: Spacing::Framed { stride, frames }, states, arena: 0 }
    }

    pub fn in_arena(self, arena: Addr) -> Run {
        Run { arena, ..self }
    }

    #[inline]
    pub fn span(&self) -> Span {
        Span::sized(self.base, self.len)
    }

    /// The usable bytes of block `index`.
    #[inline(always)]
    pub fn block(&self, index: usize) -> Span {
        let (offset, size) = match &self.spacing {
            Spacing::Slab { stride, size } => (stride.saturating_mul(index as u64), *size),
            Spacing::Packed { bounds, gap, .. } => {
                let bounds = &bounds[index..index + 2];
                (bounds[0].into(), (bounds[1] - bounds[0] - gap).into())
            }
            Spacing::Framed { stride, frames } => {
                let Frame { offset, size } = frames[index];
                (stride * index as u64 + u64::from(offset), size.into())
            }
        };
        Span::sized(self.base.saturating_add(offset), size)
    }

    /// The length of [`Run::block`].
    #[inline(always)]
    pub fn size(&self, index: usize) -> u64 {
        if let Spacing::Slab { size, .. } = self.spacing { size } else { self.block(index).len() }
    }

    /// The usable bytes of all blocks whose state is wanted, and their number.
    pub fn measure(&self, wanted: impl Fn(State) -> bool) -> (u64, u64) {
        // Sums of bytes fill the vector registers best.
        let in_part = |part: &[State]| part.iter().map(|it| u8::from(wanted(*it))).sum::<u8>();
        let count = self.states.chunks(BYTE_SUM_TERMS).map(|part| u64::from(in_part(part))).sum();
        let bytes = match &self.spacing {
            Spacing::Slab { size, .. } => size.saturating_mul(count),
            Spacing::Packed { bounds, gap, .. } => {
                let blocks = bounds.iter().zip(&bounds[1..]).zip(&self.states);
                let sizes = blocks.map(
                    |((start, end), state)| if wanted(*state) { end - start - gap } else { 0 },
                );
                sizes.sum::<u32>().into()
            }
            Spacing::Framed { frames, .. } => {
                let blocks = frames.iter().zip(&self.states).filter(|(_, state)| wanted(**state));
                blocks.map(|(frame, _)| u64::from(frame.size)).sum()
            }
        };
        (count, bytes)
    }

    /// The index of the block that holds `address`. The first call builds an index.
    #[inline(always)]
    pub fn find(&self, address: Addr) -> Option<usize> {
        self.probe(address, 0)?.finish().map(|index| index as usize)
    }

    /// Begins [`Run::find`], numbering the blocks from `first`.
    #[inline(always)]
    pub fn probe(&self, address: Addr, first: u32) -> Option<Probe<'_>> {
        let offset = address.wrapping_sub(self.base);
        if offset >= self.len {
            return None;
        }
        match &self.spacing {
            Spacing::Slab { stride, size } => {
                (offset % stride < *size).then(|| Probe::finished(first + (offset / stride) as u32))
            }
            Spacing::Framed { stride, frames } => {
                let index = (offset / stride) as usize;
                let frame = frames.get(index)?;
                let within = (offset % stride).wrapping_sub(frame.offset.into());
                (within < frame.size.into()).then(|| Probe::finished(first + index as u32))
            }
            Spacing::Packed { bounds, gap, starts } => {
                Some(starts.get_or_init(|| Starts::new(bounds)).probe(offset as u32, *gap, first))
            }
        }
    }

    /// As [`Run::find`], by binary search: for a few lookups that would not repay the index.
    pub fn search(&self, address: Addr) -> Option<usize> {
        let Spacing::Packed { bounds, .. } = &self.spacing else { return self.find(address) };
        let offset = Some(address.wrapping_sub(self.base)).filter(|offset| *offset < self.len)?;
        let index = bounds.partition_point(|start| u64::from(*start) <= offset) - 1;
        self.block(index).contains(address).then_some(index)
    }

    /// A run of some of these blocks. `blocks` is not empty.
    pub fn part(&self, context: &Context, blocks: Range<usize>) -> Result<Run> {
        let (base, states) = (self.block(blocks.start).start, self.states[blocks.clone()].to_vec());
        let run = match &self.spacing {
            Spacing::Slab { stride, size } => Run::slab(base, *stride, *size, states),
            Spacing::Packed { bounds, gap, .. } => {
                let bounds = &bounds[blocks.start..=blocks.end];
                Run::packed(
                    context,
                    base,
                    bounds.iter().map(|bound| bound - bounds[0]).collect(),
                    *gap,
                    states,
                )?
            }
            Spacing::Framed { stride, frames } => {
                let slot = base - u64::from(frames[blocks.start].offset);
                Run::framed(slot, *stride, frames[blocks].into(), states)
            }
        };
        Ok(run.in_arena(self.arena))
    }
}

/// A bit for each place where a block could start, with a running count every 32 bits, so that
/// one cache line and a population count give a block's index.
#[derive(Debug)]
struct Starts {
    granule_shift: u32,
    cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    bits: u32,
    before: u32,
}

impl Starts {
    fn new(bounds: &[u32]) -> Starts {
        let granule_shift = bounds.iter().fold(16, |all, bound| all | bound).trailing_zeros();
        let last = bounds.last().map_or(0, |end| end >> granule_shift);
        let mut cells = vec![Cell::default(); last as usize / 32 + 1];
        for granule in bounds.iter().map(|bound| bound >> granule_shift) {
            cells[granule as usize / 32].bits |= 1 << (granule % 32);
        }
        let mut before = 0;
        for cell in &mut cells {
            cell.before = before;
            before += cell.bits.count_ones();
        }
        Starts { granule_shift, cells }
    }

    #[inline]
    fn probe(&self, offset: u32, gap: u32, first: u32) -> Probe<'_> {
        // Looking `gap` bytes ahead lands on a new start exactly when `offset` is in a header.
        let granule = (offset + gap) >> self.granule_shift;
        let is_header_if_set = offset >> self.granule_shift != granule;
        Probe {
            cell: &self.cells[granule as usize / 32],
            first,
            bit: (granule % 32) as u8,
            is_header_if_set,
        }
    }
}

/// A lookup with all done but the read that is likely to miss the cache. Finishing many in a row
/// lets their misses overlap.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    cell: &'a Cell,
    first: u32,
    bit: u8,
    is_header_if_set: bool,
}

impl Probe<'_> {
    #[inline]
    fn finished(index: u32) -> Self {
        Probe { cell: &Cell { bits: 0, before: 1 }, first: index, bit: 0, is_header_if_set: false }
    }

    /// Brings what the probes will read into the cache, in a loop short enough to run far ahead.
    pub fn preload(probes: &[Option<Probe<'_>>]) {
        std::hint::black_box(probes.iter().flatten().fold(0, |all, probe| all ^ probe.cell.bits));
    }

    #[inline]
    pub fn finish(self) -> Option<u32> {
        let up_to_here = self.cell.bits << (31 - self.bit);
        let in_header = (up_to_here >> 31 == 1) & self.is_header_if_set;
        (!in_header).then_some(self.first + self.cell.before + up_to_here.count_ones() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn the_index_agrees_with_a_linear_search(
            granules in prop::collection::vec(2..70u32, 1..30),
            granule in prop::sample::select(vec![8u32, 16]),
            gap in prop::sample::select(vec![0u32, 4, 8]),
        ) {
            let mut bounds = vec![0];
            for size in &granules {
                bounds.push(bounds.last().unwrap() + size * granule);
            }
            let run = Run::packed(&Context::default(), 0x1010, bounds, gap, vec![State::Used; granules.len()]).unwrap();
            for address in 0x1000..run.span().end + 32 {
                let expected = (0..granules.len()).find(|index| run.block(*index).contains(address));
                prop_assert_eq!(run.find(address), expected);
                prop_assert_eq!(run.search(address), expected);
            }
        }
    }
}
