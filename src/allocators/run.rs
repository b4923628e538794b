//! Blocks that lie side by side, and the lookup from an address to one of them.

use std::ops::Range;

use super::starts::{Probe, Starts};
use crate::base::{Addr, Column, Context, Result, Span, Totals, machine};

/// Whole vectors of zeros and ones whose sum fits in a byte.
const BYTE_SUM_TERMS: usize = 224;
/// Fewer blocks are found by binary search.
const FEWEST_INDEXED: usize = 64;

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
    #[inline(always)]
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
    pub states: Column<State>,
    /// The [`super::Arena::address`] of its arena, or 0 if it has none.
    pub arena: Addr,
}

#[derive(Debug)]
enum Spacing {
    Slab { stride: u64, size: u64, inverse: Inverse },
    Packed(Box<Packing>),
    Framed { stride: u64, frames: Column<Frame> },
}

#[derive(Debug)]
struct Packing {
    bounds: Column<u32>,
    gap: u32,
    starts: Option<Starts>,
}

/// Divides by multiplying, which is exact for numbers of 32 bits. For others it is 0.
#[derive(Clone, Copy, Debug)]
struct Inverse(u64);

impl Inverse {
    fn of(divisor: u64, largest: u64) -> Inverse {
        let fits = divisor > 1 && u32::try_from(divisor | largest).is_ok();
        Inverse(if fits { u64::MAX / divisor + 1 } else { 0 })
    }

