//! Blocks that go by the path through one holder, though another may have a shorter one.

use rustc_hash::FxHashSet;

use crate::base::{Addr, BitSet};
use crate::heap::{AllocId, Heap};

#[derive(Clone, Default)]
pub struct Homes {
    housed: BitSet,
    pairs: FxHashSet<(AllocId, AllocId)>,
}

impl Homes {
    /// From pairs of a holder and a block that it holds.
    pub(super) fn new(heap: &Heap, pairs: &[(Addr, Addr)]) -> Homes {
        let ids = pairs.iter().filter_map(|(home, block)| heap.find(*home).zip(heap.find(*block)));
        let pairs: FxHashSet<_> = ids.collect();
        Homes { housed: pairs.iter().map(|(_, id)| id.index()).collect(), pairs }
    }

    #[inline(always)]
    pub(super) fn has_one(&self, block: AllocId) -> bool {
        self.housed.contains(block.index())
    }

    pub(super) fn is_home(&self, holder: AllocId, block: AllocId) -> bool {
        self.pairs.contains(&(holder, block))
    }

    /// Forgets the homes of all other blocks.
    pub(super) fn keep(&mut self, blocks: &BitSet) {
        self.housed.intersect_with(blocks);
    }
}
