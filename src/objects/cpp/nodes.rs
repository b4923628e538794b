//! Blocks that show what they are by their own links, wherever their container is.
//!
//! Each check reads a neighbour or two and depends on no other, so the heap is read in order and
//! no tree is walked.

use super::headers::{COW_HEADER, LIST_LINKS, TREE_LINKS, fits, words};
use super::part::{LINKED, Part};
use super::probe::Probe;
use crate::base::Addr;
use crate::dump::View;

/// Red is 0 and black is 1.
const BLACK: u64 = 1;
const MOST_STRING_SHARERS: i32 = 1 << 28;

impl Probe<'_> {
    #[inline]
    pub fn own_code(&self, block: View<'_>) -> u8 {
        let Some([first, second]) = words(block, block.start) else { return Part::None as u8 };
        let part = if u64::from(first as u32) <= BLACK && second >= block.bytes.len() as u64 {
            self.tree_node(block)
        } else if first <= second && second < block.bytes.len() as u64 {
            self.cow_string(block, first, second)
        } else if self.is_linked(block, first, second) {
            return LINKED;
        } else {
            None
        };
        part.unwrap_or(Part::None) as u8
    }

    #[inline]
    fn linked<const N: usize>(&self, address: Addr) -> Option<[u64; N]> {
        let is_link = address != 0 && address.is_multiple_of(self.word);
        words(is_link.then(|| self.memory.around(address))??, address)
    }

    fn tree_node(&self, block: View<'_>) -> Option<Part> {
        let me = block.start;
        let [_, parent, left, right] = words(block, me)?;
        let is_child =
            |child| child == 0 || (self.may_be_block(child) && child != me && child != parent);
        if block.bytes.len() as u64 <= TREE_LINKS * self.word || !is_child(left) || !is_child(right)
        {
            return None;
        }
        let [colour, grandparent, left, right] = self.linked(parent)?;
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

    fn cow_string(&self, block: View<'_>, len: u64, capacity: u64) -> Option<Part> {
        let header = COW_HEADER * self.word;
        // It counts the sharers beyond the first, and is -1 while the string may not be shared.
        let sharers = block.u32(block.start + 2 * self.word)? as i32;
        let is_string = capacity > 0
            && fits(header + capacity + 1, block.span())
            && (-1..MOST_STRING_SHARERS).contains(&sharers)
            && len > 0
            && block.c_string(block.start + header, len + 1)?.len() as u64 == len;
        is_string.then_some(Part::CowString)
    }
}
