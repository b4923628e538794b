//! The heaps of thread arenas: aligned mappings that start with a `heap_info`.

use std::collections::BTreeMap;

use super::arena::MallocState;
use super::chunk::Chunks;
use super::segment::{Ending, Segment};
use crate::base::{Addr, Span, align_down, align_up};
use crate::dump::Memory;

/// Fields of `heap_info`, in words.
const ARENA: u64 = 0;
const PREVIOUS: u64 = 1;
const SIZE: u64 = 2;
const MPROTECT_SIZE: u64 = 3;

/// Heaps are aligned to their greatest size, which huge pages change.
const ALIGNMENT_BITS: std::ops::RangeInclusive<u32> = 20..=33;
const LARGEST_HEADER: u64 = 0x40;

#[derive(Clone, Copy, Debug)]
pub struct HeapInfo {
    pub span: Span,
    pub arena: Addr,
    previous: Addr,
    /// The end of what has ever been writable.
    protected_end: Addr,
}

impl HeapInfo {
    fn read(memory: &Memory, address: Addr) -> Option<HeapInfo> {
        let is_aligned = |heap: Addr| heap.trailing_zeros() >= *ALIGNMENT_BITS.start();
        if !is_aligned(address) {
            return None;
        }
        let field = |index| memory.word_at(address, index);
        let (arena, previous, size) = (field(ARENA)?, field(PREVIOUS)?, field(SIZE)?);
        let first = align_down(arena, 0x1000);
        let fits = is_aligned(first)
            && is_aligned(previous)
            && (1..=LARGEST_HEADER).contains(&(arena - first))
            && (previous == 0) == (first == address)
            && size != 0
            && size % 0x1000 == 0
            && size <= address & address.wrapping_neg()
            && size <= 1 << ALIGNMENT_BITS.end();
        let protected_end = address.saturating_add(field(MPROTECT_SIZE)?.max(size));
        fits.then(|| HeapInfo { span: Span::sized(address, size), arena, previous, protected_end })
    }

    /// `state` is `None` if the core lacks the heap's arena.
    pub fn segment<'a>(&self, chunks: Chunks<'a>, state: Option<&MallocState>) -> Segment<'a> {
        let header_end = self.span.start + self.arena % 0x1000;
        let own_arena = state.filter(|state| state.address() == header_end);
        let first = chunks.first_at(own_arena.map_or(header_end, |state| state.span.end));
        let top = state.and_then(|state| state.top).filter(|top| self.span.contains(*top));
        let ending = top.map(Ending::Top).or_else(|| self.fencepost(chunks).map(Ending::Fencepost));
        let ending = ending.unwrap_or(Ending::Unknown);
        Segment { chunks, arena: self.arena, is_main: false, span: self.span, first, ending }
    }

    /// A full heap ends in a header of size 0, whose footer leads back to a chunk that is no block.
    fn fencepost(&self, chunks: Chunks) -> Option<Addr> {
        let last = align_down(self.span.end - chunks.header(), chunks.alignment);
        let size = chunks.footer(last).filter(|_| chunks.size(last) == Some(0))?;
        (chunks.header()..=chunks.smallest()).contains(&size).then(|| last - size)
    }

    /// The address space into which this heap may grow.
    pub fn reservation(&self, memory: &Memory, greatest_size: u64) -> Span {
        let tail = memory.mapping_at(self.protected_end);
        let end = tail.filter(|tail| !tail.permissions.write).map(|tail| tail.span.end);
        let limit = align_up(self.span.end, greatest_size);
        // gcore may leave out a mapping that cannot be read.
        Span::new(self.span.end, end.unwrap_or(self.protected_end).min(limit))
    }
}

/// In address order. Those that start a mapping are found even if their arena is lost or in flux.
pub fn find(memory: &Memory, arenas: &[MallocState]) -> Vec<HeapInfo> {
    let of_top = |state: &MallocState| {
        let top = state.top.filter(|_| !state.is_main)?;
        ALIGNMENT_BITS
            .filter_map(|bits| HeapInfo::read(memory, align_down(top, 1 << bits)))
            .find(|heap| heap.arena == state.address() && heap.span.contains(top))
    };
    let mut pending: Vec<Addr> = arenas.iter().filter_map(of_top).map(|h| h.span.start).collect();
    let writable = memory.mappings().iter().filter(|mapping| mapping.permissions.write);
    pending.extend(writable.map(|mapping| mapping.span.start));
    let mut heaps = BTreeMap::new();
    while let Some(address) = pending.pop() {
        if let Some(heap) = HeapInfo::read(memory, address)
            && heaps.insert(address, heap).is_none()
        {
            pending.extend([heap.previous, heap.span.end, align_down(heap.arena, 0x1000)]);
        }
    }
    let mut heaps: Vec<HeapInfo> = heaps.into_values().collect();
    heaps.dedup_by(|next, kept| next.span.start < kept.span.end);
    heaps
}

/// The size to which a heap can grow, going by how all of them are aligned.
pub fn greatest_size(memory: &Memory, heaps: &[HeapInfo]) -> u64 {
    let default: u64 = if memory.word_size() == 8 { 64 << 20 } else { 1 << 20 };
    let largest = heaps.iter().map(|heap| heap.span.len()).fold(default, u64::max);
    1 << heaps
        .iter()
        .fold(largest.next_power_of_two(), |all, h| all | h.span.start)
        .trailing_zeros()
}
