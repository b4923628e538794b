//! Chunks that have a mapping to themselves. Nothing lists them, so they are found by their headers.

use super::activity::Activity;
use super::chunk::{Chunks, FLAGS, IS_MMAPPED};
use super::{arena, params, unclaimed};
use crate::allocators::{Allocator, Claim, Instance, Role, Run, State};
use crate::base::units::size;
use crate::base::{Addr, Caveat, Order, Result, Span, Totals, align_up};
use crate::dump::Dump;

/// From 2.43, set in the first word of a chunk on huge pages.
const ON_HUGE_PAGES: u64 = 1;
const LARGEST_ALIGNMENT: u64 = 16 << 20;
/// Further into a mapping than this, asking for holes is cheaper than touching one.
const NEAR: u64 = 128 << 10;
const LABEL: &str = "libc malloc mmapped allocation";

/// Where in a mapping to look for the header of a block from `memalign`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Aligned,
    /// Before every page too, since `realloc` may have moved the block off its alignment.
    Moved,
}

#[derive(Clone, Copy, Debug)]
pub struct MmappedChunk {
    pub mapping: Span,
    pub block: Span,
}

impl MmappedChunk {
    /// The chunk whose mapping starts at `start`, if it fits in `room`.
    pub fn read(chunks: Chunks, start: Addr, room: Span, depth: Depth) -> Option<MmappedChunk> {
        let outer = MmappedChunk::at(chunks, start, chunks.first_at(start))?;
        // `memalign` writes a second header further in, and `realloc` then updates that one alone.
        let alignments = (5..48).map(|bits| 1u64 << bits).take_while(|a| *a < outer.mapping.len());
        let reach =
            if depth == Depth::Moved { outer.mapping.len().min(LARGEST_ALIGNMENT) } else { 0 };
        let pages = unclaimed::pages(chunks, Span::sized(start, reach));
        let mut page_ends = pages.map(|page| page.saturating_add(chunks.page));
        // The pages before the second header hold zeros, or the fill of the `perturb` tunable.
        let is_fill = |bytes: &[u8]| bytes.iter().all(|byte| *byte == bytes[0]);
        let header_before =
            |page: Addr| chunks.memory.bytes(chunks.chunk_of(page), chunks.header());
        let first_written = page_ends.find(|end| !header_before(*end).is_some_and(is_fill));
        let is_hole = |at| {
            chunks.memory.pieces(Span::sized(at, NEAR)).next().is_none_or(|data| data.start != at)
        };
        let inner = alignments
            .map(|alignment| align_up(outer.block.start, alignment))
            .chain(first_written)
            .map(|block| chunks.chunk_of(block))
            .filter(|chunk| *chunk > start && *chunk < outer.mapping.end)
            .filter(|chunk| *chunk - start < NEAR || !is_hole(*chunk))
            .find_map(|chunk| MmappedChunk::at(chunks, start, chunk));
        Some(inner.unwrap_or(outer)).filter(|found| room.covers(found.mapping))
    }

    /// The chunk with this header, whose first word tells where its mapping starts.
    pub fn with_header(chunks: Chunks, chunk: Addr) -> Option<MmappedChunk> {
        let start = chunk.checked_sub(chunks.footer(chunk)? & !ON_HUGE_PAGES)?;
        MmappedChunk::at(chunks, start, chunk).filter(|_| start % chunks.page == 0)
    }

    fn at(chunks: Chunks, start: Addr, chunk: Addr) -> Option<MmappedChunk> {
        let head = chunks.head(chunk).filter(|head| head & FLAGS == IS_MMAPPED)?;
        if chunks.footer(chunk)? & !ON_HUGE_PAGES != chunk.checked_sub(start)? {
            return None;
        }
        let end = chunk.checked_add(head & !FLAGS)?;
        let mapping = Span::new(start, align_up(end, chunks.page));
        // From 2.43 the size leaves room for a header after the chunk, as in an arena.
        let usable_end = match mapping.end.checked_sub(end)? {
            0 => end,
            rest if rest == chunks.header() => end + chunks.word,
            _ => return None,
        };
        let block = Span::new(chunks.block(chunk), usable_end);
        (!block.is_empty()).then_some(MmappedChunk { mapping, block })
    }

    pub fn add_to(self, instance: &mut Instance, state: State) {
        instance.claims.push(Claim { span: self.mapping, label: LABEL, role: Role::Blocks });
        instance.runs.push(Run::single(self.block.start, self.block.len(), state));
    }
}

