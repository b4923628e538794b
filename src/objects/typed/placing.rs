//! Decides what a block is, from a pointer into it: one value, an array, or a value around that one.

use super::claims::Role;
use super::inference::Inference;
use crate::base::Span;
use crate::declared::{Declarations, Fit, Link, Strength, Typed, fit};
use crate::heap::Block;
use crate::objects::Evidence;
use crate::symbols::dwarf::{Form, Scalar};

/// A wrapper of malloc, or `new[]`, puts at most so many words before the value. Counts take more.
const HEADER_WORDS: u64 = 2;
const COUNTS_WORDS: u64 = 8;
const USUAL_ALIGNMENT: u64 = 16;
const LONGEST_TEXT_HEADER: u64 = 32;
/// So many elements with pointers as declared make an array, whatever follows them.
const CONVINCING_ELEMENTS: usize = 8;

pub struct Placed {
    pub role: Role,
    /// What is to be scanned: values side by side, and the elements of a flexible last member.
    pub values: [Option<(Typed, u64)>; 2],
    pub length: Option<u64>,
    pub evidence: Evidence,
}

impl Placed {
    pub fn one(program: &Declarations, value: Typed, block: Block) -> Placed {
        let role = Role::One { ty: value.ty, offset: value.address - block.span.start };
        let tail = program
            .flexible_tail(value)
            .map(|first| (first, possible_elements(program, first, block)));
        Placed {
            role,
            values: [Some((value, 1)), tail],
            length: None,
            evidence: Evidence::Declared,
        }
    }

    pub fn inferred(placed: Placed) -> Placed {
        Placed { evidence: Evidence::Shape, ..placed }
    }

    fn many(link: Link, block: Block, count: u64, length: Option<u64>) -> Placed {
        let (ty, offset) = (link.target.ty, link.target.address - block.span.start);
        let role = Role::Many { ty, offset, is_text: link.is_text };
        Placed {
            role,
            values: [Some((link.target, count)), None],
            length,
            evidence: Evidence::Declared,
        }
    }
}

fn fit_of(program: &Declarations, first: Typed, count: u64, block: Block) -> Fit {
    let bytes = program
        .size(first.ty)
        .saturating_mul(count)
        .saturating_add(first.address - block.span.start);
    let padding =
        Some(program.layout(first.ty).alignment).filter(|it| *it > USUAL_ALIGNMENT).unwrap_or(0);
    match fit(bytes, block, program.word_size()) {
        Fit::TooLarge if block.span.len() - bytes < 2 * padding => Fit::Loose,
        other => other,
    }
}

fn room(program: &Declarations, first: Typed, block: Block) -> u64 {
    block.span.end.saturating_sub(first.address) / program.size(first.ty).max(1)
}

fn elements(program: &Declarations, first: Typed, block: Block) -> impl Iterator<Item = Typed> {
    let size = program.size(first.ty);
    (0..room(program, first, block)).map(move |at| first.part(at * size, first.ty))
}

/// How many values from `first` on do not contradict their type.
fn possible_elements(program: &Declarations, first: Typed, block: Block) -> u64 {
    match program.layout(first.ty).has_pointers() {
        true => {
            elements(program, first, block).take_while(|it| program.is_possible(*it)).count() as u64
        }
        false => room(program, first, block),
    }
}

/// The cases that leave no doubt.
#[inline]
pub fn plainly(inference: &mut Inference<'_>, link: Link, block: Block) -> Option<Placed> {
    let program = inference.program;
    let (value, before) = (link.target, link.target.address - block.span.start);
    let longest_header = if link.strength == Strength::Counted {
        (COUNTS_WORDS * program.word_size()).max(program.layout(value.ty).alignment)
    } else {
        0
    };
    if before > longest_header {
        return None;
    }
    let fit = fit_of(program, value, link.count.unwrap_or(1), block);
    if let Some(count) = link.count {
        return (fit >= Fit::Loose)
            .then(|| Placed::many(link, block, count, link.count.filter(|_| !link.is_text)));
    }
    let is_one = match link.strength {
        _ if fit == Fit::TooSmall => false,
        _ if program.flexible_tail(value).is_some() => true,
        Strength::Plain if fit < Fit::Loose || room(program, value, block) > 1 => false,
        Strength::Plain => {
            fit == Fit::Tight && !is_only_links(program, value)
                || inference.candidates_around(value, block).is_empty()
        }
        _ => fit >= Fit::Loose,
    };
    (is_one && program.is_possible(value)).then(|| Placed::one(program, value, block))
}

/// Such as `struct list_head`, which is always a part of something.
fn is_only_links(program: &Declarations, value: Typed) -> bool {
    let (layout, slots) = (program.layout(value.ty), program.slots(value.ty));
    layout.size == layout.slots * program.word_size()
        && slots.len() <= 2
        && slots.iter().all(|it| it.is_pointer)
        && slots.first().is_some_and(|it| program.declared_target(it.ty) == value.ty)
}