    #[inline(always)]
    fn divide(self, number: u64, divisor: u64) -> u64 {
        if self.0 == 0 {
            number / divisor
        } else {
            ((u128::from(self.0) * u128::from(number)) >> 64) as u64
        }
    }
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
        Run {
            base,
            len,
            spacing: Spacing::Slab { stride, size, inverse: Inverse::of(stride, len) },
            states: states.into(),
            arena: 0,
        }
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
        let starts = (states.len() >= FEWEST_INDEXED).then(|| Starts::new(context, &bounds));
        let (bounds, states) =
            (Column::copied(context, &bounds)?, Column::copied(context, &states)?);
        let spacing =
            Spacing::Packed(Box::new(Packing { bounds, gap, starts: starts.transpose()? }));
        Ok(Run { base, len, spacing, states, arena: 0 })
    }

    /// A slot every `stride` bytes, each with a block that fills part of it.
    pub fn framed(base: Addr, stride: u64, frames: Vec<Frame>, states: Vec<State>) -> Run {
        debug_assert_eq!(frames.len(), states.len());
        let last = frames.last().map_or(0, |last| u64::from(last.offset) + u64::from(last.size));
        let len = stride.saturating_mul(frames.len().saturating_sub(1) as u64).saturating_add(last);
        Run {
            base,
            len,
            spacing: Spacing::Framed { stride, frames: frames.into() },
            states: states.into(),
            arena: 0,
        }
    }

    /// Brings its tables under the memory limit.
    pub fn shelve(&mut self, context: &Context) -> Result<()> {
        if let Spacing::Framed { frames, .. } = &mut self.spacing {
            frames.shelve(context)?;
        }
        self.states.shelve(context)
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
            Spacing::Slab { stride, size, .. } => (stride.saturating_mul(index as u64), *size),
            Spacing::Packed(packing) => {
                let bounds = &packing.bounds[index..index + 2];
                (bounds[0].into(), (bounds[1] - bounds[0] - packing.gap).into())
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

    /// The size of all its blocks, if it is a slab.
    #[inline(always)]
    pub fn common_size(&self) -> Option<u64> {
        if let Spacing::Slab { size, .. } = self.spacing { Some(size) } else { None }
    }

    /// Whether each block starts and ends where a word does.
    pub fn has_whole_words(&self, word: u64) -> bool {
        let steps = match &self.spacing {
            Spacing::Slab { stride, size, .. } => stride | size,
            Spacing::Packed(packing) => packing.gap.into(),
            Spacing::Framed { .. } => return false,
        };
        (self.base | steps).is_multiple_of(word)
    }

    /// Calls `visit` with the index, the usable bytes and the state of each block. It is much quicker
    /// than [`Run::block`] for each, if `visit` is inlined.
    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(usize, Span, State)) {
        let (mut start, states) = (self.base, self.states.iter().enumerate());
        match &self.spacing {
            Spacing::Packed(packing) => {
                let gap = u64::from(packing.gap);
                for ((index, state), next) in states.zip(&packing.bounds[1..]) {
                    let next = self.base.wrapping_add((*next).into());
                    visit(index, Span { start, end: next.wrapping_sub(gap) }, *state);
                    start = next;
                }
            }
            Spacing::Slab { stride, size, .. } => {
                for (index, state) in states {
                    visit(index, Span::sized(start, *size), *state);
                    start = start.saturating_add(*stride);
                }
            }
            Spacing::Framed { .. } => {
                for (index, state) in states {
                    visit(index, self.block(index), *state);
                }
            }
        }
    }

    /// Raises the flags of those among some blocks that have more than `size` bytes.
    pub fn flag_larger(&self, indexes: Range<usize>, size: u64, flags: &mut [bool]) {
        match &self.spacing {
            Spacing::Slab { size: own, .. } if *own <= size => {}
            Spacing::Packed(packing) => {
                let bounds = &packing.bounds[indexes.start..=indexes.end];
                let most = u32::try_from(size + u64::from(packing.gap)).unwrap_or(u32::MAX);
                for ((flag, start), next) in flags.iter_mut().zip(bounds).zip(&bounds[1..]) {
                    *flag |= next - start > most;
                }
            }
            _ => flags.iter_mut().zip(indexes).for_each(|(flag, at)| *flag |= self.size(at) > size),
        }
    }

    /// The used blocks, and the free ones.
    pub fn totals(&self) -> [Totals; 2] {
        self.totals_of(0..self.states.len())
    }

    /// The same of some blocks.
    pub fn totals_of(&self, indexes: Range<usize>) -> [Totals; 2] {
        let free = self.measure(indexes.clone(), State::is_free);
        let count = indexes.len() as u64;
        let bytes = match &self.spacing {
            Spacing::Slab { size, .. } => size.saturating_mul(count),
            Spacing::Packed(packing) => {
                let all = packing.bounds[indexes.end] - packing.bounds[indexes.start];
                u64::from(all) - count * u64::from(packing.gap)
            }
            Spacing::Framed { .. } => self.measure(indexes, |_| true).bytes,
        };
        [Totals { count, bytes }.less(free), free]
    }

    /// Of those among some blocks whose state is wanted.
    #[inline(always)]
    pub fn measure(&self, indexes: Range<usize>, wanted: impl Fn(State) -> bool) -> Totals {
        let states = &self.states[indexes.clone()];
        machine::at_its_best(
            #[inline(always)]
            || {
                let (mut count, mut bytes) = (0, 0);
                // Sums of bytes fill the vector registers best.
                for part in states.chunks(BYTE_SUM_TERMS) {
                    let mut in_part = 0u8;
                    for state in part {
                        in_part += u8::from(wanted(*state));
                    }
                    count += u64::from(in_part);
                }
                match &self.spacing {
                    Spacing::Slab { size, .. } => bytes = size.saturating_mul(count),
                    Spacing::Packed(packing) => {
                        let bounds = &packing.bounds[indexes.start..=indexes.end];
                        let mut sum = 0;
                        for (at, state) in states.iter().enumerate() {
                            sum += (bounds[at + 1] - bounds[at]) * u32::from(wanted(*state));
                        }
                        bytes = u64::from(sum) - count * u64::from(packing.gap);
                    }
                    Spacing::Framed { frames, .. } => {
                        for (frame, state) in frames[indexes].iter().zip(states) {
                            bytes += u64::from(frame.size) * u64::from(wanted(*state));
                        }
                    }
                }
                Totals { count, bytes }
            },
        )
    }

    /// The index of the block that holds `address`.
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
            Spacing::Slab { stride, size, inverse } => {
                let index = inverse.divide(offset, *stride);
                (offset - index * stride < *size).then(|| Probe::finished(first + index as u32))
            }
            Spacing::Framed { stride, frames } => {
                let index = (offset / stride) as usize;
                let frame = frames.get(index)?;
                let within = (offset % stride).wrapping_sub(frame.offset.into());
                (within < frame.size.into()).then(|| Probe::finished(first + index as u32))
            }
            Spacing::Packed(packing) => match &packing.starts {
                Some(starts) => Some(starts.probe(offset as u32, packing.gap, first)),
                None => Some(Probe::finished(first + self.bisect(&packing.bounds, offset)?)),
            },
        }
    }

    fn bisect(&self, bounds: &[u32], offset: u64) -> Option<u32> {
        let index = bounds.partition_point(|start| u64::from(*start) <= offset) - 1;
        self.block(index).contains(self.base.saturating_add(offset)).then_some(index as u32)
    }

    /// A run of some of these blocks. `blocks` is not empty.
    pub fn part(&self, context: &Context, blocks: Range<usize>) -> Result<Run> {
        let (base, states) = (self.block(blocks.start).start, self.states[blocks.clone()].to_vec());
        let run = match &self.spacing {
            Spacing::Slab { stride, size, .. } => Run::slab(base, *stride, *size, states),
            Spacing::Packed(packing) => {
                let bounds = &packing.bounds[blocks.start..=blocks.end];
                Run::packed(
                    context,
                    base,
                    bounds.iter().map(|bound| bound - bounds[0]).collect(),
                    packing.gap,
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

        #[test]
        fn a_slab_finds_the_edges_of_its_blocks(size in 1..1u64 << 30, shift in 0..30u32, gap in 0..2u64, count in 1..200usize) {
            let (size, base) = ((size >> shift).max(1), 0x1000);
            let run = Run::slab(base, size + gap, size, vec![State::Used; count]);
            for index in 0..count {
                let block = run.block(index);
                prop_assert_eq!([run.find(block.start), run.find(block.end - 1)], [Some(index); 2]);
                prop_assert_eq!(run.find(block.end), Some(index + 1).filter(|next| gap == 0 && *next < count));
            }
        }

        #[test]
        fn the_index_agrees_with_a_linear_search(
            granules in prop::collection::vec(2..40u32, 1..2 * FEWEST_INDEXED),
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
            }
            let mut blocks = Vec::new();
            run.each(|index, span, _| blocks.push((index, span)));
            prop_assert!(blocks.into_iter().eq((0..granules.len()).map(|index| (index, run.block(index)))));
        }
    }
}
