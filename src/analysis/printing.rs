//! The value of `print`: as its language writes it, or else word by word.

use super::leads::{from_pointer, text_in};
use super::paths::{self, Meaning, Resolver};
use super::values;
use crate::base::{Addr, Result, Span};
use crate::heap::Block;
use crate::notation::{Literal, NATIVE, Segment, Step};
use crate::objects::{Fact, Objects, ProcessImage, TypeId};
use crate::snapshot::Snapshot;
use crate::symbols::demangle;

pub const MOST_VALUES: usize = 6;
const MOST_WORDS: u64 = 16;
const LONGEST_TEXT: usize = 200;
const LONGEST_INNER_TEXT: usize = 40;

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
    let outside = meanings
        .iter()
        .filter_map(|it| if let Meaning::Outside(at) = it { Some(*at) } else { None });
    let (blocks, outside) = (resolver.blocks(meanings), outside.collect::<Vec<_>>());
    let count = blocks.len() + outside.len();
    let in_blocks =
        blocks.into_iter().map(|block| match values::print(objects, block, count > 1) {
            Some(literal) => Printed::Literal(literal),
            None => native(image, objects, block),
        });
    let readers = || objects.offering(|it| it.values);
    let others = outside.into_iter().filter_map(|at| {
        readers().next().map(|(_, it)| Printed::Literal(it.print(it.value_at(at))))
    });
    let mut all: Vec<Printed> = in_blocks.chain(others).take(MOST_VALUES).collect();
    Ok(if all.len() == 1 { all.remove(0) } else { Printed::Several(all, count > MOST_VALUES) })
}

fn native(image: &ProcessImage, objects: &Objects, block: Block) -> Printed {
    if let Some(text) = text(image, objects, block, LONGEST_TEXT) {
        return Printed::Literal(text);
    }
    let memory = &image.dump.memory;
    let shown =
        Span::sized(block.span.start, MOST_WORDS * memory.word_size()).intersect(block.span);
    let words = memory.words(shown).map(|(at, word)| {
        let target =
            image.heap.block_at(word).filter(|it| !it.state.is_free() && it.id != block.id);
        let named = target.map(|it| paths::step(image, objects, &[block, it], 0));
        let step = named.filter(|step| {
            step.segments().iter().any(|it| it.is_name() || matches!(it, Segment::Index(_)))
        });
        let meaning =
            match (target, image.symbols.symbol_at(word).filter(|it| it.span.start == word)) {
                (Some(target), _) => {
                    text(image, objects, from_pointer(target, word), LONGEST_INNER_TEXT)
                        .map_or_else(
                            || Word::Block {
                                address: word,
                                type_name: type_name(objects, target),
                                size: target.span.len(),
                            },
                            Word::Text,
                        )
                }
                (None, Some(symbol)) => Word::Symbol(demangle::symbol(symbol.mangled)),
                (None, None) => Word::Number(word),
            };
        (
            step.unwrap_or_else(|| {
                NATIVE.step([Segment::Deref, Segment::Offset(at - shown.start)])
            }),
            meaning,
        )
    });
    Printed::Words {
        type_name: type_name(objects, block),
        words: words.collect(),
        is_cut: shown != block.span,
    }
}

/// Of a string, or of a block that starts with text and has no pointer to another.
fn text(image: &ProcessImage, objects: &Objects, block: Block, limit: usize) -> Option<Literal> {
    let facts = objects.model_of(block.id).map(|model| model.facts(&objects.labels, block));
    let known = facts
        .into_iter()
        .flatten()
        .find_map(|it| if let Fact::Text { preview, .. } = it { Some(preview) } else { None });
    known.or_else(|| {
        let memory = &image.dump.memory;
        let (offset, text) = text_in(memory, block.span)?;
        let before = Span::sized(block.span.start, offset as u64);
        let is_plain = offset <= 2 * memory.word_size() as usize
            && memory.words(before).all(|it| memory.mapping_at(it.1).is_none());
        is_plain.then(|| Literal::quoted(text, limit))
    })
}

fn type_name(objects: &Objects, block: Block) -> Option<String> {
    (objects.labels.type_of(block.id) != TypeId::UNRECOGNIZED)
        .then(|| objects.labels.info(block.id).name.clone())
}
