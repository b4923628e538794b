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
    pub(super) fn entries(&self, block: Block) -> Option<u64> {
        let memory = &self.image.dump.memory;
        match self.parts.of(block.id) {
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

    pub(super) fn description(&self, block: Block, kind: Kind) -> Vec<String> {
        let signed = self.signatures.of(kind).filter(|_| !matches!(kind, Kind::Pointee(_)));
        let of_class = signed.and_then(|(_, signed)| self.class_description(block, signed));
        self.part_description(block, self.parts.of(block.id)).into_iter().chain(of_class).collect()
    }

    fn class_description(&self, block: Block, signed: &Signed) -> Option<String> {
        if signed.sharing == Sharing::None {
            let bases = &signed.info.bases;
            return (!bases.is_empty()).then(|| format!("It derives from {}.", bases.join(", ")));
        }
        let view = self.image.dump.memory.view(block.span);
        let counts = view.u64(view.start.checked_add(view.word_size)?)?;
        let owners = counts as u32;
        // The owners together count as one weak reference.
        let weak = ((counts >> 32) as u32).saturating_sub(u32::from(owners > 0));
        Some(format!("It is held by {owners} std::shared_ptr and {weak} std::weak_ptr."))
    }

    fn part_description(&self, block: Block, part: Part) -> Option<String> {
        let memory = &self.image.dump.memory;
        let (start, live) = (block.span.start, self.parts.live(block));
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
        let memory = &self.image.dump.memory;
        Some(Span::sized(body + COW_HEADER * memory.word_size(), memory.word(body)?))
    }

    fn quoted(&self, text: Span, limit: u64) -> String {
        let bytes =
            self.image.dump.memory.view(Span::sized(text.start, text.len().min(limit))).bytes;
        let more = if (bytes.len() as u64) < text.len() { "..." } else { "" };
        format!("{:?}{more}", String::from_utf8_lossy(bytes))
    }

    pub(super) fn step_between(&self, source: Block, kind: Kind, target: Block) -> Option<Step> {
        let (memory, part) = (&self.image.dump.memory, self.parts.of(source.id));
        let values = match part {
            Part::VectorBody | Part::DequeBlock => self.parts.live(source),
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
                self.member_step(kind, holder? - source.span.start)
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

    fn member_step(&self, kind: Kind, offset: u64) -> Option<Step> {
        let (vtable, signed) = self.signatures.of(kind)?;
        let (class, offset) = match (&signed.sharing, kind) {
            (Sharing::Plain(object), Kind::Pointee(_)) => (object, offset),
            (Sharing::Plain(_) | Sharing::Custom(_), _) => return Some(Step::default()),
            (Sharing::InPlace(object), _) => {
                (object, offset.checked_sub(object_offset(&self.image))?)
            }
            (Sharing::None, _) if signed.is_vtable => (&signed.info.name, offset),
            (Sharing::None, _) => return None,
        };
        let field = self.image.symbols.class_field(vtable, class, offset)?;
        let text = format!("->{}", field.strip_prefix('.')?);
        Some(Step { shape: text.clone(), text })
    }

    /// A key that is a `std::string`, or a small number that fills its word.
    fn key(&self, at: Addr) -> Option<String> {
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
                        .then(|| first.to_string());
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
