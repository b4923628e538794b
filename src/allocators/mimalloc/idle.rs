//! Slices that belong to no page: retained if they still hold data, else purged or never used.
//!
//! mimalloc's commit masks cannot tell, since Linux needs no commit after a purge.

use super::slices::SLICE;
use crate::allocators::{Run, State};
use crate::base::{Addr, Span};
use crate::dump::Memory;

/// How much of a slice is looked at.
const SAMPLE: u64 = 4096;
static BLANK: [u8; SAMPLE as usize] = [0; SAMPLE as usize];

/// A free block for each stretch of `idle` whose slices are not blank.
pub fn retained(memory: &Memory, idle: Span, arena: Addr) -> Vec<Run> {
    let mut slices = Vec::new();
    for view in memory.pieces(idle) {
        let first = view.start - (view.start - idle.start) % SLICE;
        for slice in (first..view.span().end).step_by(SLICE as usize) {
            let sample = view.clip(Span::sized(slice.max(view.start), SAMPLE));
            if !BLANK.starts_with(sample.bytes) {
                slices.push(Span::sized(slice, SLICE).intersect(idle));
            }
        }
    }
    let block = |span: Span| Run::single(span.start, span.len(), State::Free).in_arena(arena);
    Span::merge(slices).into_iter().map(block).collect()
}

/// The units of `area` whose bit is set in the bitmap at `bits`.
pub fn marked(memory: &Memory, bits: Addr, area: Span, unit: u64) -> Vec<Span> {
    let count = area.len() / unit;
    let bytes = memory.view(Span::sized(bits, count.div_ceil(8))).bytes;
    let is_set = |index: &u64| bytes[(index / 8) as usize] >> (index % 8) & 1 == 1;
    let set = (0..count.min(8 * bytes.len() as u64)).filter(is_set);
    Span::merge(set.map(|index| Span::sized(area.start + index * unit, unit)).collect())
}
