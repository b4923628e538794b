//! The last resort for a leak that points at nothing: what once pointed at it.
//!
//! The code that lost the newest block has often left its address in a freed object, or on the dead
//! part of a stack among return addresses. The address may be an earlier block's, so this is a guess.

use std::collections::BTreeSet;

use super::gather::library_at;
use crate::base::{Addr, Result, Span, parallel};
use crate::heap::Block;
use crate::objects::{Objects, ProcessImage, TypeId};

/// Only the start of a freed block is read, and only the top of a dead stack.
const SEARCHED_IN_A_BLOCK: u64 = 256;
const SEARCHED_ON_A_STACK: u64 = 32 << 10;
/// So many words to either side are a frame's.
const NEARBY_WORDS: u64 = 24;
/// An object may follow a header of so many words.
const HEADER_WORDS: u64 = 4;
/// More different answers than this are chance.
const MOST_GUESSES: usize = 2;

/// The types of the freed objects that point at a block which `is_lost`, or else the libraries that
/// such a pointer lies beside, or else the runtime's only extensions. Records, such as a script's
/// own instances, pass through too many libraries for one to be named.
pub(super) fn last_holders(
    image: &ProcessImage,
    objects: &Objects,
    is_a_record: bool,
    is_lost: &(dyn Fn(Block) -> bool + Sync),
) -> Result<Vec<String>> {
    let (memory, word) = (&image.dump.memory, image.dump.memory.word_size());
    let points_at_one = |pointer: Addr| {
        image
            .heap
            .block_at(pointer)
            .is_some_and(|it| pointer - it.span.start <= HEADER_WORDS * word && is_lost(it))
    };
    let in_shards = parallel::try_map(image.heap.shards(), |shard| {
        let starts = shard.blocks().filter(|block| block.state.is_free());
        let starts =
            starts.map(|it| Span::sized(it.span.start, it.span.len().min(SEARCHED_IN_A_BLOCK)));
        let holders =
            starts.filter(|span| memory.view(*span).words().any(|it| points_at_one(it.1)));
        image.context().check().map(|()| holders.collect::<Vec<_>>())
    })?;
    let freed = in_shards.concat();
    let types = freed.iter().filter_map(|span| class_in(image, objects, *span));
    let libraries = |spans: &[Span]| -> BTreeSet<String> {
        let modules =
            memory.words_in(spans).filter_map(|it| image.dump.module_at(library_at(image, it.1)?));
        modules.filter(|module| !module.is_executable).map(|module| module.name().into()).collect()
    };
    let on_stacks = || {
        let dead = image.ranges.stacks.iter().map(|stack| {
            Span::new(stack.live.start.saturating_sub(SEARCHED_ON_A_STACK), stack.live.start)
                .intersect(stack.span)
        });
        let slots = dead.flat_map(|span| memory.words(span)).filter(|it| points_at_one(it.1));
        let around = slots.map(|(at, _)| {
            Span::sized(at.saturating_sub(NEARBY_WORDS * word), 2 * NEARBY_WORDS * word)
        });
        libraries(&around.collect::<Vec<_>>())
    };
    let extensions = objects.offering(|it| it.setup).flat_map(|(_, it)| it.extensions());
    // Pointers into libraries lie everywhere, so those count only if they all agree.
    let pointed_at =
        [libraries(&freed), on_stacks()].map(|names| (names, usize::from(!is_a_record)));
    let answers = [(types.collect(), MOST_GUESSES)]
        .into_iter()
        .chain(pointed_at)
        .chain([(extensions.collect(), MOST_GUESSES)]);
    let mut few = answers.filter(|(names, most)| (1..=*most).contains(&names.len()));
    Ok(few.next().into_iter().flat_map(|(names, _)| names).collect())
}

/// The class that a freed block still names, unless it is a container of the runtime's own.
fn class_in(image: &ProcessImage, objects: &Objects, block: Span) -> Option<String> {
    let starts = (0..=HEADER_WORDS)
        .step_by(2)
        .map(|words| block.start.wrapping_add(words * image.dump.memory.word_size()));
    let mut kinds = starts.flat_map(|at| {
        objects.offering(|it| it.values).map(move |(_, it)| it.value_at(at).type_id)
    });
    let name =
        &objects.labels.types()[kinds.find(|kind| *kind != TypeId::UNRECOGNIZED)?.index()].name;
    name.contains('.').then(|| name.as_str().into())
}
