//! What is in a C++ block: its entries, facts about it, and the steps of a path through it.

use super::headers::{COW_HEADER, LongString, SHORT_STRING, TREE_LINKS, words};
use super::labelling::Kind;
use super::llvm;
use super::model::CppModel;
use super::part::Part;
use super::signatures::{Sharing, Signed};
use super::survey::payload;
use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::notation::{Literal, NATIVE, Segment, Step};
use crate::objects::Fact;

const LONGEST_PREVIEW: u64 = 200;
const LONGEST_KEY: u64 = 60;
/// How much of a vector is examined to learn the size of its elements.
const SAMPLED_BYTES: u64 = 4096;

impl CppModel {
    pub fn entries(&self, block: Block) -> Option<u64> {
        let memory = &self.image.dump.memory;
        match self.parts.of(block.id) {
            Part::TreeRoot if self.parts.is_of_llvm(block.id) => {
                memory.word_at(memory.word_at(block.span.start, llvm::PARENT_FIELD)?, 1)
            }
            Part::TreeRoot => memory.word_at(memory.word_at(block.span.start, 1)?, TREE_LINKS),
            Part::Buckets => Some(self.parts.extent(block.id).into()),
            Part::HashNode | Part::ListNode | Part::RingNode => {
                Some(self.parts.extent(block.id).into()).filter(|count| *count > 0)
            }
            Part::VectorBody => {
                let live = self.parts.live(block);
                Some(live.len() / self.pointer_stride(live)?)
            }
            _ => None,
        }
    }

    pub(super) fn facts_of(&self, block: Block, kind: Kind) -> Vec<Fact> {
        let signed = self.signatures.of(kind).filter(|_| !matches!(kind, Kind::Pointee(_)));
        let of_class = signed.and_then(|(_, signed)| self.class_fact(block, signed));
        self.part_fact(block, self.parts.of(block.id)).into_iter().chain(of_class).collect()
    }

    fn class_fact(&self, block: Block, signed: &Signed) -> Option<Fact> {
        if signed.sharing == Sharing::None {
            let bases = &signed.info.bases;
            return (!bases.is_empty())
                .then(|| Fact::Bases(bases.iter().map(ToString::to_string).collect()));
        }
        let view = self.image.dump.memory.view(block.span);
        let first = view.start.checked_add(view.word_size)?;
        let count = |at| view.u32(at).map(|count| signed.owners(count));
        let owners = count(first)?;
        // The owners together count as one weak reference.
        let weak = count(first + (signed.object_offset(&self.image) - view.word_size) / 2)?
            .saturating_sub(u32::from(owners > 0));
        Some(Fact::SharedBy { owners, weak })
    }

    fn part_fact(&self, block: Block, part: Part) -> Option<Fact> {
        let memory = &self.image.dump.memory;
        let (start, live) = (block.span.start, self.parts.live(block));
        let string = |text: Span| Fact::Text {
            length: text.len(),
            preview: self.quoted(text, LONGEST_PREVIEW),
        };
        Some(match part {
            Part::LongString => string(live),
            Part::CowString => string(self.cow_text(start)?),
            Part::VectorBody => Fact::LivePrefix(live.len()),
            Part::DequeMap | Part::DequeBlock => Fact::LiveSpan(live),
            Part::TreeRoot => Fact::TreeRoot {
                container: memory
                    .word_at(
                        start,
                        if self.parts.is_of_llvm(block.id) { llvm::PARENT_FIELD } else { 1 },
                    )?
                    .wrapping_sub(memory.word_size()),
                entries: self.entries(block)?,
            },
            Part::Buckets => Fact::Buckets { entries: self.entries(block)? },
            Part::HashNode | Part::ListNode | Part::RingNode => {
                Fact::FirstNode { entries: self.entries(block)? }
            }
            _ => return None,
        })
    }

    fn cow_text(&self, body: Addr) -> Option<Span> {
        let memory = &self.image.dump.memory;
        Some(Span::sized(body + COW_HEADER * memory.word_size(), memory.word(body)?))
    }

    fn quoted(&self, text: Span, limit: u64) -> Literal {
        Literal::quoted(self.image.dump.memory.view(text).bytes, limit as usize)
    }

