//! What the walk has found so far, and what it has still to look at.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::base::{Addr, Result};
use crate::declared::{Declarations, Link, Piece, Strength, Ty, Typed};
use crate::heap::Block;
use crate::objects::typed::claims::{Claim, Role, Typing};
use crate::objects::typed::inference::Inference;
use crate::objects::typed::placing::Placed;
use crate::objects::{Evidence, Labels, ProcessImage};
use crate::symbols::dwarf::Form;

/// Where plain pointers wait. A queue is served when all before it are empty.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    Plain,
    /// The block is not just one value of the declared type.
    Doubtful,
    /// It types a block only if nothing leads to that in a better way.
    Void,
}

/// How the values of a struct point at each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Linking {
    Single,
    Double,
    /// Not at all, or as a tree or a graph.
    Other,
}

pub struct Walk<'a> {
    pub image: &'a ProcessImage,
    pub program: &'a Declarations,
    pub labels: &'a mut Labels,
    pub typing: Typing,
    /// What is found from now on may be leaked, and so must not outrank what a variable leads to.
    pub is_past_the_variables: bool,
    /// By type: whether it is another language's.
    is_foreign: Vec<bool>,
    /// Values side by side that are still to be scanned.
    pub(super) pending: Vec<(Typed, u64)>,
    /// The entries of `pending` whose memory is in the cache.
    pub(super) warm: Range<usize>,
    /// Kept for its room.
    pub(super) pieces: Vec<Piece>,
    /// Each link comes with the record that it is in.
    pub(super) queues: [VecDeque<(Link, Typed)>; 3],
    /// Links to the next node of a list, which are followed before all others.
    pub(super) urgent: Vec<(Link, Typed, Queue)>,
    pub(super) inference: Inference<'a>,
    pub(super) linkings: FxHashMap<Ty, Linking>,
    /// How many more nodes may be passed in looking for a list's head.
    pub(super) patience: usize,
    /// For each block that values were met in: the first one's type, and the bytes of all of that type.
    pub(super) pools: FxHashMap<Addr, (Ty, u64)>,
}

impl<'a> Walk<'a> {
    pub fn new(
        image: &'a ProcessImage,
        labels: &'a mut Labels,
        is_foreign: Vec<bool>,
    ) -> Result<Walk<'a>> {
        let (pending, warm, pieces, queues, urgent, linkings, pools) = Default::default();
        Ok(Walk {
            image,
            program: &image.declared,
            labels,
            typing: Typing::new(image)?,
            is_past_the_variables: false,
            is_foreign,
            pending,
            warm,
            pieces,
            queues,
            urgent,
            inference: Inference::new(&image.declared),
            linkings,
            patience: image.heap.len(),
            pools,
        })
    }

    #[inline]
    pub fn add(&mut self, first: Typed, count: u64) {
        if count > 0 && self.program.layout(first.ty).has_pointers() {
            self.pending.push((first, count));
        }
    }

    #[inline]
    pub fn is_open(&self, block: Block) -> bool {
        self.is_foreign.get(self.labels.type_of(block.id).index()) != Some(&true)
    }

    #[inline]
    pub(super) fn role(&self, block: Block) -> Option<Role> {
        self.typing.role(self.labels.type_of(block.id))
    }

    /// Whether it has no role, or only one from a pointer to characters or numbers, which C lets point
    /// at anything.
    #[inline]
    pub fn is_vacant(&self, block: Block) -> bool {
        match self.role(block) {
            Some(Role::Many { ty, .. }) => {
                let is_plain =
                    self.typing.claim(block.id).is_none_or(|it| it.strength == Strength::Plain);
                is_plain && matches!(self.program.layout(ty).form, Form::Scalar(_))
            }
            role => role.is_none(),
        }
    }

    /// Gives a block its role, and its content a turn.
    pub fn settle(
        &mut self,
        block: Block,
        Placed { role, values, length, evidence }: Placed,
        claim: Option<Claim>,
    ) {
        claim.inspect(|claim| self.typing.set_claim(block.id, *claim));
        let (is_first, is_new) = (self.role(block).is_none(), self.role(block) != Some(role));
        let strength = self.typing.claim(block.id).map_or(Strength::Plain, |it| it.strength);
        self.typing.label(self.labels, block, role, strength, evidence);
        if let (Role::One { .. }, Evidence::Declared, Some((value, _))) =
            (role, evidence, values[0])
        {
            self.inference.learn(value);
        }
        if length.is_some() || !is_first {
            self.typing.set_length(block.id, length);
        }
        values
            .into_iter()
            .flatten()
            .filter(|_| is_new)
            .for_each(|(first, count)| self.add(first, count));
    }
}
