//! The chunks that a thread inside malloc holds in a way that no scan for pointers would see.

use rustc_hash::FxHashSet;

use super::blocks::{Block, Blocks};
use super::chunk::Chunks;
use super::damage::Damage;
use super::lists::LinkEncoding;
use crate::base::{Addr, Span};

/// `at_hand` are the words that such threads work with, and `unfinished` what they left half done.
pub fn find(chunks: Chunks, blocks: &Blocks, at_hand: &[u64], unfinished: &[Damage]) -> Vec<Span> {
    let (mut spans, mut listed) = (Vec::new(), FxHashSet::default());
    for word in at_hand {
        // malloc holds a chunk by its header, which lies before the block.
        let start = chunks.block(*word);
        let block = blocks.starting_at(start);
        if block.is_some() || word.is_multiple_of(chunks.page) {
            spans.push(Span::sized(start, 1));
        }
        // A chunk that is freed merges into the free one before it, and is then forgotten.
        let merging = block.filter(|block| block.state.is_free());
        spans.extend(merging.map(|free| Span::sized(free.span.end, chunks.header())));
        if let Some(first) = block.or_else(|| blocks.starting_at(*word)) {
            let rest =
                std::iter::successors(Some(first), |last| next_in_list(chunks, blocks, *last));
            let rest = rest.skip(1).take_while(|member| listed.insert(member.span.start));
            spans.extend(rest.map(|member| member.span));
        }
    }
    spans.extend(unfinished.iter().map(|damage| misread(blocks, at_hand, damage)));
    Span::merge(spans)
}

/// A fastbin that is being emptied is no longer in its arena, so its chunks look used.
fn next_in_list(chunks: Chunks, blocks: &Blocks, last: Block) -> Option<Block> {
    let stored = chunks.memory.word(last.span.start)?;
    let readings = [(true, false), (false, false), (true, true)].into_iter();
    let targets = readings.map(|(are_mangled, is_tcache)| {
        LinkEncoding { chunks, are_mangled }.target(last.span.start, stored, is_tcache)
    });
    let mut next = targets.filter_map(|target| blocks.starting_at(target));
    next.find(|next| !next.state.is_free() && next.span.len() == last.span.len())
}

/// While a free chunk is being split, old headers inside it pass for blocks. They lie between the
/// damage and the nearest chunks that the thread holds.
fn misread(blocks: &Blocks, at_hand: &[u64], damage: &Damage) -> Span {
    let site = damage.corruption.address;
    let is_near = |word: &Addr| blocks.holding(*word).map(|block| block.arena) == damage.arena;
    let held = || at_hand.iter().copied().filter(is_near);
    let below = held().filter(|word| *word <= site).max();
    let above = held().filter(|word| *word > site).min();
    Span::new(below.unwrap_or(site), above.unwrap_or(site).saturating_add(1))
}
