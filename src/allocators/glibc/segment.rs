//! A stretch of memory that an arena has cut into chunks, and how to find one's footing in it.

use super::chunk::{Chunks, FLAGS, IS_MMAPPED, NON_MAIN_ARENA, PREV_INUSE};
use crate::base::{Addr, Span};

/// So many sound headers in a row are taken for real chunks.
const CONVINCING_CHAIN: usize = 24;
/// Headers that were left behind when chunks merged form shorter chains than this.
const LIVE_CHAIN: usize = 4;
/// How far into a supposed chunk to look for real ones.
const SECOND_LOOK: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Top(Addr),
    Fencepost(Addr),
    /// The arena is lost, or was being changed.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub chunks: Chunks<'a>,
    /// Its arena's address, or 0 if the core lacks the main arena.
    pub arena: Addr,
    pub is_main: bool,
    /// With the heap's own header, if it has one.
    pub span: Span,
    pub first: Addr,
    pub ending: Ending,
}

impl Segment<'_> {
    /// No ordinary chunk reaches past this.
    pub fn limit(&self) -> Addr {
        match self.ending {
            Ending::Top(limit) | Ending::Fencepost(limit) => limit,
            Ending::Unknown => self.span.end.saturating_sub(self.chunks.smallest()),
        }
    }

    /// The bits that no chunk here has in its size field.
    pub fn forbidden_bits(&self) -> u64 {
        let arena = if self.is_main { NON_MAIN_ARENA } else { 0 };
        (self.chunks.alignment - 1) & !FLAGS | IS_MMAPPED | arena
    }

    fn size_in(&self, chunk: Addr, head: u64) -> Option<u64> {
        let size = head & !FLAGS;
        let fits = size >= self.chunks.smallest() && size <= self.limit().saturating_sub(chunk);
        (head & self.forbidden_bits() == 0 && fits).then_some(size)
    }

    /// The chunk after `chunk`, if the size field of `chunk` is possible.
    pub fn after(&self, chunk: Addr) -> Option<Addr> {
        Some(chunk + self.size_in(chunk, self.chunks.head(chunk)?)?)
    }

    /// Whether `chunk` has the header of a top chunk.
    pub fn is_top(&self, chunk: Addr) -> bool {
        let size = self.span.end.saturating_sub(chunk);
        size >= self.chunks.smallest()
            && self.chunks.head(chunk).map(|head| head & !NON_MAIN_ARENA) == Some(size | PREV_INUSE)
    }

    pub fn fenceposts(&self, chunk: Addr) -> Option<Addr> {
        self.chunks.fenceposts(chunk).filter(|_| self.is_main)
    }

    /// The chunks from `start` on, as long as each is sound, and then the first that is not.
    fn chain(&self, start: Addr) -> impl Iterator<Item = Addr> {
        std::iter::successors(Some(start), |chunk| {
            let next = self.after(*chunk)?;
            let is_sound = self.chunks.head(next).is_none_or(|head| {
                head & PREV_INUSE != 0 || self.chunks.footer(next) == Some(next - chunk)
            });
            is_sound.then_some(next)
        })
    }

    /// Whether real chunks seem to start at `start`.
    pub fn holds_from(&self, start: Addr) -> bool {
        let chain = self.chain(start).take(CONVINCING_CHAIN + 1).enumerate();
        chain.last().is_some_and(|(hops, last)| {
            hops == CONVINCING_CHAIN
                || (last == self.limit() && self.ending != Ending::Unknown)
                || self.is_top(last)
                || self.fenceposts(last).is_some()
                || (hops >= LIVE_CHAIN && self.chunks.head(last).is_none())
        })
    }

    /// Whether more chunks lead from `start` to `end` than stale headers would explain.
    pub fn is_crowded(&self, start: Addr, end: Addr) -> bool {
        self.chain(start).nth(LIVE_CHAIN).is_some_and(|chunk| chunk <= end)
    }

    /// The places in `span` from which real chunks seem to follow.
    pub fn footholds(&self, span: Span) -> impl Iterator<Item = Addr> {
        let word = self.chunks.word;
        let heads = Span::new(span.start.saturating_add(word), span.end.saturating_add(word));
        let words = self.chunks.memory.words(heads.intersect(self.span));
        words.filter_map(move |(address, head)| {
            let chunk = address.wrapping_sub(word);
            let is_possible = self.chunks.is_aligned(chunk)
                && (self.size_in(chunk, head).is_some()
                    || head ^ PREV_INUSE == self.span.end.wrapping_sub(chunk));
            (is_possible && self.holds_from(chunk)).then_some(chunk)
        })
    }

    /// The first real chunk at or after `from`.
    pub fn resynchronise(&self, from: Addr) -> Option<Addr> {
        let mut best = self.footholds(Span::new(from, self.limit())).next()?;
        // A number in a block's data may lead to a real header by chance, over many real chunks.
        while let Some(next) = self.after(best) {
            let inside = Span::new(best + 1, next.min(best.saturating_add(SECOND_LOOK)));
            match self.footholds(inside).find(|inner| self.is_crowded(*inner, next)) {
                Some(inner) => best = inner,
                None => break,
            }
        }
        Some(best)
    }
}
