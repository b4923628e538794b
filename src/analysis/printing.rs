//! The value of `print`: as its language writes it, or else word by word.

use super::leads::{from_pointer, text_in};
use super::paths::{self, Meaning, Resolver};
use super::values;
use crate::base::{Addr, Result, Span};
use crate::heap::Block;
use crate::notation::{Literal, NATIVE, Segment, Step};
use crate::objects::{Declared, Fact, Objects, ProcessImage, Selected};
use crate::snapshot::Snapshot;
use crate::symbols::demangle;

pub const MOST_VALUES: usize = 6;
const MOST_WORDS: u64 = 16;
const LONGEST_TEXT: usize = 160;
const LONGEST_INNER_TEXT: usize = 40;
const MOST_ROUNDING: u64 = 24;

pub enum Printed {
    Literal(Literal),
    /// The first few values, and whether there are more.
    Several(Vec<Printed>, bool),
    /// The first words of a block that no language can print, each with its step.
    Words {
        type_name: Option<String>,
        words: Vec<(Step, Word)>,
        is_cut: bool,
    },
}

pub enum Word {
    Number(u64),
    Text(Literal),
    /// The address of a function or a variable.
    Symbol(String),
    Block {
        address: Addr,
        type_name: Option<String>,
        size: u64,
    },
}

/// `resolver` has found `meanings`.
pub fn print(
    snapshot: &Snapshot,
    resolver: &Resolver<'_>,
    meanings: &[Meaning],
) -> Result<Printed> {
    let (image, objects) = (snapshot.image()?, snapshot.objects()?);
    let first: Vec<_> = resolver.pointers(meanings).take(MOST_VALUES + 1).collect();
    let printed = first.iter().take(MOST_VALUES).filter_map(|&(block, pointer)| {
        let is_brief = first.len() > 1;
        let declared = || {
            let mut models = objects.offering(|it| it.declared);
            models.find_map(|(_, model)| model.print_block(&objects.labels, block?, is_brief))
        };
        let literal = declared().or_else(|| values::print(objects, block, pointer, is_brief));
        literal
            .map(Printed::Literal)
            .or_else(|| Some(native(image, objects, from_pointer(block?, pointer))))
    });
    Ok(Printed::of(printed.collect(), first.len()))
}

/// `None` unless debug information declares the variable that `path` starts at, and all its steps.
pub fn print_declared(objects: &Objects, resolver: &Resolver<'_>, path: &str) -> Option<Printed> {
    resolver.declared(path).map(|(model, values)| of_declared(objects, model, &values))
}

pub fn of_declared(objects: &Objects, model: &dyn Declared, values: &[Selected]) -> Printed {
    let printed = values
        .iter()
        .take(MOST_VALUES)
        .map(|it| model.print(&objects.labels, *it, values.len() > 1));
    Printed::of(printed.map(Printed::Literal).collect(), values.len())
}

impl Printed {
    fn of(mut first: Vec<Printed>, count: usize) -> Printed {
        if first.len() == 1 {
            first.remove(0)
        } else {
            Printed::Several(first, count > MOST_VALUES)
        }
    }
}

fn native(image: &ProcessImage, objects: &Objects, block: Block) -> Printed {
    if let Some(string) = string(image, objects, block, LONGEST_TEXT) {
        return Printed::Literal(string);
    }
    let (memory, start) = (&image.dump.memory, block.span.start);
    let shown = Span::sized(start, MOST_WORDS * memory.word_size()).intersect(block.span);
    let offset = |at: Addr| NATIVE.step([Segment::Deref, Segment::Offset(at - start)]);
    let text = text_in(memory, shown)
        .map(|(at, text)| (Span::sized(start + at as u64, text.len() as u64), text));
    let mut words = Vec::new();
    for (at, word) in memory.words(shown) {
        match text.filter(|(span, _)| span.overlaps(Span::sized(at, memory.word_size()))) {
            Some((span, _)) if span.start < at => {}
            Some((span, text)) => words
                .push((offset(span.start), Word::Text(Literal::quoted(text, LONGEST_INNER_TEXT)))),
            None => {
                let target = used_block(image, word).filter(|it| it.id != block.id);
                let step = target.map(|it| paths::step(image, objects, &[block, it], 0));
                let is_named = |step: &Step| {
                    step.segments().iter().any(|it| it.is_name() || matches!(it, Segment::Index(_)))
                };
                words.push((
                    step.filter(is_named).unwrap_or_else(|| offset(at)),
                    meaning_of(image, objects, word),
                ));
            }
        }
    }
    Printed::Words { type_name: type_name(objects, block), words, is_cut: shown != block.span }
}

fn meaning_of(image: &ProcessImage, objects: &Objects, word: u64) -> Word {
    let Some(target) = used_block(image, word) else {
        let symbol = image.symbols.symbol_at(word).filter(|it| it.span.start == word);
        return symbol.map_or(Word::Number(word), |it| Word::Symbol(demangle::symbol(it.mangled)));
    };
    match string(image, objects, from_pointer(target, word), LONGEST_INNER_TEXT) {
        Some(text) => Word::Text(text),
        None => Word::Block {
            address: word,
            type_name: type_name(objects, target),
            size: target.span.len(),
        },
    }
}

fn used_block(image: &ProcessImage, pointer: Addr) -> Option<Block> {
    image.heap.used_block_at(pointer)
}

/// The text of a string, or of a block that has nothing else but what rounding its size adds.
fn string(image: &ProcessImage, objects: &Objects, block: Block, limit: usize) -> Option<Literal> {
    let facts = objects.model_of(block.id).map(|model| model.facts(&objects.labels, block));
    let known = facts
        .into_iter()
        .flatten()
        .find_map(|it| if let Fact::Text { preview, .. } = it { Some(preview) } else { None });
    known.or_else(|| {
        let (_, text) =
            text_in(&image.dump.memory, block.span).filter(|(offset, _)| *offset == 0)?;
        let rest = block.span.len() - text.len() as u64;
        (text.len() > limit || rest <= MOST_ROUNDING).then(|| Literal::quoted(text, limit))
    })
}

fn type_name(objects: &Objects, block: Block) -> Option<String> {
    objects.labels.name(objects.labels.type_of(block.id)).map(Into::into)
}