/// The others, once no plain pointer to the block is left to be found. `record` has the pointer.
pub fn with_care(
    inference: &mut Inference<'_>,
    link: Link,
    record: Typed,
    block: Block,
) -> Option<Placed> {
    let (program, value) = (inference.program, link.target);
    let (fit, before) = (fit_of(program, value, 1, block), value.address - block.span.start);
    if link.count.is_some() || fit == Fit::TooSmall || !program.is_possible(value) {
        return None;
    }
    let is_at_the_start = before <= HEADER_WORDS * program.word_size();
    let counted = is_at_the_start.then(|| counted(program, value, record, block)).flatten();
    if let Some(count) = counted {
        return Some(Placed::many(
            link,
            block,
            count.min(possible_elements(program, value, block)),
            None,
        ));
    }
    let count = if is_at_the_start { possible_elements(program, value, block) } else { 0 };
    let as_an_array = || {
        let all =
            elements(program, value, block).take(count.min(CONVINCING_ELEMENTS as u64) as usize);
        let is_possible = count > 1
            && fit_of(program, value, count, block) == Fit::Tight
            && !is_only_links(program, value);
        all.filter(|_| is_possible).skip(1).any(|it| program.agreement(it).support > 1).then(|| {
            elements(program, value, block)
                .take(count as usize)
                .map(|it| program.agreement(it).support)
                .fold(0, u32::saturating_add)
        })
    };
    match inference.around(value, block) {
        Ok(Some((whole, support))) if as_an_array().is_none_or(|other| other <= support) => {
            return Some(Placed::inferred(Placed::one(program, whole, block)));
        }
        Ok(_) if is_at_the_start => {}
        _ => return None,
    }
    let rest = || elements(program, value, block).take(count as usize).skip(1);
    let supported = |enough: usize| {
        rest().filter(|it| program.agreement(*it).support > 1).take(enough).count() == enough
    };
    if program.flexible_tail(value).is_some() || fit >= Fit::Loose && !supported(1) {
        return Some(Placed::one(program, value, block));
    }
    let is_blank =
        |it: Typed| program.dump.memory.view(program.span(it)).bytes.iter().all(|byte| *byte == 0);
    let is_array =
        match (fit_of(program, value, count, block), program.layout(value.ty).has_pointers()) {
            _ if count < 2 || is_only_links(program, value) && !heads_itself(program, rest()) => {
                false
            }
            (Fit::Tight, false) => true,
            (Fit::Tight | Fit::Loose, true) => supported(1) || rest().all(is_blank),
            (_, has_pointers) => has_pointers && supported(CONVINCING_ELEMENTS),
        };
    is_array.then(|| Placed::many(link, block, count, None))
}

/// Whether these are the heads of lists: each is empty, or its first link points back at it.
fn heads_itself(program: &Declarations, heads: impl Iterator<Item = Typed>) -> bool {
    let back =
        |head: Typed| program.word(program.word(head.address)?.checked_add(program.word_size())?);
    heads
        .take(CONVINCING_ELEMENTS)
        .all(|it| program.word(it.address) == Some(0) || back(it) == Some(it.address))
}

/// The number of values that the block was allocated for, if the pointer's record or `new[]` gives it.
fn counted(program: &Declarations, first: Typed, record: Typed, block: Block) -> Option<u64> {
    let members = program.layout(record.ty).members().filter(|it| it.bits.is_none());
    let numbers = members.filter(|it| {
        matches!(program.layout(it.kind).form, Form::Scalar(Scalar::Signed | Scalar::Unsigned))
    });
    let numbers = numbers.filter_map(|it| {
        program.number(record.address.wrapping_add(it.offset), program.size(it.kind))
    });
    let cookie = Some(first.address)
        .filter(|at| *at > block.span.start)
        .and_then(|at| program.word(at - program.word_size()));
    // A small number may be anything, and fit by chance.
    let is_borne_out = |count: u64| {
        count > 4 || program.agreement(first.part(program.size(first.ty), first.ty)).support > 1
    };
    let fitting = numbers
        .chain(cookie)
        .filter(|count| *count > 1 && fit_of(program, first, *count, block) >= Fit::Loose);
    fitting.filter(|count| is_borne_out(*count) || Some(*count) == cookie).max()
}

/// Characters or numbers. Text may follow a header, if that has no pointer.
pub fn scalars(program: &Declarations, link: Link, block: Block) -> Option<Placed> {
    let header = Span::new(block.span.start, link.target.address);
    let is_text = || {
        header.len() <= LONGEST_TEXT_HEADER
            && program.is_byte(link.target.ty)
            && program.is_text(header.end)
    };
    let has_pointer = || {
        program
            .dump
            .memory
            .words(header)
            .any(|(_, word)| program.dump.memory.mapping_at(word).is_some())
    };
    let is_whole =
        link.count.is_none_or(|count| fit_of(program, link.target, count, block) >= Fit::Loose);
    let is_size = || {
        header.len() == program.word_size()
            && program
                .word(header.start)
                .is_some_and(|it| fit(it, block, 8) != Fit::TooSmall && it > 0)
    };
    // The length of the header is no part of the type.
    let start = Link { target: Typed { address: block.span.start, ..link.target }, ..link };
    (is_whole && (header.is_empty() || is_size() || is_text() && !has_pointer()))
        .then(|| Placed::many(start, block, 0, None))
}
