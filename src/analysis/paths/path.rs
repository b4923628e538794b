//! The way from a root to a block, or to all blocks that are reached alike.

use std::sync::Arc;

use crate::graph::Root;
use crate::notation::{Segment, Step};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub root: Arc<Root>,
    /// None is silent.
    pub hops: Vec<Hop>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hop {
    /// What is left here once its larger parts have been named.
    Rest,
    /// So many steps in the middle of a long path.
    Skipped(usize),
    Step(Step),
    /// A weak or stale reference.
    Unowned,
}

/// The last part of a path, which tells it from its siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tip<'a> {
    Root(&'a Root),
    Hop(&'a Hop),
}

impl From<Root> for Path {
    fn from(root: Root) -> Path {
        Path { root: Arc::new(root), hops: Vec::new() }
    }
}

impl Path {
    pub fn push(&mut self, step: Step) {
        self.hops.extend((!step.is_silent()).then_some(Hop::Step(step)));
    }

    pub fn then(&self, step: Step) -> Path {
        let mut path = self.clone();
        path.push(step);
        path
    }

    pub fn rest(mut self) -> Path {
        // A module's nameless data is what its larger words leave anyway.
        if !(self.hops.is_empty() && matches!(*self.root, Root::Statics { .. })) {
            self.hops.push(Hop::Rest);
        }
        self
    }

    pub fn tip(&self) -> Tip<'_> {
        self.hops.last().map_or(Tip::Root(&self.root), Tip::Hop)
    }

    /// The same without the process's data.
    pub fn shape(&self) -> Path {
        let shape = |hop: &Hop| match hop {
            Hop::Step(step) => Hop::Step(step.shape()),
            other => other.clone(),
        };
        Path { root: Arc::new(self.root.shape()), hops: self.hops.iter().map(shape).collect() }
    }

    /// How many of its hops the user can read: all but a tail that begins with a bare offset.
    pub fn known_hops(&self) -> usize {
        let has = |hop: &Hop, test: fn(&Segment) -> bool| match hop {
            Hop::Step(step) => step.segments().iter().any(test),
            _ => false,
        };
        let named =
            self.hops.iter().rposition(|hop| has(hop, Segment::is_name)).map_or(0, |at| at + 1);
        named + self.hops[named..].iter().take_while(|hop| !has(hop, Segment::is_offset)).count()
    }

    /// Ends it at its last name, if the offsets after that lead through native blocks or to one.
    pub fn drop_native_tail(&mut self, ends_in_native: bool) {
        let known = self.known_hops();
        let is_native =
            |hop: &Hop| matches!(hop, Hop::Step(step) if step.segments().contains(&Segment::Deref));
        if ends_in_native || self.hops[known..].iter().any(is_native) {
            self.hops.truncate(known);
        }
    }

    pub fn last_step(&self) -> Option<&Step> {
        if let Hop::Step(step) = self.hops.last()? { Some(step) } else { None }
    }
}