    pub(super) fn step_between(&self, source: Block, kind: Kind, target: Block) -> Option<Step> {
        let (memory, part) = (&self.image.dump.memory, self.parts.of(source.id));
        let values = match part {
            Part::VectorBody | Part::DequeBlock => self.parts.live(source),
            _ => payload(source.span, part, memory.word_size()),
        };
        let holder =
            memory.words(values).find(|(_, word)| target.span.contains(*word)).map(|(at, _)| at);
        let element = |known: Option<Segment>| NATIVE.step([known.unwrap_or(Segment::AnyElement)]);
        match (part, holder) {
            (Part::None | Part::ExceptionPool | Part::Ssl | Part::SslContext, _) => {
                let sharing = &self
                    .signatures
                    .of(kind)
                    .filter(|_| !matches!(kind, Kind::Pointee(_)))?
                    .1
                    .sharing;
                matches!(sharing, Sharing::Plain(_) | Sharing::Custom(_)).then(Step::default)
            }
            // The links inside a container have no name in the program.
            (Part::DequeMap | Part::Buckets, _) | (_, None) => Some(Step::default()),
            (Part::TreeNode | Part::TreeRoot | Part::HashNode, Some(_)) => {
                let key = match self.has_llvm {
                    true => self.llvm_key(source, part, values.start),
                    false => self.key(values.start),
                };
                Some(element(key.map(Segment::Key)))
            }
            (Part::VectorBody, Some(holder)) => {
                let index =
                    self.pointer_stride(values).map(|stride| (holder - values.start) / stride);
                Some(element(index.map(Segment::Index)))
            }
            _ => Some(element(None)),
        }
    }

    /// Only a string. A hash table's node has the hash before it.
    fn llvm_key(&self, node: Block, part: Part, values: Addr) -> Option<Literal> {
        let view = self.image.dump.memory.view(node.span);
        let at = values + if part == Part::HashNode { view.word_size } else { 0 };
        let is_a_body = |pointer| {
            self.image.heap.find(pointer).is_some_and(|id| self.parts.of(id) == Part::LongString)
        };
        Some(self.quoted(llvm::text(view, at, is_a_body)?, LONGEST_KEY))
    }

    /// A key that is a `std::string`, or a small number that fills its word.
    fn key(&self, at: Addr) -> Option<Literal> {
        let memory = &self.image.dump.memory;
        let (view, word) = (memory.around(at)?, memory.word_size());
        let [first, second] = words(view, at)?;
        let text =
            match self.image.heap.block_at(first).map(|block| (block, self.parts.of(block.id))) {
                _ if first == at + 2 * word && second <= SHORT_STRING => Span::sized(first, second),
                Some((_, Part::LongString)) => {
                    Span::sized(first, LongString::parse(words(view, at)?)?.len)
                }
                Some((body, Part::CowString)) => self.cow_text(body.span.start)?,
                _ => {
                    return (first <= i32::MAX as u64 && memory.mapping_at(first).is_none())
                        .then(|| Literal(first.to_string()));
                }
            };
        Some(self.quoted(text, LONGEST_KEY))
    }

    /// The size of a vector's elements, if they are plainly pointers or `shared_ptr`s.
    fn pointer_stride(&self, live: Span) -> Option<u64> {
        let (memory, heap) = (&self.image.dump.memory, &self.image.heap);
        let sample = memory.view(Span::sized(live.start, live.len().min(SAMPLED_BYTES)));
        let pointers: Vec<Addr> = sample.words().map(|(_, word)| word).collect();
        let is_control_block = |pointer| {
            let signed = memory.word(pointer).and_then(|first| self.signatures.known.get(&first));
            signed.is_some_and(|signed| signed.sharing != Sharing::None)
        };
        let is_shared = |pair: &[Addr]| {
            matches!(*pair, [0, 0]) || pair.get(1).is_some_and(|p| is_control_block(*p))
        };
        let is_plain = |pointer: &Addr| {
            *pointer == 0
                || heap.block_at(*pointer).is_some_and(|block| block.span.start == *pointer)
        };
        if pointers.iter().all(|pointer| *pointer == 0) {
            None
        } else if pointers.chunks(2).all(is_shared) {
            Some(2 * sample.word_size)
        } else {
            pointers.iter().all(is_plain).then_some(sample.word_size)
        }
    }
}
