//! Checks the doubly linked bins. The walk has already told which chunks are in them.

use super::blocks::{Block, Blocks};
use super::chunk::Chunks;
use super::damage::{self, Damage};
use crate::allocators::{Run, State};
use crate::base::{Addr, Span, parallel};
use crate::dump::Fault;

/// A link's place in a chunk and that of the link which must point back, in words.
struct BinLink {
    name: &'static str,
    field: u64,
    opposite: u64,
}

/// The last two are in large chunks only, and may be null.
const LINKS: [BinLink; 4] = [
    BinLink { name: "forward", field: 2, opposite: 3 },
    BinLink { name: "backward", field: 3, opposite: 2 },
    BinLink { name: "next-size", field: 4, opposite: 5 },
    BinLink { name: "previous-size", field: 5, opposite: 4 },
];
const SMALL_BINS: u64 = 64;
const BATCH: usize = 32;

struct Mismatch {
    block: Block,
    link: &'static BinLink,
    target: Addr,
}

/// To be called before fastbin chunks count as free. `arenas` is sorted, and so is `tops`, the
/// addresses at which top chunks end.
pub fn check(chunks: Chunks, blocks: &Blocks, arenas: &[Span], tops: &[Addr]) -> Vec<Damage> {
    let of_run = |run: &Run| mismatches_in(chunks, run, tops);
    let mismatches: Vec<Mismatch> = parallel::flat_map(&blocks.runs, of_run);
    let target_of = |found: &Mismatch| blocks.holding(chunks.block(found.target));
    // Both ends of a broken link disagree. The end to blame is the one that points nowhere.
    let points_nowhere = |found: &&Mismatch| {
        Span::search(arenas, found.target, |span| *span).is_none()
            && target_of(found).is_none_or(|block| match block.state {
                State::Unknown => false,
                state => state != State::Free || block.span.start != chunks.block(found.target),
            })
    };
    let mut blamed: Vec<&Mismatch> = mismatches.iter().filter(points_nowhere).collect();
    if blamed.is_empty() {
        let is_explained =
            |found: &&Mismatch| target_of(found).is_some_and(|b| b.state == State::Unknown);
        blamed.extend(mismatches.iter().find(|found| !is_explained(found)));
    }
    let report = |Mismatch { block, link, target }: &Mismatch| {
        let detail = format!("its {} link reads {target:#x}, where nothing links back", link.name);
        let damage = Damage::new(damage::BIN_WRITE, block.span.start, detail, Some(block.arena));
        damage.near(block.span).near(Span::sized(chunks.block(*target), 0))
    };
    blamed.into_iter().map(report).collect()
}

fn mismatches_in(chunks: Chunks, run: &Run, tops: &[Addr]) -> Vec<Mismatch> {
    let Some(view) = chunks.memory.around(run.span().start) else { return Vec::new() };
    let free = run.states.iter().enumerate().filter(|(_, state)| **state == State::Free);
    let free: Vec<Block> = free.map(|(index, _)| Block::of(run, index)).collect();
    let mut found = Vec::new();
    for batch in free.chunks(BATCH) {
        // Loading a batch's links and their targets in short loops makes the cache misses overlap.
        let mut links = [[0; 2]; BATCH];
        for (links, block) in links.iter_mut().zip(batch) {
            *links = [0, chunks.word]
                .map(|at| view.word(block.span.start.wrapping_add(at)).unwrap_or(0));
        }
        let loaded = links.as_flattened().iter().filter_map(|link| view.u8(chunks.block(*link)));
        std::hint::black_box(loaded.fold(0, |all, byte| all ^ byte));
        let binned = batch.iter().filter(|block| tops.binary_search(&block.span.end).is_err());
        found.extend(binned.filter_map(|block| mismatch(chunks, *block)));
    }
    found
}

fn mismatch(chunks: Chunks, block: Block) -> Option<Mismatch> {
    let (memory, chunk) = (chunks.memory, chunks.chunk_of(block.span.start));
    let is_large = block.span.len() >= SMALL_BINS * chunks.alignment;
    let has_sizes = is_large && memory.word_at(chunk, LINKS[2].field) != Some(0);
    LINKS[..if has_sizes { 4 } else { 2 }].iter().find_map(|link| {
        let target = memory.word_at(chunk, link.field)?;
        let is_sound = match memory.word_at(target, link.opposite) {
            Some(back) => back == chunk,
            None => {
                memory.fault(target.saturating_add(link.opposite * chunks.word))
                    == Some(Fault::Truncated)
            }
        };
        (!is_sound).then_some(Mismatch { block, link, target })
    })
}
