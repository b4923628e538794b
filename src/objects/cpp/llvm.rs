//! What libc++ lays out in another way than libstdc++: strings, trees and deques.
//!
//! Its vectors, lists and hash tables look the same.

use super::headers::{TREE_LINKS, fits, words};
use super::part::{Claim, Part};
use super::probe::Probe;
use crate::base::{Addr, Span};
use crate::dump::View;

/// In a node, after its two children.
pub const PARENT_FIELD: u64 = 2;
/// In a long string, after its capacity and its length.
const TEXT_FIELD: u64 = 2;
const IS_LONG: u64 = 1;
/// A deque's block has as many elements as fit in 4096 bytes, or 16.
const SMALLEST_DEQUE_BLOCK: u64 = 2048;

/// The capacity and the length of the string whose pointer is at `holder`.
#[inline]
pub fn long_string(view: View<'_>, holder: Addr) -> Option<(u64, u64)> {
    let [tagged, len] = words(view, holder.checked_sub(TEXT_FIELD * view.word_size)?)?;
    let capacity = tagged & !IS_LONG;
    (tagged & IS_LONG != 0 && len < capacity && capacity >= 3 * view.word_size)
        .then_some((capacity, len))
}

/// The characters of the string at `at`, if they are in it or in a block of this part.
pub fn text(view: View<'_>, at: Addr, is_a_body: impl Fn(Addr) -> bool) -> Option<Span> {
    let (word, first) = (view.word_size, u64::from(view.u8(at)?));
    if first & IS_LONG != 0 {
        let pointer = view.word(at + TEXT_FIELD * word).filter(|it| is_a_body(*it))?;
        return Some(Span::sized(pointer, long_string(view, at + TEXT_FIELD * word)?.1));
    }
    let text = view.c_string(at + 1, 3 * word - 1)?;
    (!text.is_empty() && text.len() as u64 == first >> 1).then(|| Span::sized(at + 1, first >> 1))
}

/// The map of the deque at `at`, and the slots of it that point at blocks.
#[inline]
pub fn deque_map(view: View<'_>, at: Addr) -> Option<(Span, Span)> {
    let [map, first, last, end, start, len] = words(view, at)?;
    let room = (last.checked_sub(first)? / view.word_size).checked_mul(2 * SMALLEST_DEQUE_BLOCK)?;
    (map <= first && first < last && last <= end && start.checked_add(len)? <= room)
        .then(|| (Span::new(map, end), Span::new(first, last)))
}

impl Probe<'_> {
    /// `at` has `pointer`, which may be to a block.
    pub fn llvm_header(&self, view: View<'_>, at: Addr, claims: &mut Vec<Claim>) {
        let body = |capacity| self.block(view.word(at)?).filter(|block| fits(capacity, block.span));
        if let Some((capacity, len)) = long_string(view, at)
            && let Some(block) = body(capacity).filter(|block| self.is_text(block.span, len))
        {
            claims.push(Claim::new(block.id, Part::LongString, len));
        }
        let Some((map, slots)) = deque_map(view, at) else { return };
        let Some(map_block) = body(map.len()) else { return };
        let blocks = self.memory.words(slots).map(|(_, pointer)| self.block(pointer));
        let blocks = blocks.map(|block| block.filter(|it| it.span.len() >= SMALLEST_DEQUE_BLOCK));
        if let Some(blocks) = blocks.collect::<Option<Vec<_>>>() {
            let start = u32::try_from(slots.start - map.start).unwrap_or(0);
            claims.push(Claim {
                start,
                ..Claim::new(map_block.id, Part::DequeMap, slots.end - map.start)
            });
            // Only the type says how large an element is, so all of a block counts as alive.
            claims
                .extend(blocks.iter().map(|it| Claim::new(it.id, Part::DequeBlock, it.span.len())));
        }
    }

    /// A node and its parent point at each other. The root's parent is a word in the container.
    pub fn llvm_tree_part(&self, block: View<'_>) -> Option<Part> {
        let ([left, right, parent, colour], me) = (words(block, block.start)?, block.start);
        let is_child =
            |child| child == 0 || (self.may_be_block(child) && child != me && child != parent);
        let has_room = block.bytes.len() as u64 >= TREE_LINKS * self.word;
        if !(has_room
            && colour as u8 <= 1
            && is_child(left)
            && is_child(right)
            && parent.is_multiple_of(self.word))
        {
            return None;
        }
        let is_own =
            |child: Addr| child == 0 || self.memory.word_at(child, PARENT_FIELD) == Some(me);
        let [first, second] = words(self.memory.around(parent)?, parent)?;
        match self.block(parent) {
            _ if !is_own(left) || !is_own(right) => None,
            Some(_) => ((first == me) != (second == me)).then_some(Part::TreeNode),
            None => {
                let leftmost = self.memory.word(parent.checked_sub(self.word)?)?;
                let is_counted = (1..=self.heap.len() as u64).contains(&second);
                (first == me && is_counted && self.block(leftmost).is_some())
                    .then_some(Part::TreeRoot)
            }
        }
    }
}
