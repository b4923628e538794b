//! The text in a block.

use crate::base::{Addr, Span};
use crate::dump::Memory;
use crate::heap::Block;
use crate::notation::Literal;
use crate::objects::{Fact, Objects, ProcessImage};

/// Only the start of a block is read.
const SEARCHED: u64 = 192;
/// Text may follow a header of this size.
pub(super) const LONGEST_HEADER: usize = 17;
/// A shorter run of characters may be chance, unless it comes first and ends as C's strings do.
const SHORTEST_ANYWHERE: usize = 12;
const SHORTEST: usize = 3;
const LONGEST_VALUE: usize = 120;
const MOST_ESCAPES: usize = 8;
pub(super) const LONGEST_SAMPLE: usize = 60;

pub(super) fn is_printable(byte: u8) -> bool {
    byte.is_ascii_graphic() || b" \t\r\n".contains(&byte)
}

/// The first run of UTF-8 near the start of `span`, with its offset.
pub fn text_in(memory: &Memory, span: Span) -> Option<(usize, &[u8])> {
    let view = memory.view(Span::sized(span.start, span.len().min(SEARCHED)));
    let (bytes, word) = (view.bytes, view.word_size as usize);
    // The bytes of an address are often printable.
    let is_in_pointer = |at: usize| {
        let value = view.word(view.start + (at - at % word) as u64);
        value.is_some_and(|it| it > u64::from(u16::MAX) && memory.mapping_at(it).is_some())
            && (word == 8 || !bytes[at - at % word..].iter().take(word).all(|it| is_printable(*it)))
    };
    let mut at = 0;
    while at < bytes.len() {
        let most =
            bytes[at..].iter().take_while(|byte| is_printable(**byte) || !byte.is_ascii()).count();
        let run = bytes[at..at + most].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let len = run.len();
        let is_string = at < LONGEST_HEADER && bytes.get(at + len) == Some(&0);
        let letters = || run.chars().filter(|it| it.is_alphanumeric()).count();
        // Small numbers have one or two printable bytes, and then zeros.
        let shortest = if at == 0 { SHORTEST } else { SHORTEST + 1 };
        if len >= SHORTEST_ANYWHERE || (is_string && letters() >= shortest && !is_in_pointer(at)) {
            return Some((at, run.as_bytes()));
        }
        at += len + 1;
    }
    None
}

/// A block without the header that a pointer to it skips, such as a string's length.
pub fn from_pointer(block: Block, pointer: Addr) -> Block {
    let is_past_a_header = pointer.wrapping_sub(block.span.start) < LONGEST_HEADER as u64
        && block.span.contains(pointer);
    Block {
        span: Span::new(if is_past_a_header { pointer } else { block.span.start }, block.span.end),
        ..block
    }
}

/// The text that a block holds, as its language writes it.
pub fn sample_of(image: &ProcessImage, objects: &Objects, block: Block) -> Option<Literal> {
    if objects.is_native(block.id) {
        let (_, text) = text_in(&image.dump.memory, block.span)?;
        return Some(Literal::quoted(text, LONGEST_SAMPLE));
    }
    objects.model_of(block.id)?.facts(&objects.labels, block).into_iter().find_map(
        |fact| match fact {
            // Escapes show that it is no text.
            Fact::Text { preview, .. } if preview.0.matches("\\x").count() <= MOST_ESCAPES => {
                Some(preview)
            }
            _ => None,
        },
    )
}

pub(super) fn shortened(Literal(value): &Literal) -> Literal {
    let kept = &value[..value.floor_char_boundary(LONGEST_VALUE)];
    Literal([kept, if kept.len() < value.len() { "..." } else { "" }].concat())
}

/// Equal for texts that start alike but for their digits. It is never 0.
pub(super) fn mark(text: &[u8]) -> u32 {
    let start = text.iter().filter(|byte| byte.is_ascii_alphabetic()).take(3);
    start.fold(1, |mark, byte| mark << 8 | u32::from(*byte))
}