pub fn decode(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let mains = arena::main_arenas(dump)?;
    let own = || earlier.iter().filter(|instance| instance.allocator == Allocator::Glibc);
    if mains.is_empty() && own().next().is_none() {
        return Ok(Vec::new());
    }
    let counted = |main| params::find(dump, main).map(|params| params.mmapped);
    let counted: Option<Totals> = mains.iter().map(counted).sum();
    let claims = earlier.iter().flat_map(|instance| &instance.claims);
    // Chunks in a thread cache were found with the arenas.
    let cached = claims.clone().filter(|claim| claim.label == LABEL);
    let cached: Totals = cached.map(|claim| Totals::one(claim.span.len())).sum();
    let expected = counted.filter(|_| !mains.is_empty()).map(|all| Totals {
        count: all.count.saturating_sub(cached.count),
        bytes: all.bytes.saturating_sub(cached.bytes),
    });

    let chunks = Chunks::new(dump, mains.first().map_or(16, |main| main.layout.alignment));
    let claimed = Span::merge(claims.map(|claim| claim.span).collect());
    let wanted = expected.map(|expected| expected.count);
    let mut found = Vec::new();
    if expected.is_some() {
        found = search(dump, chunks, &claimed, wanted, Depth::Aligned)?;
    }
    if expected != Some(totals(&found)) {
        found = search(dump, chunks, &claimed, wanted, Depth::Moved)?;
    }

    let mut instance = Instance::new(Allocator::Glibc);
    found.iter().for_each(|chunk| chunk.add_to(&mut instance, State::Used));
    let Totals { count, bytes } = totals(&found);
    let is_exact = mains.iter().all(|main| main.layout.counts_mmapped_bytes_exactly());
    match expected {
        Some(expected)
            if count < expected.count
                && (1..=withheld(dump, chunks, &claimed))
                    .contains(&expected.bytes.saturating_sub(bytes)) =>
        {
            instance.caveats.push(Caveat::Warning(format!(
                "{} of glibc's mmapped chunks is not in the core, as if marked MADV_DONTDUMP, and \
                 is neither counted nor checked",
                size(expected.bytes - bytes)
            )));
        }
        Some(expected) if expected.count != count || (is_exact && expected.bytes != bytes) => {
            let message = format!(
                "glibc counts {} mmapped chunks of {} bytes, but {count} of {bytes} bytes were \
                 found: some are not in the core, have damaged headers or were just being mapped",
                expected.count, expected.bytes
            );
            // Each thread inside malloc may have one chunk on its way.
            let working = mains.iter().map(|main| {
                Activity::new(dump, &main.ring(&dump.memory), false).working.len() as u64
            });
            let working = working.max().unwrap_or(0);
            let is_in_flight = working > 0 && expected.count <= count + working;
            let is_lost = bytes < expected.bytes && !is_in_flight;
            let caveat = if is_lost { Caveat::Missing } else { Caveat::Warning };
            instance.caveats.push(caveat(message));
        }
        _ if count == 0 => return Ok(Vec::new()),
        Some(_) => instance.facts.push(format!("{count} mmapped chunks, as glibc itself counts")),
        None => instance.facts.push(format!("{count} mmapped chunks, by their headers alone")),
    }
    Ok(vec![instance])
}

/// The most bytes of chunks that the program can have kept out of the core. The kernel still lists
/// such memory. gcore leaves a gap, which a chunk's header may lead into.
fn withheld(dump: &Dump, chunks: Chunks, claimed: &[Span]) -> u64 {
    let in_range = |range: Span| {
        let writable = dump.memory.mappings_in(range).filter(|mapping| mapping.permissions.write);
        let listed = writable.map(|mapping| mapping.span.len() - mapping.dumped);
        let last_page = Span::new(range.end.saturating_sub(chunks.page), Addr::MAX);
        let cut = MmappedChunk::read(chunks, last_page.start, last_page, Depth::Aligned);
        // The mark may end a page short of the chunk.
        let rest = listed.filter(|bytes| *bytes > 0).map(|bytes| bytes.saturating_add(chunks.page));
        rest.chain(cut.map(|chunk| chunk.mapping.len()))
    };
    let ranges = unclaimed::ranges(dump, claimed).into_iter().filter(|_| dump.truncation.is_none());
    ranges.flat_map(in_range).fold(0, u64::saturating_add)
}

fn totals(found: &[MmappedChunk]) -> Totals {
    found.iter().map(|chunk| Totals::one(chunk.mapping.len())).sum()
}

/// Looks at the starts of mappings first, and at every page only if chunks are still missing.
fn search(
    dump: &Dump,
    chunks: Chunks,
    claimed: &[Span],
    expected: Option<u64>,
    depth: Depth,
) -> Result<Vec<MmappedChunk>> {
    let (memory, mut found) = (&dump.memory, Vec::new());
    let is_complete =
        |found: &[MmappedChunk]| expected.is_some_and(|all| found.len() as u64 >= all);
    if is_complete(&found) {
        return Ok(found);
    }
    let ranges = unclaimed::ranges(dump, claimed);
    for range in &ranges {
        let mut next = range.start;
        for span in unclaimed::writable(memory, *range) {
            next = next.max(align_up(span.start, chunks.page));
            while let Some(chunk) = MmappedChunk::read(chunks, next, *range, depth) {
                next = chunk.mapping.end;
                found.push(chunk);
            }
        }
    }
    let taken = Span::merge(found.iter().map(|chunk| chunk.mapping).collect());
    let stacks = unclaimed::thread_stacks(dump);
    let mut rest: Vec<Span> = ranges.iter().flat_map(|range| range.subtract(&taken)).collect();
    rest.order_by_key(|range| range.len());
    let outside_stacks = rest.iter().map(|range| (*range, range.subtract(&stacks)));
    // What looks like one stack may be a pool of them that merged with a chunk. But a stack has
    // old words that look like headers, so only glibc's count justifies a search there.
    let inside_stacks = rest.iter().filter(|_| expected.is_some()).map(|range| {
        (*range, stacks.iter().map(|stack| stack.intersect(*range)).collect::<Vec<_>>())
    });
    for (range, spans) in outside_stacks.chain(inside_stacks) {
        let mut next = range.start;
        let spans = spans.into_iter().filter(|span| !span.is_empty());
        for page in spans.flat_map(|span| unclaimed::pages(chunks, span)) {
            if is_complete(&found) {
                return Ok(found);
            }
            dump.context.check()?;
            if page >= next
                && let Some(chunk) = MmappedChunk::read(chunks, page, range, depth)
            {
                next = chunk.mapping.end;
                found.push(chunk);
            }
        }
    }
    Ok(found)
}
