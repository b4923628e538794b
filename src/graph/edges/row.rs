//! The edges of one block.

use bytemuck::Zeroable;

use crate::heap::AllocId;
use crate::objects::Hold;

/// A [`Hold`] as it is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable)]
#[repr(u8)]
pub enum Mark {
    #[default]
    Owning,
    Weak,
    Stale,
    Doubtful,
    /// It owns, and its target surely lives as long as its source does.
    Sure,
}

impl Mark {
    #[inline(always)]
    pub fn of(hold: Hold, is_sure: bool) -> Mark {
        match hold {
            Hold::Owning if is_sure => Mark::Sure,
            Hold::Owning => Mark::Owning,
            Hold::Weak => Mark::Weak,
            Hold::Stale => Mark::Stale,
            Hold::Doubtful => Mark::Doubtful,
        }
    }
}

/// A set of marks.
#[derive(Clone, Copy, Default)]
pub struct Marks(u8);

impl Marks {
    pub const ALL: Marks = Marks(u8::MAX);
    pub const OWNING: Marks = Marks::of(Mark::Owning).with(Mark::Sure);

    pub const fn of(mark: Mark) -> Marks {
        Marks(0).with(mark)
    }

    #[inline(always)]
    pub const fn with(self, mark: Mark) -> Marks {
        Marks(self.0 | 1 << mark as u8)
    }

    pub fn others(self) -> Marks {
        Marks(!self.0)
    }

    #[inline(always)]
    pub fn has(self, mark: Mark) -> bool {
        self.0 >> mark as u8 & 1 != 0
    }

    #[inline(always)]
    pub fn covers(self, other: Marks) -> bool {
        other.0 & !self.0 == 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub(in crate::graph) block: AllocId,
    pub(in crate::graph) mark: Mark,
}

impl Edge {
    /// The block at the other end.
    #[inline(always)]
    pub fn block(self) -> AllocId {
        self.block
    }

    #[inline(always)]
    pub fn hold(self) -> Hold {
        match self.mark {
            Mark::Owning | Mark::Sure => Hold::Owning,
            Mark::Weak => Hold::Weak,
            Mark::Stale => Hold::Stale,
            Mark::Doubtful => Hold::Doubtful,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    pub(in crate::graph) ids: &'a [u32],
    /// One for each id, or none if all have `usual`.
    pub(in crate::graph) marks: &'a [Mark],
    pub(in crate::graph) usual: Mark,
}

impl<'a> Row<'a> {
    pub fn len(self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(self) -> bool {
        self.ids.is_empty()
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Edge> + Clone + 'a {
        (0..self.ids.len()).map(
            #[inline(always)]
            move |at| self.edge(at),
        )
    }

    #[inline(always)]
    pub(in crate::graph) fn edge(self, at: usize) -> Edge {
        Edge { block: AllocId(self.ids[at]), mark: *self.marks.get(at).unwrap_or(&self.usual) }
    }
}
