//! Version 2's `mi_segment_t`: a header, and an entry for each slice that describes its page.

use super::page::{LIST_FLAGS, Page};
use super::slices::SLICE;
use crate::base::{Addr, Span};
use crate::dump::{Memory, View};

/// Segments are this large and so aligned; before 2.0.9, twice.
pub const SEGMENT: u64 = 32 << 20;
/// The header has grown at its front, so its last five words are searched for among these.
const TAIL_OFFSETS: std::ops::Range<u64> = 128..512;
const TAIL_SIZE: u64 = 40;
/// From 2.1.8 two links lie between the cookie and those words.
const TAIL_AFTER_LINKS: u64 = 248;
const LARGEST_SEGMENT_SLICES: u64 = 1 << 28;
/// `xblock_size` saturates here.
const HUGE_BLOCK_SIZE: u64 = 1 << 31;

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub span: Span,
    /// What it was keyed with: the same in all segments of one copy of mimalloc.
    pub cookie: u64,
    pub is_live: bool,
    slices: Addr,
    header_slices: u64,
    entries: u64,
}

/// Where a page's first block lies.
#[derive(Clone, Copy, Debug)]
enum Start {
    /// This far in, if blocks are at most 1 KiB.
    Fixed(u64),
    /// One block in up to 512 bytes, and three blocks up to 64.
    Staggered,
    /// As `page_start` says. Such an entry also has a `block_size` of 64 bits.
    Stored,
}

/// A layout of `mi_page_t`.
#[derive(Clone, Copy, Debug)]
pub struct SegmentPageLayout {
    pub name: &'static str,
    entry_size: u64,
    start: Start,
}

pub const LAYOUTS: [SegmentPageLayout; 6] = [
    SegmentPageLayout { name: "2.1.4 and later", entry_size: 96, start: Start::Stored },
    SegmentPageLayout { name: "CPython's copy of 2.1.2", entry_size: 96, start: Start::Staggered },
    SegmentPageLayout { name: "2.1.0 to 2.1.2", entry_size: 80, start: Start::Staggered },
    SegmentPageLayout { name: "2.0.9", entry_size: 80, start: Start::Fixed(384) },
    SegmentPageLayout { name: "2.0.6 and 2.0.7", entry_size: 80, start: Start::Fixed(128) },
    SegmentPageLayout { name: "early 2.0", entry_size: 80, start: Start::Fixed(0) },
];

const CAPACITY: u64 = 10;
const RESERVED: u64 = 12;
const FREE: u64 = 16;

/// The offsets that moved in 2.1.4.
struct Fields {
    used: u64,
    block_size: u64,
    local_free: u64,
    thread_free: u64,
    heap: u64,
}

const OLD: Fields = Fields { used: 24, block_size: 28, local_free: 32, thread_free: 40, heap: 48 };
const NEW: Fields = Fields { used: 32, block_size: 40, local_free: 24, thread_free: 56, heap: 64 };
const PAGE_START: u64 = 48;

/// What the entries of a segment say.
#[derive(Default)]
pub struct Contents {
    pub pages: Vec<Page>,
    /// The slices of those pages, and the `mi_heap_t` that own them.
    pub occupied: Vec<Span>,
    pub heaps: Vec<Addr>,
    pub idle: Vec<Span>,
    /// The slices whose entries make no sense.
    pub unsound: Vec<Span>,
}

impl Segment {
    pub fn read(memory: &Memory, address: Addr) -> Option<Segment> {
        let view = memory.view(Span::sized(address, TAIL_OFFSETS.end + 2 * TAIL_SIZE));
        TAIL_OFFSETS.step_by(8).find_map(|offset| Segment::with_tail_at(view, offset))
    }

    fn with_tail_at(view: View<'_>, offset: u64) -> Option<Segment> {
        let tail = view.start.checked_add(offset)?;
        view.slice(tail, TAIL_SIZE + 8)?;
        let (size, header_slices) = (view.u64(tail)?, view.u64(tail + 8)?);
        let is_huge = view.u32(tail + 16).filter(|kind| *kind <= 1)? == 1;
        let full = [SEGMENT / SLICE, 2 * SEGMENT / SLICE];
        // `slice_entries` and `thread_id` changed places. Secure builds keep a slice as a guard.
        let entries = [view.u64(tail + 24)?, view.u64(tail + 32)?]
            .into_iter()
            .find(|entries| full.iter().any(|most| size.min(*most).wrapping_sub(*entries) <= 1))?;
        let slices = tail + TAIL_SIZE;
        let is_sound = (1..=4).contains(&header_slices)
            && (header_slices + 1..LARGEST_SEGMENT_SLICES).contains(&size)
            && (is_huge || full.contains(&size))
            && view.u64(slices)? == header_slices;
        let cookie_field = tail - if offset == TAIL_AFTER_LINKS { 24 } else { 8 };
        let cookie = view.u64(cookie_field).filter(|cookie| is_sound && *cookie != 0)? ^ view.start;
        let is_live = view.u64(cookie_field - 8)? != 0;
        // Other segments may by now lie where an empty huge one reached.
        let size = if is_huge && !is_live { (size * SLICE).min(SEGMENT) } else { size * SLICE };
        let span = Span::sized(view.start, size);
        Some(Segment { span, cookie, is_live, slices, header_slices, entries })
    }

