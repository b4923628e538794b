//! Where the main arena's chunks lie: after the program break, or in scattered mappings.

use super::arena::MallocState;
use super::chunk::{Chunks, PREV_INUSE};
use super::mmapped::{Depth, MmappedChunk};
use super::segment::{Ending, Segment};
use super::unclaimed;
use crate::base::{Addr, Order, Result, Span};
use crate::dump::Dump;

fn segment(chunks: Chunks<'_>, arena: Addr, span: Span, ending: Ending) -> Segment<'_> {
    Segment { chunks, arena, is_main: true, span, first: chunks.first_at(span.start), ending }
}

/// `base` is the first address that the arena got. `claimed` is sorted and disjoint.
pub fn find<'a>(
    dump: &Dump,
    chunks: Chunks<'a>,
    main: &MallocState,
    base: Option<Addr>,
    claimed: &[Span],
) -> Result<Vec<Segment<'a>>> {
    let Some(top) = main.top else { return Ok(Vec::new()) };
    let end = top_end(chunks, main, top, base);
    if !main.is_contiguous {
        let search = Scattered { chunks, arena: main.address(), top: Span::new(top, end), base };
        return search.run(dump, main.system_mem, claimed);
    }
    let start = base.unwrap_or(end.saturating_sub(main.system_mem)).min(top);
    Ok(vec![segment(chunks, main.address(), Span::new(start, end), Ending::Top(top))])
}

/// The size of the top chunk is the likeliest of all to have been overwritten.
fn top_end(chunks: Chunks, main: &MallocState, top: Addr, base: Option<Addr>) -> Addr {
    let memory = chunks.memory;
    let by_total = base.filter(|_| main.is_contiguous).map(|at| at.saturating_add(main.system_mem));
    let size = chunks.size(top).filter(|size| *size <= main.system_mem);
    let by_size = size.map(|size| top.saturating_add(size)).filter(|end| end % chunks.page == 0);
    // gcore leaves out the untouched end of a heap that `madvise` has split.
    let is_mapped =
        |end: &Addr| *end > top && (by_total == by_size || memory.mapping_at(end - 1).is_some());
    let by_mapping = || memory.mapping_at(top).map_or(top, |mapping| mapping.span.end);
    by_total.into_iter().chain(by_size).find(is_mapped).unwrap_or_else(by_mapping)
}

/// Once `brk` has failed, nothing lists the arena's mappings. Each ends in fenceposts, or in top.
struct Scattered<'a> {
    chunks: Chunks<'a>,
    arena: Addr,
    top: Span,
    base: Option<Addr>,
}

impl<'a> Scattered<'a> {
    fn run(&self, dump: &Dump, system_mem: u64, claimed: &[Span]) -> Result<Vec<Segment<'a>>> {
        let (mut found, mut missing) = (Vec::new(), system_mem);
        let mut ranges = unclaimed::ranges(dump, claimed);
        // The program break may have merged with what is taken for the program's own data.
        let first = self.base.and_then(|base| Some((base, dump.memory.mapping_at(base)?)));
        ranges.extend(first.map(|(base, mapping)| Span::new(base, mapping.span.end)));
        let mut ranges = Span::merge(ranges);
        ranges.order_by_key(|range| !range.contains(self.top.start));
        for range in ranges {
            let mut start = range.start;
            for page in unclaimed::pages(self.chunks, range) {
                dump.context.check()?;
                if missing == 0 {
                    return Ok(found);
                }
                let span = Span::new(start, page.saturating_add(self.chunks.page));
                if page < start {
                    continue;
                } else if let Some(mmapped) =
                    MmappedChunk::read(self.chunks, page, range, Depth::Aligned)
                {
                    start = mmapped.mapping.end;
                } else if let Some(segment) = self.ending_at(span) {
                    missing = missing.saturating_sub(segment.span.len());
                    start = segment.span.end;
                    found.push(segment);
                }
            }
        }
        Ok(found)
    }

    /// The segment within `span` whose last header lies in the last page of `span`.
    fn ending_at(&self, span: Span) -> Option<Segment<'a>> {
        let chunks = self.chunks;
        let (end, ending) = if span.contains(self.top.start) {
            (self.top.end, Ending::Top(self.top.start))
        } else {
            let posts = [3, 2].map(|count| span.end.saturating_sub(count * chunks.header()));
            let is_post =
                |post: &Addr| chunks.is_aligned(*post) && chunks.fenceposts(*post).is_some();
            (span.end, Ending::Fencepost(posts.into_iter().find(is_post)?))
        };
        let whole = segment(chunks, self.arena, Span::new(span.start, end), ending);
        let mut pages = unclaimed::pages(chunks, whole.span);
        let shares_break = self.base.is_some_and(|base| {
            base < span.start && unclaimed::is_writable(chunks.memory, Span::new(base, end))
        });
        let start = match self.base.filter(|base| span.contains(*base)) {
            Some(base) => base,
            None if shares_break => whole.resynchronise(span.start).unwrap_or(whole.limit()),
            None => pages.find(|page| starts_heap(&whole, *page))?,
        };
        Some(segment(chunks, self.arena, Span::new(start, end), ending))
    }
}

fn starts_heap(segment: &Segment, page: Addr) -> bool {
    let (chunks, first) = (segment.chunks, segment.chunks.first_at(page));
    chunks.footer(first) == Some(0)
        && chunks.head(first).is_some_and(|head| head & PREV_INUSE != 0)
        && segment.holds_from(first)
}

/// The first mapping that starts with chunks, for a core that was cut off before the main arena.
pub fn salvage<'a>(dump: &Dump, chunks: Chunks<'a>, claimed: &[Span]) -> Option<Segment<'a>> {
    let starts = |range: Span| {
        // `madvise` on a block splits the heap's mapping, so the heap may take the whole range.
        unclaimed::writable(&dump.memory, range)
            .map(|span| segment(chunks, 0, Span::new(span.start, range.end), Ending::Unknown))
            .find(|segment| starts_heap(segment, segment.span.start))
    };
    unclaimed::ranges(dump, claimed).into_iter().find_map(starts)
}
