//! A stretch of the process's memory that the core holds, read without further searching.

use crate::base::bits::Ones;
use crate::base::machine::{self, GROUP};
use crate::base::{Addr, Span, align_up};

#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub start: Addr,
    pub bytes: &'a [u8],
    pub word_size: u64,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn span(&self) -> Span {
        Span::sized(self.start, self.bytes.len() as u64)
    }

    /// The part of this view that lies in `span`.
    #[inline(always)]
    pub fn clip(&self, span: Span) -> View<'a> {
        let span = self.span().intersect(span);
        let bytes = self.slice(span.start, span.len()).unwrap_or_default();
        View { start: span.start, bytes, ..*self }
    }

    /// As [`View::clip`], but only if this view has all of `span`.
    #[inline(always)]
    pub fn part(&self, span: Span) -> Option<View<'a>> {
        Some(View { start: span.start, bytes: self.slice(span.start, span.len())?, ..*self })
    }

    #[inline(always)]
    pub fn slice(&self, address: Addr, len: u64) -> Option<&'a [u8]> {
        self.bytes.get(address.wrapping_sub(self.start) as usize..)?.get(..len as usize)
    }

    #[inline(always)]
    fn array<const N: usize>(&self, address: Addr) -> Option<[u8; N]> {
        self.bytes.get(address.wrapping_sub(self.start) as usize..)?.first_chunk().copied()
    }

    #[inline(always)]
    pub fn u8(&self, address: Addr) -> Option<u8> {
        self.array(address).map(u8::from_le_bytes)
    }

    #[inline(always)]
    pub fn u16(&self, address: Addr) -> Option<u16> {
        self.array(address).map(u16::from_le_bytes)
    }

    #[inline(always)]
    pub fn u32(&self, address: Addr) -> Option<u32> {
        self.array(address).map(u32::from_le_bytes)
    }

    #[inline(always)]
    pub fn u64(&self, address: Addr) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn word(&self, address: Addr) -> Option<u64> {
        if self.word_size == 8 { self.u64(address) } else { self.u32(address).map(u64::from) }
    }

    /// The bytes before the first NUL, if one comes within `limit` bytes.
    pub fn c_string(&self, address: Addr, limit: u64) -> Option<&'a [u8]> {
        let bytes = self.clip(Span::sized(address, limit));
        let len = memchr::memchr(0, bytes.bytes).filter(|_| bytes.start == address)?;
        Some(&bytes.bytes[..len])
    }

    /// Calls `found` with the address and the value of each aligned word whose value is in `range`.
    #[inline(always)]
    pub fn each_word_in(self, range: Span, mut found: impl FnMut(Addr, u64)) {
        if self.word_size != 8 {
            let narrow = self.words().filter(|(_, word)| range.contains(*word));
            return narrow.for_each(|(at, word)| found(at, word));
        }
        let mut start = align_up(self.start, 8);
        let bytes = self.bytes.get(start.wrapping_sub(self.start) as usize..).unwrap_or_default();
        for words in bytes.as_chunks().0.chunks(GROUP) {
            let passed = match words.try_into() {
                Ok(group) => machine::within(group, range.start, range.len()),
                Err(_) => machine::within_one_by_one(words, range.start, range.len()),
            };
            for index in Ones(passed) {
                found(start + 8 * index as u64, u64::from_le_bytes(words[index]));
            }
            start = start.wrapping_add(8 * GROUP as u64);
        }
    }

    /// Every aligned word, with its address.
    #[inline(always)]
    pub fn words(self) -> impl Iterator<Item = (Addr, u64)> + 'a {
        let start = align_up(self.start, self.word_size);
        let bytes = self.bytes.get(start.wrapping_sub(self.start) as usize..).unwrap_or_default();
        Words(View { start, bytes, ..self })
    }
}

/// What is left to read. Written out, so that a hot loop surely inlines it.
struct Words<'a>(View<'a>);

impl Iterator for Words<'_> {
    type Item = (Addr, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<(Addr, u64)> {
        let View { start, bytes, word_size } = self.0;
        let word = self.0.word(start)?;
        let bytes = &bytes[if word_size == 8 { 8 } else { 4 }..];
        self.0 = View { start: start.wrapping_add(word_size), bytes, word_size };
        Some((start, word))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.0.bytes.len() / self.0.word_size as usize;
        (len, Some(len))
    }
}
