//! Blocks that show what they are by their own links, wherever their container is.
//!
//! Each check reads a neighbour or two and depends on no other, so the heap is read in order and
//! no tree is walked.

use super::headers::{COW_HEADER, LIST_LINKS, TREE_LINKS, fits, words};
use super::part::Part;
use super::probe::Probe;
use crate::base::Addr;
use crate::dump::View;

/// Red is 0 and black is 1.
const BLACK: u64 = 1;
const MOST_STRING_SHARERS: i32 = 1 << 28;

pub enum NodeLook {
    Other,
    CowString,
    /// It and its two neighbours point at each other.
    Linked,
    /// A tree's node, if its parent agrees.
    TreeLike {
        parent: Addr,
    },
}

impl Probe<'_> {
    #[inline]
    pub fn look(&self, block: View<'_>) -> NodeLook {
        let Some([first, second]) = words(block, block.start) else { return NodeLook::Other };
        let len = block.bytes.len() as u64;
        if u64::from(first as u32) <= BLACK && second >= len && self.has_children_of_a_node(block) {
            NodeLook::TreeLike { parent: second }
        } else if first <= second && second < len {
            self.cow_string(block, first, second).unwrap_or(NodeLook::Other)
        } else if self.is_linked(block, first, second) {
            NodeLook::Linked
        } else {
            NodeLook::Other
        }
    }

    #[inline]
    fn linked<const N: usize>(&self, address: Addr) -> Option<[u64; N]> {
        let is_link = address != 0 && address.is_multiple_of(self.word);
        words(is_link.then(|| self.memory.around(address))??, address)
    }

    #[inline]
    fn has_children_of_a_node(&self, block: View<'_>) -> bool {
        let Some([_, parent, left, right]) = words(block, block.start) else { return false };
        let is_child = |child| {
            child == 0 || (self.may_be_block(child) && child != block.start && child != parent)
        };
        block.bytes.len() as u64 > TREE_LINKS * self.word && is_child(left) && is_child(right)
    }

    /// Parents lie anywhere. In a loop that does nothing else, their cache misses overlap.
    pub fn tree_parts(
        &self,
        candidates: impl Iterator<Item = (Addr, Addr)> + Clone,
    ) -> Vec<Option<Part>> {
        let parents: Vec<[u64; 4]> =
            candidates.clone().map(|(_, parent)| self.linked(parent).unwrap_or_default()).collect();
        candidates.zip(parents).map(|((me, _), parent)| Probe::tree_part(me, parent)).collect()
    }

    fn tree_part(me: Addr, [colour, grandparent, left, right]: [u64; 4]) -> Option<Part> {
        match (u64::from(colour as u32), grandparent == me) {
            // The header is red, and is its root's parent and child alike.
            (0, true) if left != 0 && right != 0 => Some(Part::TreeRoot),
            (0 | BLACK, false) if (left == me) != (right == me) => Some(Part::TreeNode),
            _ => None,
        }
    }

    #[inline]
    fn is_linked(&self, block: View<'_>, next: Addr, previous: Addr) -> bool {
        let me = block.start;
        // Only a list of one node has no neighbour that is a block.
        let has_links =
            (self.may_be_block(next) || self.may_be_block(previous) || next == previous)
                && previous != 0
                && next != me
                && block.bytes.len() as u64 > LIST_LINKS * self.word;
        has_links
            && self.linked(previous) == Some([me])
            && self.linked(next).is_some_and(|[_, back]| back == me)
    }

    fn cow_string(&self, block: View<'_>, len: u64, capacity: u64) -> Option<NodeLook> {
        let header = COW_HEADER * self.word;
        // It counts the sharers beyond the first, and is -1 while the string may not be shared.
        let sharers = block.u32(block.start + 2 * self.word)? as i32;
        let is_string = capacity > 0
            && fits(header + capacity + 1, block.span())
            && (-1..MOST_STRING_SHARERS).contains(&sharers)
            && len > 0
            && block.c_string(block.start + header, len + 1)?.len() as u64 == len;
        is_string.then_some(NodeLook::CowString)
    }
}
