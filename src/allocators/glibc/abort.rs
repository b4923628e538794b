//! The message that glibc saves when it aborts, and the block that it was about.

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::chunk::Chunks;
use crate::base::{Addr, Span};
use crate::dump::Dump;

/// `__abort_msg` points at a mapping that starts with its own size, in 32 bits.
const TEXT_OFFSET: u64 = 4;
const LONGEST_MAPPING: u64 = 1 << 20;
const SHORTEST_TEXT: usize = 8;
/// How much of the stack lies between `abort` and the caller of `free`.
const ABORT_FRAMES: u64 = 0x400;
/// Each of malloc's complaints has one of these in it.
const MALLOC_WORDS: [&str; 7] =
    ["alloc", "free", "corrupt", "chunk", "tcache", "fastbin", "break adjusted"];

pub struct AbortMessage(pub String);

impl AbortMessage {
    pub fn find(dump: &Dump, libc_data: &[Span]) -> Option<AbortMessage> {
        let (memory, page) = (&dump.memory, dump.page_size());
        let words = memory.words_in(libc_data).map(|(_, word)| word);
        words.filter(|word| *word != 0 && word % page == 0).find_map(|start| {
            let size = u64::from(memory.u32(start)?);
            if size % page != 0 || size > LONGEST_MAPPING {
                return None;
            }
            let text = memory.c_string(start + TEXT_OFFSET, size)?;
            let is_text = text.len() >= SHORTEST_TEXT && text.ends_with(b"\n");
            is_text.then(|| AbortMessage(String::from_utf8_lossy(text).trim().to_owned()))
        })
    }

    /// As opposed to a failed `assert` of the program's, or a smashed stack.
    pub fn is_from_malloc(&self) -> bool {
        let is_assertion = self.0.contains("Assertion") || self.0.contains("assertion");
        let words = if is_assertion { &["malloc.c", "sysmalloc"][..] } else { &MALLOC_WORDS };
        words.iter().any(|word| self.0.contains(word))
    }

    /// glibc refuses a second `free` before the heap shows it. But the address is still in the
    /// frames that led to the abort: it is the free block that those name most often.
    pub fn freed_twice(&self, dump: &Dump, chunks: Chunks, blocks: &Blocks) -> Option<Addr> {
        let thread = dump.threads.first().filter(|_| self.0.contains("double free"))?;
        let frames = dump.memory.words(Span::sized(thread.stack_pointer, ABORT_FRAMES));
        let words = thread.registers.iter().copied().chain(frames.map(|(_, word)| word));
        let mut mentions = FxHashMap::<Addr, (usize, usize)>::default();
        for (position, word) in words.enumerate() {
            let mut named =
                [word, chunks.block(word)].into_iter().filter_map(|at| blocks.starting_at(at));
            if let Some(block) = named.find(|block| block.state.is_free()) {
                mentions.entry(block.span.start).or_insert((0, !position)).0 += 1;
            }
        }
        mentions.into_iter().max_by_key(|(_, rank)| *rank).map(|(block, _)| block)
    }
}
