//! The blocks from which jemalloc carves its own structures. They are how it is recognised.

use std::collections::BTreeSet;

use crate::base::{Addr, Span, align_down};
use crate::dump::Memory;

/// A block is a whole number of huge pages.
const GRANULE: u64 = 2 << 20;
const PAGE: u64 = 4096;
/// A base's first block has the `base_t`, with the head of its list of blocks, within this.
const FRONT: u64 = 2048;

/// The `base_block_t` at `address`: its size, a link, and an extent for its unused end.
fn block_at(memory: &Memory, address: Addr) -> Option<Span> {
    let word = memory.word_size();
    let view = memory.around(address).filter(|_| address.is_multiple_of(PAGE))?;
    let size = view.word(address).filter(|size| *size != 0 && size.is_multiple_of(GRANULE))?;
    let (block, extent) = (Span::sized(address, size), address.checked_add(2 * word + 8)?);
    let unused = Span::sized(view.word(extent)?, view.word(extent.checked_add(word)?)?);
    (unused.start > block.start && unused.end == block.end).then_some(block)
}

/// Whether `pointer` is a `base_t`, as the static `b0` is.
pub fn is_base(memory: &Memory, pointer: Addr) -> bool {
    (1..FRONT).contains(&(pointer % PAGE)) && block_at(memory, align_down(pointer, PAGE)).is_some()
}

/// The first block of the base that `pointer` is, or that an arena at `pointer` follows.
pub fn first_block(memory: &Memory, pointer: Addr) -> Option<Span> {
    let page = align_down(pointer, PAGE);
    block_at(memory, page).or_else(|| block_at(memory, page.checked_sub(PAGE)?))
}

/// All blocks of the bases that start with `first_blocks`.
pub fn blocks(memory: &Memory, first_blocks: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut found = BTreeSet::new();
    for first in first_blocks.collect::<BTreeSet<_>>() {
        found.insert(first);
        for (_, head) in memory.words(Span::sized(first.start, FRONT)) {
            let mut next = block_at(memory, head);
            while let Some(block) = next.filter(|block| found.insert(*block)) {
                next = memory.word_at(block.start, 1).and_then(|older| block_at(memory, older));
            }
        }
    }
    Span::merge(found.into_iter().collect())
}
