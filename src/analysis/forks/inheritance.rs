//! Compares children, page by page, with the process that they were forked from.

use super::likeness::Likeness;
use super::pages::{CopiedPages, Versions};
use super::prints::Prints;
use crate::analysis::copies::Copies;
use crate::analysis::retainers::Holders;
use crate::base::{Addr, Result, Span};
use crate::heap::{Block, Heap};
use crate::snapshot::Snapshot;

/// A parent, and what all its children so far have copied.
pub struct Origin<'a> {
    snapshot: &'a Snapshot,
    prints: Prints,
    by_children: CopiedPages,
    /// Its own copies of the pages that children still share with each other.
    by_itself: CopiedPages,
    /// By index in `prints`: whether it is among those.
    is_counted: Vec<bool>,
}

/// What one child has of its parent's.
pub struct Inheritance<'a> {
    parent: &'a Heap,
    /// In address order.
    pages: Vec<Addr>,
    page_size: u64,
    pub copied: u64,
}

impl Inheritance<'_> {
    /// The bytes that are a copy in this part of a block of the child's.
    pub fn copied_in(&self, block: Block, part: Span) -> u64 {
        let page = |start: &Addr| Span::sized(*start, self.page_size);
        let pages = &self.pages[self.pages.partition_point(|it| page(it).end <= part.start)..];
        let pages = pages.iter().take_while(|start| **start < part.end);
        let bytes = pages.map(|start| page(start).intersect(part).len()).sum();
        let is_the_parents =
            || self.parent.used_block_at(block.span.start).is_some_and(|it| it.span == block.span);
        if bytes > 0 && is_the_parents() { bytes } else { 0 }
    }
}

impl<'a> Origin<'a> {
    /// `None` unless the core has the bits of its pages.
    pub fn new(snapshot: &'a Snapshot) -> Result<Option<Origin<'a>>> {
        Ok(Prints::of(snapshot)?.map(|prints| {
            let (by_children, by_itself) = Default::default();
            let is_counted = vec![false; prints.all.len()];
            Origin { snapshot, prints, by_children, by_itself, is_counted }
        }))
    }

    pub fn add(&mut self, child: &Snapshot) -> Result<Option<Inheritance<'a>>> {
        let Some(prints) = Prints::of(child)? else { return Ok(None) };
        let (mut likeness, page_size) = (
            Likeness::new(Holders::of(self.snapshot)?, child.image()?, [&self.prints, &prints]),
            prints.page_size,
        );
        let (mut pages, mut copied) = (Vec::new(), 0);
        for (original, is_counted) in self.prints.all.iter().zip(&mut self.is_counted) {
            let Some(copy) = prints.get(original.page) else { continue };
            let mut is_copy = || likeness.is_inherited(original, copy);
            if !copy.is_shared && is_copy() {
                let versions = Versions { original, copy, named: original };
                copied += self.by_children.add(versions, [&self.prints, &prints]);
                pages.push(copy.page);
            } else if copy.is_shared && !original.is_shared && !*is_counted && is_copy() {
                let versions = Versions { original: copy, copy: original, named: original };
                self.by_itself.add(versions, [&prints, &self.prints]);
                *is_counted = true;
            }
        }
        Ok(Some(Inheritance { parent: self.snapshot.heap()?, pages, page_size, copied }))
    }

    /// What the children copied, and what the parent did.
    pub fn finish(self) -> Result<[Copies; 2]> {
        let holders = Holders::of(self.snapshot)?;
        Ok([self.by_children.name(holders)?, self.by_itself.name(holders)?])
    }
}
