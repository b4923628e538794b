//! Which pointers own a container's blocks, and which bytes of those blocks are alive.

use super::headers::{
    COW_HEADER, Deque, FIRST_NODE_FIELD, HashTable, LongString, Vector, fits, words,
};
use super::llvm;
use super::model::CppModel;
use super::part::Part;
use super::survey::payload;
use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::objects::{Hold, References};

impl CppModel {
    /// Takes every word of `span` that could be a pointer for one that holds in this way.
    #[inline]
    pub fn all_words(&self, span: Span, hold: Hold, out: &mut References) {
        const SHORT: u64 = 4096;
        let mut add = |(_, word): (Addr, u64)| {
            if self.extent.contains(word) {
                out.exact.push((word, hold));
            }
        };
        let memory = &self.image.dump.memory;
        match span.len() {
            0 => {}
            1..SHORT => memory.view(span).words().for_each(add),
            _ => memory.words(span).for_each(&mut add),
        }
    }

    pub(super) fn part_references(&self, block: Block, part: Part, out: &mut References) {
        let (span, memory) = (block.span, &self.image.dump.memory);
        let links: &[Hold] = match part {
            Part::TreeRoot | Part::TreeNode if self.parts.is_of_llvm(block.id) => {
                &[Hold::Owning, Hold::Owning, Hold::Weak, Hold::Stale]
            }
            // chap favours the way back from a root to the block that holds its header.
            Part::TreeRoot => &[Hold::Stale, Hold::Owning, Hold::Owning, Hold::Owning],
            Part::TreeNode => &[Hold::Stale, Hold::Weak, Hold::Owning, Hold::Owning],
            Part::ListNode | Part::RingNode => &[Hold::Owning, Hold::Weak],
            Part::HashNode => &[Hold::Owning],
            Part::LongString | Part::CowString => return self.all_words(span, Hold::Stale, out),
            Part::Buckets => return self.all_words(span, Hold::Weak, out),
            Part::VectorBody | Part::DequeBlock | Part::DequeMap => {
                let live = self.parts.live(block);
                self.all_words(Span::new(span.start, live.start), Hold::Stale, out);
                self.all_words(Span::new(live.end, span.end), Hold::Stale, out);
                if part == Part::DequeMap {
                    return self.all_words(live, Hold::Owning, out);
                }
                return out.blind.push(live);
            }
            _ => return out.blind.push(span),
        };
        let view = memory.view(span);
        for (index, hold) in (0..).zip(links) {
            let link = view.word(span.start + index * view.word_size);
            out.exact
                .extend(link.filter(|link| self.extent.contains(*link)).map(|link| (link, *hold)));
        }
        out.blind.push(payload(span, part, view.word_size));
    }

    /// Whether the pointer at `holder` is the container's own, and no iterator, view or old copy.
    pub fn is_owner(&self, holder: Addr, pointer: Addr, target: Block) -> Option<bool> {
        let (memory, part) = (&self.image.dump.memory, self.parts.of(target.id));
        let (word, span) = (memory.word_size(), target.span);
        let offset = if part == Part::CowString { COW_HEADER * word } else { 0 };
        if part == Part::RingNode {
            // Nothing says that such a ring is held by its header.
            return Some(holder != memory.word(span.start)?.wrapping_add(word));
        } else if pointer - span.start != offset {
            return None;
        }
        let view = memory.around(holder)?;
        let is_a_string = |(capacity, _)| fits(capacity, span);
        Some(match part {
            Part::LongString
                if self.has_llvm && llvm::long_string(view, holder).is_some_and(is_a_string) =>
            {
                true
            }
            Part::DequeMap if self.has_llvm && llvm::deque_map(view, holder).is_some() => true,
            Part::TreeRoot | Part::TreeNode if self.parts.is_of_llvm(target.id) => {
                holder == memory.word_at(span.start, llvm::PARENT_FIELD)?
            }
            Part::VectorBody => fits(Vector::parse(words(view, holder)?)?.capacity, span),
            Part::LongString => fits(LongString::parse(words(view, holder)?)?.bytes, span),
            Part::DequeMap => Deque::parse(view, holder).is_some(),
            Part::DequeBlock => false,
            Part::Buckets => HashTable::parse(view, holder).is_some(),
            Part::HashNode => {
                HashTable::parse(view, holder.checked_sub(FIRST_NODE_FIELD * word)?).is_some()
            }
            Part::TreeRoot => holder.wrapping_sub(memory.word_at(span.start, 1)?) == word,
            Part::TreeNode => {
                [2 * word, 3 * word].contains(&holder.wrapping_sub(memory.word_at(span.start, 1)?))
            }
            Part::ListNode => holder == memory.word_at(span.start, 1)?,
            _ => true,
        })
    }
}
