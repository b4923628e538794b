//! Whether a child had a page from its parent. Addresses agree after a fork, but so they do if both
//! allocate alike after it, and no bit of the kernel's tells the two apart.

use rustc_hash::FxHashMap;

use super::prints::{Print, Prints};
use crate::analysis::paths::Paths;
use crate::analysis::retainers::Holders;
use crate::base::{Span, align_down};
use crate::graph::Node;
use crate::heap::{Block, Usage};
use crate::objects::{ProcessImage, TypeKind};

/// A container with a table of this size has pages that reading its elements does not write.
const SMALLEST_TABLE: u64 = 64 << 10;
const FEWEST_ELEMENTS: u64 = 1000;
/// One is looked for among so many holders of a block.
const MOST_HOLDERS: usize = 8;

/// What the child has where the parent has a container's table.
#[derive(Clone, Copy)]
enum Witness {
    Shared,
    /// The same bytes in pages of its own. Nothing would have copied those, so it built them itself.
    Twin,
    Unshared,
}

pub(super) struct Likeness<'a> {
    parent: Holders<'a>,
    child: &'a ProcessImage,
    /// The parent's, and the child's.
    prints: [&'a Prints; 2],
    witnesses: FxHashMap<Node, Option<Witness>>,
    /// The child's mappings that share no page, in address order, and whether each is surely new.
    unshared: Vec<(Span, bool)>,
}

impl<'a> Likeness<'a> {
    pub fn new(
        parent: Holders<'a>,
        child: &'a ProcessImage,
        prints: [&'a Prints; 2],
    ) -> Likeness<'a> {
        let (ours, theirs) = (&parent.paths.image.dump.accounts, &child.dump.accounts);
        let spans: Vec<Span> =
            theirs.iter().flat_map(|it| &it.mappings).map(|it| it.span).collect();
        let is_shared: Vec<bool> =
            spans.iter().map(|span| child.dump.shares_since_a_fork(*span)).collect();
        // The kernel merges a new mapping with its neighbour, but not with one that was inherited.
        // So beside a new one the child has a seam where the parent has none.
        let has_seam = |own: usize, other: usize| {
            let Some((low, high)) = spans.get(own.min(other)).zip(spans.get(own.max(other))) else {
                return false;
            };
            let whole = ours.as_ref().and_then(|it| it.mapping_at(high.start));
            is_shared[other]
                && low.end == high.start
                && whole.is_some_and(|it| it.span.start < low.end)
        };
        let unshared = (0..spans.len())
            .filter(|at| !is_shared[*at])
            .map(|at| (spans[at], has_seam(at, at.wrapping_sub(1)) || has_seam(at, at + 1)));
        Likeness {
            parent,
            child,
            prints,
            witnesses: FxHashMap::default(),
            unshared: unshared.collect(),
        }
    }

    pub fn is_inherited(&mut self, parents: &Print, childs: &Print) -> bool {
        let page = Span::sized(parents.page, self.child.dump.page_size());
        let mapping =
            Span::search(&self.unshared, page.start, |it| it.0).map(|at| self.unshared[at].1);
        if mapping == Some(true) || !self.has_same_blocks(page) {
            return false;
        }
        // A mapping that shares nothing was written all over, or is new.
        let is_doubtful = mapping.is_some();
        match self.witness(page) {
            Some(Witness::Twin) => false,
            // A table that was sorted or shuffled still has the same elements.
            Some(Witness::Unshared) => !is_doubtful && parents.data == childs.data,
            Some(Witness::Shared) => true,
            None => !is_doubtful || parents.data != childs.data || childs.has_counts,
        }
    }

    /// Outside the heap the use of the page decides. Each process writes its stacks anew.
    fn has_same_blocks(&self, page: Span) -> bool {
        let (parent, child) = (self.parent.paths.image, self.child);
        let usage = |image: &ProcessImage| image.ranges.region_at(page.start).map(|it| it.usage);
        let is_in_both = |block: Block| {
            child.heap.block_at(block.span.start).is_some_and(|it| it.span == block.span)
        };
        // Free blocks tell only where there are no others.
        let is_all_free = || parent.heap.blocks_in(page).all(|block| block.state.is_free());
        let mut used = parent.heap.blocks_in(page).filter(|block| !block.state.is_free());
        match (usage(parent), usage(child)) {
            (Some(Usage::Allocator { .. }), _) => {
                used.any(is_in_both) || is_all_free() && parent.heap.blocks_in(page).any(is_in_both)
            }
            (Some(Usage::Stack(_) | Usage::StackGuard(_)), _) => false,
            (Some(ours), Some(theirs)) => {
                std::mem::discriminant(&ours) == std::mem::discriminant(&theirs)
            }
            _ => false,
        }
    }

    /// From the nearest large container that holds the page's first block.
    fn witness(&mut self, page: Span) -> Option<Witness> {
        let (ownership, heap) = (self.parent.paths.ownership, &self.parent.paths.image.heap);
        let first = heap.blocks_in(page).find_map(|block| ownership.node(block.id));
        let holders = std::iter::successors(first, |node: &Node| Some(ownership.parent(*node)));
        let holders = holders.take(MOST_HOLDERS).take_while(|it| ownership.block(*it).is_some());
        let parent = self.parent;
        holders.filter(|it| parent.held(*it).count >= FEWEST_ELEMENTS).find_map(|container| {
            let known = self.witnesses.get(&container).copied();
            let witness =
                known.unwrap_or_else(|| self.table_of(container).map(|it| self.judge(it)));
            *self.witnesses.entry(container).or_insert(witness)
        })
    }

    /// The block with its pointers: itself, or its storage.
    fn table_of(&self, container: Node) -> Option<Span> {
        let Paths { image, objects, ownership } = self.parent.paths;
        let children =
            self.parent.children.of(ownership, container).filter_map(|it| ownership.block(it));
        let storage = children.filter(|id| objects.labels.info(*id).kind == TypeKind::Storage);
        let spans = ownership
            .block(container)
            .into_iter()
            .chain(storage)
            .map(|id| image.heap.block(id).span);
        spans.into_iter().find(|span| span.len() >= SMALLEST_TABLE)
    }

    fn judge(&self, table: Span) -> Witness {
        let page = align_down(table.start + table.len() / 4, self.child.dump.page_size());
        let [ours, theirs] = self.prints.map(|prints| prints.get(page).map(|it| it.data));
        match self.child.dump.shares_since_a_fork(table) {
            true => Witness::Shared,
            false if ours.is_some() && ours == theirs => Witness::Twin,
            false => Witness::Unshared,
        }
    }
}
