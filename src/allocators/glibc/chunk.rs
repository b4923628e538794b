//! The header that precedes every block: the previous chunk's size, then its own with three flags.

use crate::base::{Addr, Context, align_up};
use crate::dump::{Dump, Memory};

pub const PREV_INUSE: u64 = 1;
pub const IS_MMAPPED: u64 = 2;
pub const NON_MAIN_ARENA: u64 = 4;
pub const FLAGS: u64 = 7;

/// Reads chunks, given the sizes that depend on the processor and on the build.
#[derive(Clone, Copy)]
pub struct Chunks<'a> {
    pub context: &'a Context,
    pub memory: &'a Memory,
    pub word: u64,
    /// Of blocks and of chunk sizes.
    pub alignment: u64,
    pub page: u64,
}

impl<'a> Chunks<'a> {
    pub fn new(dump: &'a Dump, alignment: u64) -> Chunks<'a> {
        let Dump { context, memory, .. } = dump;
        Chunks { context, memory, word: memory.word_size(), alignment, page: dump.page_size() }
    }

    #[inline]
    pub fn header(self) -> u64 {
        2 * self.word
    }

    pub fn smallest(self) -> u64 {
        4 * self.word
    }

    /// The address that `malloc` returns for `chunk`.
    #[inline]
    pub fn block(self, chunk: Addr) -> Addr {
        chunk.wrapping_add(self.header())
    }

    pub fn chunk_of(self, block: Addr) -> Addr {
        block.wrapping_sub(self.header())
    }

    pub fn is_aligned(self, chunk: Addr) -> bool {
        self.block(chunk) & (self.alignment - 1) == 0
    }

    /// The first place at or after `address` where a chunk can start.
    pub fn first_at(self, address: Addr) -> Addr {
        self.chunk_of(align_up(address.saturating_add(self.header()), self.alignment))
    }

    /// The size of the chunk that serves a request for `bytes`.
    pub fn size_for(self, bytes: u64) -> u64 {
        align_up(bytes + self.word, self.alignment)
    }

    /// The size of the chunk before this one, if that one is free.
    pub fn footer(self, chunk: Addr) -> Option<u64> {
        self.memory.word(chunk)
    }

    /// The size field with its flags.
    pub fn head(self, chunk: Addr) -> Option<u64> {
        self.memory.word_at(chunk, 1)
    }

    pub fn size(self, chunk: Addr) -> Option<u64> {
        Some(self.head(chunk)? & !FLAGS)
    }

    pub fn forward(self, chunk: Addr) -> Option<Addr> {
        self.memory.word_at(chunk, 2)
    }

    pub fn backward(self, chunk: Addr) -> Option<Addr> {
        self.memory.word_at(chunk, 3)
    }

    /// Whether a neighbour in a bin points back at `chunk`, which proves that it is free.
    pub fn is_in_bin(self, chunk: Addr) -> bool {
        let others = |link: Option<Addr>| link.filter(|link| *link != chunk);
        others(self.forward(chunk)).and_then(|next| self.backward(next)) == Some(chunk)
            || others(self.backward(chunk)).and_then(|last| self.forward(last)) == Some(chunk)
    }

    /// If `chunk` starts the header-sized chunks that close a stretch of the main arena, the end
    /// of that stretch. There are two, or three if the old top was too small to free.
    pub fn fenceposts(self, chunk: Addr) -> Option<Addr> {
        let end = align_up(chunk, self.page);
        let is_post = |index| self.size(chunk + index * self.header()) == Some(self.header());
        let is_near_end =
            (2 * self.header()..=3 * self.header()).contains(&(end.checked_sub(chunk)?));
        (is_near_end && is_post(0) && is_post(1)).then_some(end)
    }
}
