//! Which pages the process had, from the note that `capture` writes. `docs/cores.md` gives its format.

use prost::encoding::{decode_varint, encode_varint};

use super::limits;
use crate::base::{Resident, Span};

pub const NOTE_OWNER: &str = "HEAPCORE";
/// "PAGE". gdb takes a small type for one of the kernel's, whoever owns the note.
pub const NT_PAGES: u32 = 0x5041_4745;
const VERSION: u64 = 1;

/// Neighbouring pages of which the same is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageRun {
    pub span: Span,
    pub flags: u64,
}

impl PageRun {
    pub const PRESENT: u64 = 1 << 0;
    pub const SWAPPED: u64 = 1 << 1;
    /// No other process maps it.
    pub const EXCLUSIVE: u64 = 1 << 2;
    /// It is a file's, or shared memory.
    pub const FILE: u64 = 1 << 3;
    pub const GUARD: u64 = 1 << 4;
    /// The core has zeros in place of whatever it holds.
    pub const LEFT_OUT: u64 = 1 << 5;

    pub fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    /// Whether the process has these pages, in memory or in swap.
    pub fn is_held(&self) -> bool {
        self.has(PageRun::PRESENT | PageRun::SWAPPED)
    }

    /// Whether they are anonymous and in memory, and no other process has them.
    pub fn is_own(&self) -> bool {
        self.is_anonymous() && self.has(PageRun::EXCLUSIVE)
    }

    /// Whether they are anonymous and in memory, and another process has them too.
    pub fn is_shared_since_a_fork(&self) -> bool {
        self.is_anonymous() && !self.has(PageRun::EXCLUSIVE)
    }

    fn is_anonymous(&self) -> bool {
        self.has(PageRun::PRESENT) && !self.has(PageRun::FILE)
    }

    pub fn within(&self, span: Span) -> PageRun {
        PageRun { span: self.span.intersect(span), ..*self }
    }

    pub fn resident(&self) -> Resident {
        let (bytes, none) = (self.span.len(), Resident::default());
        match self.has(PageRun::PRESENT) {
            true if self.has(PageRun::EXCLUSIVE) => Resident { rss: bytes, private: bytes, ..none },
            true => Resident { rss: bytes, ..none },
            false => Resident { swap: bytes, ..none },
        }
    }
}

/// The note for sorted, disjoint `runs`, unless it would be too large to read back.
pub fn encode_pages(runs: impl Iterator<Item = PageRun>, page_size: u64) -> Option<Vec<u8>> {
    let (mut note, mut end) = (Vec::new(), 0);
    encode_varint(VERSION, &mut note);
    encode_varint(page_size, &mut note);
    for PageRun { span, flags } in runs {
        for number in [span.start.checked_sub(end)? / page_size, span.len() / page_size, flags] {
            encode_varint(number, &mut note);
        }
        end = span.end;
    }
    (note.len() as u64 <= limits::NOTE_BYTES).then_some(note)
}

/// The pages that the process had in memory or in swap.
#[derive(Debug, Default)]
pub struct Residency {
    /// Sorted and disjoint, each with the sums of all before it.
    held: Vec<(PageRun, Resident)>,
    /// The bytes that `capture` could not read without making the process grow.
    pub(super) left_out: u64,
}

impl Residency {
    /// `None` if the note is damaged or of another version.
    pub(super) fn parse(mut note: &[u8]) -> Option<Residency> {
        let number = |note: &mut &[u8]| decode_varint(note).ok();
        number(&mut note).filter(|version| *version == VERSION)?;
        let page_size = number(&mut note).filter(|size| size.is_power_of_two())?;
        let (mut residency, mut end) = (Residency::default(), 0u64);
        while !note.is_empty() {
            let start = end.checked_add(number(&mut note)?.checked_mul(page_size)?)?;
            end = start.checked_add(number(&mut note)?.checked_mul(page_size)?)?;
            residency.add(PageRun { span: Span::new(start, end), flags: number(&mut note)? });
        }
        Some(residency)
    }

    fn add(&mut self, run: PageRun) {
        if run.has(PageRun::LEFT_OUT) {
            self.left_out += run.span.len();
        }
        if run.is_held() && !run.span.is_empty() {
            let before = self.held.last().map(|(last, before)| *before + last.resident());
            self.held.push((run, before.unwrap_or_default()));
        }
    }

    /// The bytes of `span` that were in memory or in swap.
    pub fn bytes_in(&self, span: Span) -> u64 {
        self.resident_in(span).held()
    }

    /// It has no PSS, which the bits of a page do not tell.
    pub fn resident_in(&self, span: Span) -> Resident {
        let below = |address| {
            let begun = self.held.partition_point(|(run, _)| run.span.start < address);
            let last = self.held[..begun].last();
            last.map(|(run, before)| *before + run.within(Span::new(0, address)).resident())
        };
        below(span.end).unwrap_or_default().less(below(span.start).unwrap_or_default())
    }

    /// The parts of `span` that were in memory or in swap, in address order.
    pub fn runs_in(&self, span: Span) -> impl Iterator<Item = PageRun> {
        let first = self.held.partition_point(|(run, _)| run.span.end <= span.start);
        let runs = self.held[first..].iter().take_while(move |(run, _)| run.span.start < span.end);
        runs.map(move |(run, _)| run.within(span))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note() -> Vec<u8> {
        let runs = [
            (0x1000, 0x3000, PageRun::PRESENT),
            (0x3000, 0x4000, PageRun::SWAPPED),
            (0x4000, 0x5000, PageRun::GUARD),
            (0x8000, 0xa000, PageRun::LEFT_OUT),
            (1 << 46, (1 << 46) + 0x1000, PageRun::PRESENT | PageRun::FILE),
        ];
        let runs = runs.map(|(start, end, flags)| PageRun { span: Span::new(start, end), flags });
        encode_pages(runs.into_iter(), 0x1000).unwrap()
    }

    #[test]
    fn only_present_and_swapped_bytes_count() {
        let residency = Residency::parse(&note()).unwrap();
        let bytes = |start, end| residency.bytes_in(Span::new(start, end));
        assert_eq!([bytes(0, u64::MAX), bytes(0, 0x1000), bytes(0x4000, 1 << 46)], [0x4000, 0, 0]);
        assert_eq!([bytes(0xff0, 0x1010), bytes(0x2ff0, 0x4010)], [0x10, 0x1010]);
        assert_eq!(residency.left_out, 0x2000);
    }

    #[test]
    fn a_damaged_or_newer_note_is_ignored() {
        let note = note();
        let newer = [&[2], &note[1..]].concat();
        let overflowing = [&note[..], &[0xff; 8], &[0x7f, 1, 1]].concat();
        for note in [&newer[..], &overflowing, &note[..note.len() - 1], &[1, 0], &[]] {
            assert!(Residency::parse(note).is_none(), "{note:?}");
        }
    }
}
