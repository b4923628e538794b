//! What is known of each of libtorch's blocks.

use std::ops::Range;

use crate::base::{Addr, Column, Context, Order, Result};
use crate::heap::AllocId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Storage,
    Tensor,
    Meta,
    Node,
    /// A node's vector of edges.
    Edges,
    Data,
}

/// A reference that its target's count includes, or a sole owner's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tie {
    Part,
    Grad,
    GradFn,
    Base,
    Next,
    Saved,
    Indices,
    Values,
}

pub(super) struct Entry {
    pub id: AllocId,
    pub role: Role,
    pub address: Addr,
    /// The references in its count that no tie explains.
    pub unexplained: u32,
    ties: Range<u32>,
}

pub(super) struct Entries {
    /// By block: 0, or 1 + its index in `all`.
    places: Column<u32>,
    pub all: Vec<Entry>,
    /// Each with its holder.
    pub ties: Vec<(AllocId, Addr, Tie)>,
}

impl Entries {
    pub fn new(context: &Context, blocks: usize) -> Result<Entries> {
        Ok(Entries { places: Column::zeroed(context, blocks)?, all: Vec::new(), ties: Vec::new() })
    }

    #[inline]
    pub fn get(&self, id: AllocId) -> Option<&Entry> {
        self.all.get((self.places[id.index()] as usize).checked_sub(1)?)
    }

    /// `None` if the block has an entry already.
    pub fn add(&mut self, id: AllocId, address: Addr, role: Role, count: u32) -> Option<AllocId> {
        self.get(id).is_none().then(|| {
            self.all.push(Entry { id, role, address, unexplained: count, ties: 0..0 });
            self.places[id.index()] = self.all.len() as u32;
            id
        })
    }

    pub fn tie(&mut self, holder: AllocId, target: Addr, tie: Tie) {
        self.ties.extend((target != 0).then_some((holder, target, tie)));
    }

    /// Gives each entry its ties, and sets those against the counts. `find` gives a target's block.
    pub fn finish(&mut self, find: impl Fn(Addr) -> Option<AllocId>) {
        self.ties.order_by_key(|(holder, ..)| *holder);
        for (index, &(holder, target, _)) in (0..).zip(&self.ties) {
            let place = |id: AllocId| (self.places[id.index()] as usize).checked_sub(1);
            if let Some(ties) = place(holder).map(|at| &mut self.all[at].ties) {
                *ties = if ties.end == index { ties.start } else { index }..index + 1;
            }
            // More references than its count show a wrong guess, and leave it far from explained.
            if let Some(entry) = find(target).and_then(place).map(|at| &mut self.all[at]) {
                entry.unexplained = entry.unexplained.wrapping_sub(1);
            }
        }
    }

    pub fn ties_of(&self, entry: &Entry) -> impl Iterator<Item = (Addr, Tie)> {
        self.ties[entry.ties.start as usize..entry.ties.end as usize].iter().map(|it| (it.1, it.2))
    }

    /// Tensors and storages come in address order.
    pub fn with(&self, role: Role) -> impl Iterator<Item = &Entry> {
        self.all.iter().filter(move |entry| entry.role == role)
    }
}
