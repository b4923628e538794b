//! How much of some memory the process really has, as far as its core tells.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use crate::base::{Span, Totals, align_down, align_up};
use crate::dump::{Dump, Fault};
use crate::heap::Block;
use crate::objects::ProcessImage;

/// Blocks or ranges. All but `totals` count whole pages.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub totals: Totals,
    /// In pages of nothing but zeros.
    pub untouched: u64,
    /// Address space that takes no memory.
    pub absent: u64,
    /// Zeros in used blocks. They count as memory, though they may never have been written.
    pub doubtful: u64,
}

impl Share {
    pub fn touched(self) -> u64 {
        self.totals.bytes.saturating_sub(self.untouched)
    }

    /// What verdicts go by.
    pub fn real(self) -> u64 {
        self.totals.bytes.saturating_sub(self.absent)
    }

    pub fn whole(totals: Totals) -> Share {
        Share { totals, ..Share::default() }
    }

    /// A range, or a free block.
    pub fn of(dump: &Dump, span: Span) -> Share {
        let untouched = untouched(dump, span);
        let absent = if dump.residency.is_some() { unwritten(dump, span) } else { untouched };
        Share { totals: Totals::one(span.len()), untouched, absent, doubtful: 0 }
    }

    /// A program often fills a used block with zeros, so those count unless the core knows better.
    pub fn of_used(dump: &Dump, span: Span) -> Share {
        let (share, absent) = (Share::of(dump, span), unwritten(dump, span));
        Share { absent, doubtful: share.absent.saturating_sub(absent), ..share }
    }

    /// As much of `part` is taken away as there is.
    pub fn less(self, part: Share) -> Share {
        let less = u64::saturating_sub;
        Share {
            totals: self.totals.less(part.totals),
            untouched: less(self.untouched, part.untouched),
            absent: less(self.absent, part.absent),
            doubtful: less(self.doubtful, part.doubtful),
        }
    }

    /// The same pages, as so many bytes that are in no block.
    pub fn resized(self, bytes: u64) -> Share {
        let [untouched, absent, doubtful] =
            [self.untouched, self.absent, self.doubtful].map(|part| part.min(bytes));
        Share { totals: Totals { count: 0, bytes }, untouched, absent, doubtful }
    }
}

impl Add for Share {
    type Output = Share;

    fn add(self, other: Share) -> Share {
        Share {
            totals: self.totals + other.totals,
            untouched: self.untouched.saturating_add(other.untouched),
            absent: self.absent.saturating_add(other.absent),
            doubtful: self.doubtful.saturating_add(other.doubtful),
        }
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Share) {
        *self = *self + other;
    }
}

impl Sum for Share {
    fn sum<I: Iterator<Item = Share>>(shares: I) -> Share {
        shares.fold(Share::default(), Add::add)
    }
}

/// Whether a page holds only zeros.
pub fn is_blank(page: &[u8]) -> bool {
    static ZEROS: [u8; 0x10000] = [0; 0x10000];
    ZEROS.starts_with(page)
}

fn whole_pages(dump: &Dump, span: Span) -> Option<Span> {
    let page = dump.page_size();
    Some(Span::new(align_up(span.start, page), align_down(span.end, page)))
        .filter(|s| !s.is_empty())
}

/// The bytes of the whole pages in `span` that were never written, or that hold only zeros.
pub fn untouched(dump: &Dump, span: Span) -> u64 {
    let Some(span) = whole_pages(dump, span) else { return 0 };
    let page = dump.page_size() as usize;
    let pages = dump.memory.pieces(span).flat_map(|piece| piece.bytes.chunks(page));
    let written: usize = pages.filter(|p| !is_blank(p)).map(<[u8]>::len).sum();
    // A file's pages and what truncation lost are absent for other reasons.
    let absent = dump.memory.mappings_in(span).map(|mapping| {
        let part = mapping.span.intersect(span);
        let is_lost = dump
            .memory
            .fault(part.end.saturating_sub(1))
            .is_some_and(|fault| fault == Fault::Truncated || dump.file_at(part.start).is_some());
        if is_lost { part.len() - dump.memory.view(part).span().len() } else { 0 }
    });
    span.len().saturating_sub(absent.sum::<u64>().saturating_add(written as u64))
}

/// The bytes of the whole pages in `span` that the core shows the process not to have. It reads none.
pub fn unwritten(dump: &Dump, span: Span) -> u64 {
    let (memory, Some(span)) = (&dump.memory, whole_pages(dump, span)) else { return 0 };
    if let Some(residency) = &dump.residency {
        return span.len().saturating_sub(residency.bytes_in(span));
    }
    let dumped = memory.mappings_in(span).map(|at| Span::sized(at.span.start, at.dumped));
    let dumped: u64 = dumped.map(|dumped| dumped.intersect(span).len()).sum();
    let holes = if memory.has_telling_holes() { memory.bytes_in_holes(span) } else { 0 };
    span.len().saturating_sub(dumped) + holes
}

/// The used blocks that are not all in memory, each with the bytes that are not, in address order.
/// `None` unless the core has the kernel's figures.
pub fn absences(image: &ProcessImage) -> Option<impl Iterator<Item = (Block, u64)>> {
    let (_, pages) = image.dump.kernel_view()?;
    let away = move |span: Span| span.len().saturating_sub(pages.resident_in(span).rss);
    let runs = image.heap.runs().iter().filter(move |placed| away(placed.run.span()) > 0);
    let used = runs.flat_map(|placed| placed.blocks()).filter(|block| !block.state.is_free());
    Some(used.map(move |block| (block, away(block.span))).filter(|(_, bytes)| *bytes > 0))
}

/// The bytes of `span` that are in memory, if the core has the kernel's figures.
pub fn resident_in(dump: &Dump, span: Span) -> Option<u64> {
    dump.kernel_view().map(|(_, pages)| pages.resident_in(span).rss)
}
