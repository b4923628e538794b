//! One device's segments and blocks, and what follows from them alone.

use std::ops::Range;

use crate::base::{Addr, Span, Totals};

#[derive(Debug)]
pub struct Device {
    pub number: u8,
    /// Such as `cuda:0`.
    pub name: String,
    /// Both in address order.
    pub segments: Vec<Segment>,
    pub blocks: Vec<DeviceBlock>,
    pub statistics: Statistics,
}

/// What the allocator has counted of the past.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub peak_allocated: u64,
    /// Requests that made it empty its cache and try again, and those that failed even so.
    pub retries: u64,
    pub failures: u64,
}

/// Memory that the allocator has from the driver in one piece.
#[derive(Clone, Debug)]
pub struct Segment {
    pub span: Span,
    /// Indexes in [`Device::blocks`].
    pub blocks: Range<usize>,
    /// Its free blocks serve only requests on this stream, of this class of size, in this pool.
    pub stream: Addr,
    pub is_small: bool,
    /// The id of a private pool, such as a CUDA graph's.
    pub pool: Option<[u64; 2]>,
    /// For an expandable segment: where its pages begin, and their size.
    pub pages: Option<(Addr, u64)>,
}

#[derive(Clone, Copy, Debug)]
pub struct DeviceBlock {
    pub span: Span,
    pub requested: u64,
    pub state: DeviceState,
    /// The host's record of it.
    pub record: Addr,
    /// Where it was allocated, if history is recorded: pairs of a code object and an offset in that.
    pub frames: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceState {
    Allocated,
    /// Freed, but another stream may still be using it.
    Awaiting,
    Free,
}

impl DeviceBlock {
    pub fn is_allocated(&self) -> bool {
        self.state == DeviceState::Allocated
    }
}

impl Device {
    /// The index of the block that holds `address`.
    pub fn find(&self, address: Addr) -> Option<usize> {
        Span::search(&self.blocks, address, |block| block.span)
    }

    pub fn segment_of(&self, block: usize) -> &Segment {
        &self.segments[self.segments.partition_point(|it| it.blocks.end <= block)]
    }

    pub fn total(&self, state: DeviceState) -> Totals {
        let blocks = self.blocks.iter().filter(|block| block.state == state);
        blocks.map(|block| Totals::one(block.span.len())).sum()
    }

    pub fn reserved(&self) -> Totals {
        self.segments.iter().map(|segment| Totals::one(segment.span.len())).sum()
    }

    /// What emptying the cache would give back. That first waits for the other streams.
    pub fn releasable(&self, segment: &Segment) -> u64 {
        let runs = self.blocks[segment.blocks.clone()].split(DeviceBlock::is_allocated);
        let gaps =
            runs.filter_map(|run| Some(Span::new(run.first()?.span.start, run.last()?.span.end)));
        let part = |gap: Span| match segment.pages {
            _ if segment.pool.is_some() => 0,
            Some((base, page)) => {
                ((gap.end - base) / page).saturating_sub((gap.start - base).div_ceil(page)) * page
            }
            None if gap == segment.span => gap.len(),
            None => 0,
        };
        gaps.map(part).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_expandable_segment_gives_back_the_pages_that_no_allocated_block_touches(
            sizes in prop::collection::vec((1..40u64, 0..3usize), 1..20),
            page in 1..16u64,
        ) {
            let (base, mut blocks) = (1000, Vec::<DeviceBlock>::new());
            for (size, state) in sizes {
                let span = Span::sized(blocks.last().map_or(base, |it| it.span.end), size);
                let state = [DeviceState::Allocated, DeviceState::Awaiting, DeviceState::Free][state];
                blocks.push(DeviceBlock { span, requested: size, state, record: 0, frames: Span::default() });
            }
            let span = Span::new(base, blocks.last().unwrap().span.end);
            let is_idle = |page: &Span| !blocks.iter().any(|it| it.is_allocated() && it.span.overlaps(*page));
            let idle = (0..span.len() / page).map(|at| Span::sized(base + at * page, page)).filter(is_idle).count();

            let segment = Segment { span, blocks: 0..blocks.len(), stream: 0, is_small: false, pool: None, pages: Some((base, page)) };
            let device = Device { number: 0, name: String::new(), segments: vec![segment.clone()], blocks, statistics: Statistics::default() };
            prop_assert_eq!(device.releasable(&segment), idle as u64 * page);
            prop_assert_eq!(device.releasable(&Segment { pool: Some([0, 1]), ..segment }), 0);
        }
    }
}
