//! One mapping and its contents.

use crate::base::{Addr, Span, align_up};

pub const PAGE: u64 = 0x1000;
pub const WORD: u64 = 8;

#[derive(Clone)]
pub struct Area {
    pub start: Addr,
    pub words: Vec<u64>,
    /// All else is writable.
    pub is_code: bool,
}

impl Area {
    /// Whole pages of zeros.
    pub fn new(start: Addr, bytes: u64) -> Area {
        Area { start, words: vec![0; (align_up(bytes, PAGE) / WORD) as usize], is_code: false }
    }

    pub fn span(&self) -> Span {
        Span::sized(self.start, self.words.len() as u64 * WORD)
    }

    pub fn grow_to(&mut self, end: Addr) {
        let words = ((align_up(end, PAGE) - self.start) / WORD) as usize;
        self.words.resize(words.max(self.words.len()), 0);
    }

    pub fn put(&mut self, address: Addr, words: &[u64]) {
        self.put_bytes(address, bytemuck::cast_slice(words));
    }

    pub fn put_bytes(&mut self, address: Addr, bytes: &[u8]) {
        let all: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words);
        all[(address - self.start) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn words_in(&mut self, span: Span) -> &mut [u64] {
        &mut self.words[((span.start - self.start) / WORD) as usize..]
            [..(span.len() / WORD) as usize]
    }
}
