//! Checks the doubly linked bins. The walk has already told which chunks are in them.

use super::blocks::{Block, Blocks};
use super::chunk::Chunks;
use super::damage::{self, Damage};
use crate::allocators::State;
use crate::base::{Addr, Span};
use crate::dump::Fault;

/// A link's place in a chunk and that of the link which must point back, in words.
struct Link {
    name: &'static str,
    field: u64,
    opposite: u64,
}

/// The last two are in large chunks only, and may be null.
const LINKS: [Link; 4] = [
    Link { name: "forward", field: 2, opposite: 3 },
    Link { name: "backward", field: 3, opposite: 2 },
    Link { name: "next-size", field: 4, opposite: 5 },
    Link { name: "previous-size", field: 5, opposite: 4 },
];
const SMALL_BINS: u64 = 64;

struct Mismatch {
    block: Block,
    link: &'static Link,
    target: Addr,
}

/// To be called before fastbin chunks count as free. `arenas` and `tops` are sorted.
pub fn check(chunks: Chunks, blocks: &Blocks, arenas: &[Span], tops: &[Addr]) -> Vec<Damage> {
    let mismatches = blocks.filter_map(
        |state, _| state == State::Free,
        |block| mismatch(chunks, block).filter(|_| tops.binary_search(&block.span.end).is_err()),
    );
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
