//! The ids of blocks.

/// A block's place in address order. It may take all its bits, so no table keeps flags in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AllocId(pub u32);

impl AllocId {
    /// The most blocks that a heap may have. The numbers above are for roots.
    pub const LIMIT: u32 = 4_000_000_000;

    #[inline(always)]
    pub fn at(index: usize) -> AllocId {
        AllocId(index as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
