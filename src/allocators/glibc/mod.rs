//! glibc's malloc, from 2.12 on, recognised by its structures alone. See `docs/glibc.md`.

mod abort;
mod activity;
mod arena;
mod bins;
mod blocks;
mod chunk;
mod damage;
mod heaps;
mod in_flight;
mod lists;
mod main_heap;
mod marking;
mod mmapped;
mod params;
mod report;
mod segment;
mod survey;
mod tcache;
mod unclaimed;
mod walk;
mod window;

use blocks::Blocks;
use chunk::Chunks;
use damage::Damage;
use lists::{LinkEncoding, List, Owner};
pub use mmapped::decode as decode_mmapped;
use survey::Survey;
use tcache::{Key, Tcache};
use walk::Walked;

use super::{Allocator, Instance, State};
use crate::base::{Addr, Result, Span, parallel};
use crate::dump::Dump;

/// By default fastbins serve chunks of up to so many words.
const FAST_WORDS: u64 = 16;

pub fn decode_arenas(dump: &Dump, _earlier: &[Instance]) -> Result<Vec<Instance>> {
    survey::run(dump)?.iter().map(|survey| decode(dump, survey)).collect()
}

/// Whether any mapping starts with chunks, as a heap does even if its arena cannot be found.
pub fn has_chunks(dump: &Dump) -> bool {
    let mut alignments = [16, 2 * dump.memory.word_size()].into_iter();
    alignments
        .any(|alignment| main_heap::salvage(dump, Chunks::new(dump, alignment), &[]).is_some())
}

fn decode(dump: &Dump, survey: &Survey) -> Result<Instance> {
    let chunks = survey.chunks;
    let mut lists = fastbins(survey);
    let guess = LinkEncoding::by_vote(chunks, lists.iter());
    let (followed, walked) =
        parallel::join(|| follow(guess, &mut lists), || walk_all(dump, survey));
    followed?;
    let Chunked { mut blocks, tcaches, walked, mut damage } = walked?;

    let fastbin_count = lists.len();
    lists.extend(tcaches.iter().flat_map(|tcache| tcache.lists.iter().cloned()));
    let links = LinkEncoding::by_vote(chunks, lists.iter());
    let settled = if links.are_mangled == guess.are_mangled { fastbin_count } else { 0 };
    follow(links, &mut lists[settled..])?;
    let key = Key::by_vote(chunks, &lists, &survey.libc_data(dump));
    let marked = marking::mark(chunks, &mut blocks, &lists, key);
    damage.extend(marked.damage);
    let lost = lost_fastbins(survey);
    let cut: Vec<&List> = marked.cut.iter().map(|index| &lists[*index]).chain(&lost).collect();
    marking::doubt(links, &mut blocks, &cut, key);

    let mut instance = Instance::new(Allocator::Glibc);
    report::memory(&mut instance, survey, &walked);
    report::facts(&mut instance, survey, &tcaches, (!lists.is_empty()).then_some(links));
    report::corruption(&mut instance, dump, survey, &blocks, damage);
    instance.bookkeeping = tcaches.iter().map(|tcache| tcache.address).collect();
    instance.runs = blocks.runs;
    marked.mmapped.iter().for_each(|chunk| chunk.add_to(&mut instance, State::Cached));
    Ok(instance)
}

/// All that can be known without following a singly linked list.
struct Chunked {
    blocks: Blocks,
    tcaches: Vec<Tcache>,
    /// For each segment, less its runs and its damage.
    walked: Vec<Walked>,
    damage: Vec<Damage>,
}

fn walk_all(dump: &Dump, survey: &Survey) -> Result<Chunked> {
    let (chunks, segments) = (survey.chunks, &survey.segments);
    let bytes = segments.iter().map(|segment| segment.span.len()).sum();
    let progress = dump.context.progress("walking glibc's heap", bytes);
    let walk = |segment| walk::walk(segment, &progress);
    let mut walked: Vec<Walked> = parallel::try_map(segments, walk)?;
    let blocks = Blocks::new(walked.iter_mut().flat_map(|part| part.runs.drain(..)).collect());

    let firsts: Vec<Addr> = segments.iter().map(|part| chunks.block(part.first)).collect();
    let ends: Vec<Addr> = segments.iter().map(|segment| segment.span.end).collect();
    let arenas: Vec<Span> = survey.arenas.iter().map(|arena| arena.span).collect();
    let tcaches = tcache::find(dump, chunks, &blocks, &firsts);
    let mut damage: Vec<_> = walked.iter_mut().flat_map(|part| part.damage.drain(..)).collect();
    damage.extend(bins::check(chunks, &blocks, &arenas, &ends));
    Ok(Chunked { blocks, tcaches, walked, damage })
}

fn follow(links: LinkEncoding, lists: &mut [List]) -> Result<()> {
    parallel::try_map(lists.chunks_mut(lists::LANES), |lists| links.follow(lists)).map(drop)
}

fn fastbins(survey: &Survey) -> Vec<List> {
    let chunks = survey.chunks;
    let bytes: u64 = survey.segments.iter().map(|segment| segment.span.len()).sum();
    let mut lists = Vec::new();
    for arena in &survey.arenas {
        let owner = Owner::Fastbin { arena: arena.address() };
        for (size, head) in arena.fastbins(chunks.memory) {
            let capacity = arena.system_mem.min(bytes) / size + 1;
            lists.push(List::new(owner, size..=size, chunks.block(head), capacity));
        }
    }
    lists
}

/// Stand-ins for the fastbins of the arenas that the core lacks.
fn lost_fastbins(survey: &Survey) -> Vec<List> {
    let chunks = survey.chunks;
    if survey.arenas.first().is_some_and(|arena| arena.layout.fastbins == 0) {
        return Vec::new();
    }
    let is_lost =
        |arena: &Addr| survey.arenas.binary_search_by_key(arena, |known| known.address()).is_err();
    let sizes = (chunks.smallest()..=FAST_WORDS * chunks.word).step_by(chunks.alignment as usize);
    let lists = |arena| {
        sizes.clone().map(move |size| List::new(Owner::Fastbin { arena }, size..=size, 0, 0))
    };
    survey.segments.iter().map(|segment| segment.arena).filter(is_lost).flat_map(lists).collect()
}
