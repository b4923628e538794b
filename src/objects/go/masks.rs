//! Which words of an object are pointers, by the masks that the collector itself goes by.

use super::program::Program;
use crate::base::{Addr, Span, align_down};
use crate::dump::View;
use crate::runtimes::go::{ARENA, Masks, PAGE};

/// A larger object with pointers starts with its type, unless it has a span to itself.
const LARGEST_WITHOUT_HEADER: u64 = 512;
const HEADER: u64 = 8;
const MASK_OF_A_PAGE: u64 = PAGE / 64;
/// The Green Tea collector has its marks after that, in spans of objects of at least 16 bytes.
const INLINE_MARKS: u64 = 128;
const SMALLEST_WITH_MARKS: u64 = 16;

/// Offsets in a type's descriptor.
pub mod descriptor {
    pub const SIZE: u64 = 0;
    pub const POINTER_BYTES: u64 = 8;
    pub const FLAGS: u64 = 20;
    pub const KIND: u64 = 23;
    pub const MASK: u64 = 32;
    pub const NAME: u64 = 40;
    /// What follows depends on the kind.
    pub const REST: u64 = 48;
}
/// From 1.24, the mask is made when it is first needed. Before, the flag is on a type without a name.
const MASK_IS_INDIRECT: u64 = 1 << 4;
const MASK_IS_A_PROGRAM: u64 = 1 << 6;

pub struct PointerMasks {
    has_inline_marks: bool,
}

impl PointerMasks {
    pub fn new(program: &Program) -> PointerMasks {
        let spans = program.go.spans.iter().filter(|it| !it.is_manual && it.has_pointers);
        let mut small = spans
            .filter(|it| (SMALLEST_WITH_MARKS..=LARGEST_WITHOUT_HEADER).contains(&it.slot_size));
        PointerMasks {
            has_inline_marks: small
                .all(|it| it.slots * it.slot_size <= PAGE - MASK_OF_A_PAGE - INLINE_MARKS),
        }
    }

    /// Calls `found` with the address and the value of each pointer in an object that has some. Where
    /// its mask cannot be read, every word counts.
    #[inline]
    pub fn each(&self, program: &Program, object: Span, mut found: impl FnMut(Addr, Addr)) {
        let view = program.memory().view(object);
        let mut not_null = |holder, word| {
            if word != 0 {
                found(holder, word)
            }
        };
        let by_mask = match program.go.layout.masks {
            Masks::InSpans if object.len() <= LARGEST_WITHOUT_HEADER => {
                self.by_span(program, view, &mut not_null)
            }
            Masks::InSpans => by_type(program, object, &mut not_null),
            masks => by_arena(program, view, masks, &mut not_null),
        };
        if by_mask.is_none() {
            view.words().for_each(|(holder, word)| not_null(holder, word));
        }
    }

    #[inline]
    fn by_span(
        &self,
        program: &Program,
        view: View<'_>,
        found: &mut impl FnMut(Addr, Addr),
    ) -> Option<()> {
        let (page, has_marks) = (
            align_down(view.start, PAGE),
            self.has_inline_marks && view.span().len() >= SMALLEST_WITH_MARKS,
        );
        let start =
            page.checked_add(PAGE - MASK_OF_A_PAGE - if has_marks { INLINE_MARKS } else { 0 })?;
        let mask = program.memory().bytes(start, MASK_OF_A_PAGE)?;
        view.words()
            .filter(|(at, _)| has_bit(mask, (at - page) / 8))
            .for_each(|(at, word)| found(at, word));
        Some(())
    }
}

#[inline(always)]
pub fn has_bit(mask: &[u8], index: u64) -> bool {
    mask.get(index as usize / 8).is_some_and(|bits| bits >> (index % 8) & 1 == 1)
}

/// For an object with pointers: what follows its header, and its type if the runtime keeps that.
#[inline(always)]
pub fn contents(program: &Program, object: Span) -> (Span, Option<Addr>) {
    if object.len() <= LARGEST_WITHOUT_HEADER || program.go.layout.masks != Masks::InSpans {
        return (object, None);
    }
    match program.go.span_at(object.start).filter(|span| span.is_large) {
        Some(span) => (object, span.large_type(program.memory())),
        None => (Span::new(object.start + HEADER, object.end), program.memory().word(object.start)),
    }
}

fn by_type(program: &Program, object: Span, found: &mut impl FnMut(Addr, Addr)) -> Option<()> {
    let (values, own) = contents(program, object);
    let field = |offset, len| program.number(own?, offset, len);
    let size = field(descriptor::SIZE, 8).filter(|size| *size >= 8 && size.is_multiple_of(8))?;
    let words = field(descriptor::POINTER_BYTES, 8)?.min(size) / 8;
    let mut mask = field(descriptor::MASK, 8)
        .filter(|_| field(descriptor::KIND, 1).is_some_and(|it| it & MASK_IS_A_PROGRAM == 0))?;
    if field(descriptor::FLAGS, 1)? & MASK_IS_INDIRECT != 0 && field(descriptor::NAME, 4)? != 0 {
        mask = program.word(mask, 0)?;
    }
    let (mask, mut index) = (program.bytes(mask, words.div_ceil(8))?, 0);
    program.memory().view(values).words().for_each(|(holder, word)| {
        if index < words && has_bit(mask, index) {
            found(holder, word);
        }
        index = if (index + 1) * 8 == size { 0 } else { index + 1 };
    });
    Some(())
}

fn by_arena(
    program: &Program,
    view: View<'_>,
    masks: Masks,
    found: &mut impl FnMut(Addr, Addr),
) -> Option<()> {
    const WORDS: u64 = ARENA / 8;
    let (memory, mut mask) = (program.memory(), &[][..]);
    // After the mask with one bit comes a bit for each 64 words, set if their object has no pointer later.
    let len = if masks == Masks::TwoBitsInArenas { WORDS / 4 } else { WORDS / 8 + WORDS / 512 };
    for (holder, word) in view.words() {
        let index = holder % ARENA / 8;
        if index == 0 || mask.is_empty() {
            mask = memory.bytes(program.go.arena(memory, holder)?, len)?;
        }
        let (is_pointer, is_last) = match masks {
            Masks::TwoBitsInArenas => {
                let bit = index / 4 * 8 + index % 4;
                let has_more = has_bit(mask, bit + 4);
                (has_more && has_bit(mask, bit), !has_more)
            }
            _ => (has_bit(mask, index), index % 64 == 63 && has_bit(mask, WORDS + index / 64)),
        };
        if is_pointer {
            found(holder, word);
        }
        if is_last {
            break;
        }
    }
    Some(())
}
