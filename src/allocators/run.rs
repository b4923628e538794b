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
    Slab { stride: u64, size: u64 },
    Packed(Box<Packing>),
    Framed { stride: u64, frames: Column<Frame> },
}

#[derive(Debug)]
struct Packing {
    bounds: Column<u32>,
    gap: u32,
    starts: Option<Starts>,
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
        Run { base, len, spacing: Spacing::Slab { stride, size }, states: states.into(), arena: 0 }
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
            Spacing::Slab { stride, size } => (stride.saturating_mul(index as u64), *size),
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
            Spacing::Slab { stride, size } => stride | size,
            Spacing::Packed(packing) => packing.gap.into(),
            Spacing::Framed { .. } => return false,
        };
        (self.base | steps).is_multiple_of(word)
    }

    /// Calls `visit` with the index, the usable bytes and the state of each block. It is much quicker
    /// than [`Run::block`] for each, if `visit` is inlined.
    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(usize, Span, State)) {
        let (base, states) = (self.base, self.states.iter().enumerate());
        if let Spacing::Packed(packing) = &self.spacing {
            let (mut start, gap) = (0, packing.gap);
            for ((index, state), next) in states.zip(&packing.bounds[1..]) {
                let address = base.wrapping_add(start.into());
                let end = address.wrapping_add((next - start - gap).into());
                visit(index, Span { start: address, end }, *state);
                start = *next;
            }
        } else {
            for (index, state) in states {
                visit(index, self.block(index), *state);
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
        let ((count, bytes), all) = (
            machine::at_its_best(
                #[inline(always)]
                || self.measure(State::is_free),
            ),
            self.states.len() as u64,
        );
        let used = match &self.spacing {
            Spacing::Slab { size, .. } => size.saturating_mul(all - count),
            Spacing::Packed(packing) => {
                self.len - all.saturating_sub(1) * u64::from(packing.gap) - bytes
            }
            Spacing::Framed { .. } => self.measure(|state| !state.is_free()).1,
        };
        [Totals { count: all - count, bytes: used }, Totals { count, bytes }]
    }

    /// The usable bytes of all blocks whose state is wanted, and their number.
    #[inline(always)]
    pub fn measure(&self, wanted: impl Fn(State) -> bool) -> (u64, u64) {
        // Sums of bytes fill the vector registers best.
        let in_part = |part: &[State]| part.iter().map(|it| u8::from(wanted(*it))).sum::<u8>();
        let count = self.states.chunks(BYTE_SUM_TERMS).map(|part| u64::from(in_part(part))).sum();
        let bytes = match &self.spacing {
            Spacing::Slab { size, .. } => size.saturating_mul(count),
            Spacing::Packed(packing) => {
                let Packing { bounds, gap, .. } = &**packing;
                let blocks = bounds.iter().zip(&bounds[1..]).zip(&*self.states);
                let sizes = blocks.map(
                    |((start, end), state)| if wanted(*state) { end - start - gap } else { 0 },
                );
                sizes.sum::<u32>().into()
            }
            Spacing::Framed { frames, .. } => {
                let blocks = frames.iter().zip(&*self.states).filter(|(_, state)| wanted(**state));
                blocks.map(|(frame, _)| u64::from(frame.size)).sum()
            }
        };
        (count, bytes)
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
            Spacing::Slab { stride, size } => {
                (offset % stride < *size).then(|| Probe::finished(first + (offset / stride) as u32))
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
            Spacing::Slab { stride, size } => Run::slab(base, *stride, *size, states),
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