    pub fn header(&self) -> Span {
        Span::sized(self.span.start, self.header_slices * SLICE)
    }

    pub fn contents(&self, memory: &Memory, layout: &SegmentPageLayout) -> Contents {
        let view = memory.view(Span::sized(self.slices, self.entries * layout.entry_size));
        let mut contents = Contents::default();
        let mut index = self.header_slices;
        while self.is_live && index < self.entries {
            let entry = self.slices.saturating_add(index * layout.entry_size);
            let rest = Span::new(self.span.start.saturating_add(index * SLICE), self.span.end);
            // A first slice has a count and no offset, which is the upper half of this word.
            let Some(count) = view.u64(entry).filter(|n| (1..=rest.len() / SLICE).contains(n))
            else {
                contents.unsound.push(rest);
                break;
            };
            let slices = Span::sized(rest.start, count * SLICE);
            match layout.read(view, entry, slices, self.span.start) {
                Some((page, _)) if page.block_size <= 1 => {
                    // Slices that no page ever had still have blank entries, but for the last.
                    let was_used = |n: &u64| view.u64(entry + n * layout.entry_size) != Some(0);
                    let inner = 0..count.min(self.entries - index) - 1;
                    let used = inner.rev().find(was_used).map_or(1, |last| last + 2);
                    contents.idle.push(Span::sized(slices.start, used * SLICE));
                }
                // Its thread is still setting it up.
                Some((page, _)) if page.reserved == 0 && page.block_size >= SLICE => {
                    contents.idle.push(slices);
                }
                Some((page, heap)) if page.is_sound() && slices.covers(page.span()) => {
                    contents.pages.push(page);
                    contents.occupied.push(slices);
                    contents.heaps.push(heap);
                }
                _ => contents.unsound.push(slices),
            }
            index += count;
        }
        if !self.is_live {
            contents.idle.push(Span::new(self.header().end, self.span.end));
        }
        contents
    }
}

impl SegmentPageLayout {
    /// The page that `entry` describes, and its heap.
    fn read(&self, view: View<'_>, entry: Addr, slices: Span, arena: Addr) -> Option<(Page, Addr)> {
        view.slice(entry, self.entry_size)?;
        let is_new = matches!(self.start, Start::Stored);
        let fields = if is_new { NEW } else { OLD };
        let word = |offset| view.u64(entry + offset);
        let short = |offset| view.u16(entry + offset).map(u64::from);
        let block_size = match view.u32(entry + fields.block_size)?.into() {
            _ if is_new => word(fields.block_size)?,
            HUGE_BLOCK_SIZE => slices.len(),
            size => size,
        };
        let start = match self.start {
            Start::Stored => word(PAGE_START)?,
            Start::Fixed(offset) if block_size <= 1024 => slices.start + offset,
            Start::Staggered if block_size <= 64 => slices.start + 3 * block_size,
            Start::Staggered if block_size <= 512 => slices.start + block_size,
            _ => slices.start,
        };
        let page = Page {
            address: entry,
            start,
            block_size,
            capacity: short(CAPACITY)?,
            reserved: short(RESERVED)?,
            used: short(fields.used)?,
            lists: [word(FREE)?, word(fields.local_free)?, word(fields.thread_free)? & !LIST_FLAGS],
            arena,
        };
        Some((page, word(fields.heap)?))
    }
}

impl Contents {
    /// How many pages bear the layout out: their blocks fill them, and their lists start at blocks.
    pub fn votes(&self) -> usize {
        let agrees = |(page, slices): &(&Page, &Span)| {
            let fills = page.reserved == 1 || slices.end - page.span().end < page.block_size;
            fills && page.lists_fit()
        };
        self.pages.iter().zip(&self.occupied).filter(agrees).count()
    }
}
