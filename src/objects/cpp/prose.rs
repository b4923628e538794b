//! Puts C++ blocks into words: descriptions, and the steps of a path.

use super::CppModel;
use super::headers::{COW_HEADER, LongString, SHORT_STRING, TREE_LINKS, words};
use super::labelling::Kind;
use super::part::Part;
use super::signatures::{Sharing, Signed, object_offset};
use super::survey::payload;
use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::objects::Step;

const LONGEST_PREVIEW: u64 = 200;
const LONGEST_KEY: u64 = 60;
/// How much of a vector is examined to learn the size of its elements.
const SAMPLED_BYTES: u64 = 4096;

impl CppModel {
    pub(super) fn signed(&self, kind: Kind) -> Option<&Signed> {
        self.signatures.known.get(&kind.signature?)
    }

    pub(super) fn entries(&self, block: Block) -> Option<u64> {
        let memory = &self.scene.dump.memory;
        match self.parts.of(block.id) {
            Part::TreeRoot => memory.word_at(memory.word_at(block.span.start, 1)?, TREE_LINKS),
            Part::Buckets => Some(self.parts.extent(block.id).into()),
            Part::HashNode | Part::ListNode | Part::RingNode => {
                Some(self.parts.extent(block.id).into()).filter(|count| *count > 0)
            }
            Part::VectorBody => {
                let live = self.live(block, Part::VectorBody);
                Some(live.len() / self.pointer_stride(live)?)
            }
            _ => None,
        }
    }

    pub(super) fn description(&self, block: Block, kind: Kind) -> Vec<String> {
        let mut lines: Vec<String> = self.part_description(block, kind.part).into_iter().collect();
        let Some(signed) = self.signed(kind) else { return lines };
        let memory = &self.scene.dump.memory;
        let counts = block.span.start + memory.word_size();
        match (signed.sharing, memory.u32(counts), memory.u32(counts + 4)) {
            (Sharing::InPlace | Sharing::Separate, Some(owners), Some(weak)) => {
                // The owners together count as one weak reference.
                let weak = weak.saturating_sub(u32::from(owners > 0));
                lines.push(format!(
                    "It is held by {owners} std::shared_ptr and {weak} std::weak_ptr."
                ));
            }
            _ if signed.info.bases.is_empty() => {}
            _ => lines.push(format!("It derives from {}.", signed.info.bases.join(", "))),
        }
        lines
    }

    fn part_description(&self, block: Block, part: Part) -> Option<String> {
        let memory = &self.scene.dump.memory;
        let (start, live) = (block.span.start, self.live(block, part));
        let string = |text: Span| {
            format!("The string has {} bytes: {}", text.len(), self.quoted(text, LONGEST_PREVIEW))
        };
        Some(match part {
            Part::LongString => string(live),
            Part::CowString => string(self.cow_text(start)?),
            Part::VectorBody => format!("Only the first {:#x} bytes are live.", live.len()),
            Part::DequeMap | Part::DequeBlock => {
                format!("Only [{:#x}, {:#x}) is live.", live.start, live.end)
            }
            Part::TreeRoot => {
                let header = memory.word_at(start, 1)?.wrapping_sub(memory.word_size());
                format!(
                    "It is the root of the std::map or std::set at {header:#x}, of {} entries.",
                    self.entries(block)?
                )
            }
            Part::Buckets => format!("Its table has {} entries.", self.entries(block)?),
            Part::HashNode | Part::ListNode | Part::RingNode => {
                format!("It is the first of {} entries.", self.entries(block)?)
            }
            _ => return None,
        })
    }

    fn cow_text(&self, body: Addr) -> Option<Span> {
        let memory = &self.scene.dump.memory;
        Some(Span::sized(body + COW_HEADER * memory.word_size(), memory.word(body)?))
    }

    fn quoted(&self, text: Span, limit: u64) -> String {
        let bytes =
            self.scene.dump.memory.view(Span::sized(text.start, text.len().min(limit))).bytes;
        let more = if (bytes.len() as u64) < text.len() { "..." } else { "" };
        format!("{:?}{more}", String::from_utf8_lossy(bytes))
    }

    pub(super) fn step_between(&self, source: Block, kind: Kind, target: Block) -> Option<Step> {
        let (memory, part) = (&self.scene.dump.memory, kind.part);
        let values = match part {
            Part::VectorBody | Part::DequeBlock => self.live(source, part),
            _ => payload(source.span, part, memory.word_size()),
        };
        let holder =
            memory.words(values).find(|(_, word)| target.span.contains(*word)).map(|(at, _)| at);
        let element = |text: Option<String>| Step {
            text: format!("[{}]", text.as_deref().unwrap_or("*")),
            shape: "[*]".into(),
        };
        match (part, holder) {
            (Part::None | Part::ExceptionPool | Part::Ssl | Part::SslContext, _) => {
                self.member_step(self.signed(kind)?, holder? - source.span.start)
            }
            // The links inside a container have no name in the program.
            (Part::DequeMap | Part::Buckets, _) | (_, None) => Some(Step::default()),
            (Part::TreeNode | Part::TreeRoot | Part::HashNode, Some(_)) => {
                Some(element(self.key(values.start)))
            }
            (Part::VectorBody, Some(holder)) => {
                let index =
                    self.pointer_stride(values).map(|stride| (holder - values.start) / stride);
                Some(element(index.map(|index| index.to_string())))
            }
            _ => Some(element(None)),
        }
    }

    fn member_step(&self, signed: &Signed, offset: u64) -> Option<Step> {
        let (class, offset) = match signed.sharing {
            Sharing::Separate => return Some(Step::default()),
            Sharing::InPlace => {
                (&signed.info.name, offset.checked_sub(object_offset(&self.scene))?)
            }
            Sharing::None => (signed.class.as_ref()?, offset),
        };
        let field = self.scene.symbols.class_field(
            signed.info.signature.as_ref()?.address,
            class,
            offset,
        )?;
        let text = format!("->{}", field.strip_prefix('.')?);
        Some(Step { shape: text.clone(), text })
    }

    /// A key that is a `std::string`, or a small number that fills its word.
    fn key(&self, at: Addr) -> Option<String> {
        let memory = &self.scene.dump.memory;
        let (view, word) = (memory.around(at)?, memory.word_size());
        let [first, second] = words(view, at)?;
        let text =
            match self.scene.heap.block_at(first).map(|block| (block, self.parts.of(block.id))) {
                _ if first == at + 2 * word && second <= SHORT_STRING => Span::sized(first, second),
                Some((_, Part::LongString)) => {
                    Span::sized(first, LongString::parse(words(view, at)?)?.len)
                }
                Some((body, Part::CowString)) => self.cow_text(body.span.start)?,
                _ => {
                    return (first <= i32::MAX as u64 && memory.mapping_at(first).is_none())
                        .then(|| first.to_string());
                }
            };
        Some(self.quoted(text, LONGEST_KEY))
    }

    /// The size of a vector's elements, if they are plainly pointers or `shared_ptr`s.
    fn pointer_stride(&self, live: Span) -> Option<u64> {
        let (memory, heap) = (&self.scene.dump.memory, &self.scene.heap);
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
