//! Compares children with the process that they were forked from. Addresses agree after a fork, so
//! a page that only the child has is a copy if the parent has the same blocks there.

use super::copies::Copies;
use super::pages::{CopiedPages, Versions};
use super::prints::Prints;
use crate::analysis::retainers::Holders;
use crate::base::{Addr, Result, Span};
use crate::dump::Dump;
use crate::heap::{Block, Heap, Usage};
use crate::objects::ProcessImage;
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
    /// Whether this part of a block of the child's is a copy.
    pub fn has_copied(&self, block: Block, part: Span) -> bool {
        self.pages.binary_search(&(part.start - part.start % self.page_size)).is_ok()
            && self.parent.used_block_at(block.span.start).is_some_and(|it| it.span == block.span)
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
        let (ours, theirs, page_size) = (self.snapshot.image()?, child.image()?, prints.page_size);
        let fresh = fresh_mappings(&ours.dump, &theirs.dump);
        let (mut pages, mut copied) = (Vec::new(), 0);
        for (original, is_counted) in self.prints.all.iter().zip(&mut self.is_counted) {
            let Some(copy) = prints.get(original.page) else { continue };
            let is_copy = || {
                Span::search(&fresh, copy.page, |span| *span).is_none()
                    && has_same_blocks(ours, theirs, Span::sized(copy.page, page_size))
            };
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
        Ok(Some(Inheritance { parent: &ours.heap, pages, page_size, copied }))
    }

    /// What the children copied, and what the parent did.
    pub fn finish(self) -> Result<[Copies; 2]> {
        let holders = Holders::of(self.snapshot)?;
        Ok([self.by_children.name(holders)?, self.by_itself.name(holders)?])
    }
}

/// Outside the heap the use of the page decides. Each process writes its stacks anew.
fn has_same_blocks(parent: &ProcessImage, child: &ProcessImage, page: Span) -> bool {
    let usage = |image: &ProcessImage| image.ranges.region_at(page.start).map(|it| it.usage);
    let is_in_both = |block: Block| {
        !block.state.is_free()
            && child.heap.block_at(block.span.start).is_some_and(|it| it.span == block.span)
    };
    match (usage(parent), usage(child)) {
        (Some(Usage::Allocator { .. }), _) => parent.heap.blocks_in(page).any(is_in_both),
        (Some(Usage::Stack(_) | Usage::StackGuard(_)), _) => false,
        (Some(ours), Some(theirs)) => {
            std::mem::discriminant(&ours) == std::mem::discriminant(&theirs)
        }
        _ => false,
    }
}

/// What the child has mapped since the fork, though the parent has since done the same at that address.
/// The kernel merges a new mapping with its neighbour, but not with one that was inherited. So the
/// child has a seam where the parent has none, and shares no page on the new side of it.
fn fresh_mappings(parent: &Dump, child: &Dump) -> Vec<Span> {
    let Some((ours, (theirs, pages))) = parent.accounts.as_ref().zip(child.kernel_view()) else {
        return Vec::new();
    };
    let shares = |span| pages.runs_in(span).any(|run| run.is_shared_since_a_fork());
    let fresh = theirs.mappings.windows(2).filter_map(|pair| {
        let (low, high) = (pair[0].span, pair[1].span);
        ours.mapping_at(high.start)
            .filter(|it| low.end == high.start && it.span.start < low.end)?;
        match (shares(low), shares(high)) {
            (true, false) => Some(high),
            (false, true) => Some(low),
            _ => None,
        }
    });
    Span::merge(fresh.collect())
}
