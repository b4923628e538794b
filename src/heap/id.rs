//! The ids of blocks. Nothing else knows how many bits one takes.

use bytemuck::{Pod, Zeroable};

const ID_BITS: u32 = 30;

/// A block's place in address order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AllocId(pub u32);

impl AllocId {
    /// The most blocks that a heap may have.
    pub const LIMIT: u32 = (1 << ID_BITS) - 1;

    #[inline]
    pub fn at(index: usize) -> AllocId {
        AllocId(index as u32)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An id with a tag from 0 to 3, in the room of one id. With tag 0 its bits are the id's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct TaggedId(u32);

impl TaggedId {
    #[inline]
    pub fn new(id: AllocId, tag: u8) -> TaggedId {
        debug_assert!(id.0 <= AllocId::LIMIT && u32::from(tag) >> (u32::BITS - ID_BITS) == 0);
        TaggedId(id.0 | u32::from(tag) << ID_BITS)
    }

    #[inline]
    pub fn id(self) -> AllocId {
        AllocId(self.0 & AllocId::LIMIT)
    }

    #[inline]
    pub fn tag(self) -> u8 {
        (self.0 >> ID_BITS) as u8
    }
}
