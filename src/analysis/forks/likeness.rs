//! Whether a child had a page from its parent. Addresses agree after a fork, but so they do if both
//! allocate alike after it, and no bit of the kernel's tells the two apart.

use super::prints::Print;
use crate::analysis::retainers::Holders;
use crate::base::Span;
use crate::dump::Dump;
use crate::graph::Node;
use crate::heap::{Block, Usage};
use crate::objects::ProcessImage;

/// A container of this size has pages that reading its elements does not write.
const SMALLEST_WITNESS: u64 = 64 << 10;
/// One is looked for among so many holders of a block.
const MOST_HOLDERS: usize = 8;

pub(super) struct Likeness<'a> {
    parent: Holders<'a>,
    child: &'a ProcessImage,
    /// The child's mappings that share no page, in address order, and whether each is surely new.
    unshared: Vec<(Span, bool)>,
}

impl<'a> Likeness<'a> {
    pub fn new(parent: Holders<'a>, child: &'a ProcessImage) -> Likeness<'a> {
        let (ours, theirs) = (&parent.paths.image.dump.accounts, &child.dump.accounts);
        let spans: Vec<Span> =
            theirs.iter().flat_map(|it| &it.mappings).map(|it| it.span).collect();
        let is_shared: Vec<bool> = spans.iter().map(|span| shares(&child.dump, *span)).collect();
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
        Likeness { parent, child, unshared: unshared.collect() }
    }

    pub fn is_inherited(&self, parents: &Print, childs: &Print) -> bool {
        let page = Span::sized(parents.page, self.child.dump.page_size());
        match Span::search(&self.unshared, page.start, |it| it.0).map(|at| self.unshared[at].1) {
            None => self.has_same_blocks(page),
            Some(true) => false,
            // Either every page of the mapping was written, or it is new.
            Some(false) => {
                let has_a_cause = parents.data != childs.data || childs.has_counts;
                has_a_cause && self.has_same_blocks(page) && !self.is_in_a_new_container(page)
            }
        }
    }

    /// Outside the heap the use of the page decides. Each process writes its stacks anew.
    fn has_same_blocks(&self, page: Span) -> bool {
        let (parent, child) = (self.parent.paths.image, self.child);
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

    /// Whether the child shares nothing of the large container that holds the page's first block.
    fn is_in_a_new_container(&self, page: Span) -> bool {
        let (ownership, heap) = (self.parent.paths.ownership, &self.parent.paths.image.heap);
        let first = heap.blocks_in(page).find_map(|block| ownership.node(block.id));
        let holders = std::iter::successors(first, |node: &Node| Some(ownership.parent(*node)));
        let blocks =
            holders.take(MOST_HOLDERS).map_while(|it| Some((it, heap.block(ownership.block(it)?))));
        let mut large = blocks.filter(|(_, block)| block.span.len() >= SMALLEST_WITNESS);
        let container = large.find(|(node, _)| self.parent.held(*node).count > 1);
        container.is_some_and(|(_, block)| !shares(&self.child.dump, block.span))
    }
}

fn shares(dump: &Dump, span: Span) -> bool {
    dump.residency.iter().flat_map(|it| it.runs_in(span)).any(|run| run.is_shared_since_a_fork())
}
