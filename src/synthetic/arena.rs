//! A main arena as glibc 2.27 to 2.42 has it, with no thread cache and nothing in its fastbins.

use std::collections::BTreeSet;

use super::area::{Area, PAGE, WORD};
use crate::base::{Addr, Span, align_up};

const HEAP_START: Addr = 0x5555_0000_0000;
const HEADER: u64 = 2 * WORD;
const SMALLEST_CHUNK: u64 = 2 * HEADER;
const PREV_INUSE: u64 = 1;

/// Offsets in `malloc_state`.
const TOP: u64 = 0x60;
const NEXT: u64 = 0x870;
const BINS: u64 = 127;
/// From `main_arena` to the counters of `mp_`.
const PARAMS: u64 = 0x900;
const DEFAULT_MMAP_MAX: u64 = 0x10000;

#[derive(Clone)]
pub struct Arena {
    /// The blocks' contents. The headers are written last, when it is known what is free.
    pub heap: Area,
    /// Where each chunk starts, and then the top chunk.
    chunks: Vec<Addr>,
    freed: BTreeSet<Addr>,
}

impl Arena {
    pub fn new() -> Arena {
        let heap = Area::new(HEAP_START, PAGE);
        Arena { heap, chunks: vec![HEAP_START], freed: BTreeSet::new() }
    }

    pub fn malloc(&mut self, size: u64) -> Addr {
        let chunk = self.chunks[self.chunks.len() - 1];
        let top = chunk + align_up(size + WORD, HEADER).max(SMALLEST_CHUNK);
        self.chunks.push(top);
        self.heap.grow_to(top + SMALLEST_CHUNK);
        chunk + HEADER
    }

    pub fn free(&mut self, block: Addr) {
        let is_block = self.usable(block).is_some_and(|span| span.start == block);
        assert!(is_block && self.freed.insert(block - HEADER), "{block:#x} is no block in use");
    }

    /// The bytes of the block that holds `address`.
    pub fn usable(&self, address: Addr) -> Option<Span> {
        let next = self.chunks.partition_point(|chunk| chunk + HEADER <= address);
        let span =
            Span::new(self.chunks[next.checked_sub(1)?] + HEADER, self.chunks.get(next)? + WORD);
        span.contains(address).then_some(span)
    }

    /// The finished heap. glibc's variables go in the first page of `data`.
    pub fn finish(&self, data: &mut Area) -> Area {
        let (mut heap, state) = (self.heap.clone(), data.start);
        let end = heap.span().end;
        // Free neighbours merge, with each other and with the top chunk.
        let mut chunks: Vec<(Addr, bool)> =
            self.chunks.iter().map(|chunk| (*chunk, self.freed.contains(chunk))).collect();
        chunks[self.chunks.len() - 1].1 = true;
        chunks.dedup_by(|next, kept| next.1 && kept.1);

        let (mut unsorted, mut flag) = (vec![state + TOP], PREV_INUSE);
        for (&(chunk, is_free), &(next, _)) in chunks.iter().zip(&chunks[1..]) {
            heap.put(chunk + WORD, &[(next - chunk) | flag]);
            flag = if is_free { 0 } else { PREV_INUSE };
            if is_free {
                // In the unsorted bin, the links by size are null.
                heap.put(chunk + SMALLEST_CHUNK, &[0]);
                heap.put(next, &[next - chunk]);
                unsorted.push(chunk);
            }
        }
        let (top, _) = chunks[chunks.len() - 1];
        heap.put(top + WORD, &[(end - top) | PREV_INUSE]);

        data.put(state + TOP, &[top]);
        for bin in (0..BINS).map(|index| state + TOP + index * HEADER) {
            data.put(bin + HEADER, &[bin, bin]);
        }
        for (index, chunk) in unsorted.iter().enumerate() {
            let links =
                [1, unsorted.len() - 1].map(|step| unsorted[(index + step) % unsorted.len()]);
            if index == 0 { &mut *data } else { &mut heap }.put(chunk + HEADER, &links);
        }
        let (next_free, threads, system_mem) = (0, 1, end - HEAP_START);
        data.put(state + NEXT, &[state, next_free, threads, system_mem, system_mem]);
        data.put(state + PARAMS, &[DEFAULT_MMAP_MAX << 32, 0, 0, 0, HEAP_START]);
        heap
    }
}
