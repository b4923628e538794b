//! gperftools' tcmalloc on 64-bit machines. A page map in its static data leads to every span.

mod caches;
mod span;

use memchr::memmem;

use span::PageSpan;

use super::radix::PageTable;
use super::{Allocator, Arena, Instance, Role, Run, State, busy, marking, statics, undecoded};
use crate::base::{Addr, Caveat, Corruption, Result, Span, align_down, align_up, parallel};
use crate::dump::{Dump, Memory, Module};

/// Its cache of size classes alone is this large.
const SMALLEST_STATICS: u64 = 256 << 10;
/// `class_to_size_` starts so, and rises to the largest small block.
const FIRST_SIZES: [u32; 3] = [0, 8, 16];
const LARGEST_SIZE: u64 = 256 << 10;
const CLASS_COUNTS: std::ops::RangeInclusive<usize> = 40..=256;
const PAGE_SHIFTS: [u32; 6] = [13, 14, 15, 16, 17, 18];
/// It takes memory for its own structures in pieces of this size, between its spans.
const METADATA_CHUNK: u64 = 8 << 20;
const ALIGNMENT_WASTE: u64 = 16 << 10;

pub fn decode(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let copies = statics::modules_with(dump, SMALLEST_STATICS)
        .filter_map(|module| Some((module, find_size_classes(&dump.memory, module)?)));
    copies.map(|(module, sizes)| decode_copy(dump, earlier, module, &sizes)).collect()
}

/// The size of each class. The table is filled when tcmalloc starts.
fn find_size_classes(memory: &Memory, module: &Module) -> Option<Vec<u64>> {
    let finder = memmem::Finder::new(bytemuck::bytes_of(&FIRST_SIZES));
    module.data.iter().flat_map(|data| memory.pieces(*data)).find_map(|view| {
        finder.find_iter(view.bytes).find_map(|offset| {
            let table = view.bytes[offset..].as_chunks::<4>().0.iter().take(*CLASS_COUNTS.end());
            let mut sizes: Vec<u64> = table.map(|size| u32::from_le_bytes(*size).into()).collect();
            sizes.truncate(1 + sizes.windows(2).take_while(|pair| pair[0] < pair[1]).count());
            let is_table =
                CLASS_COUNTS.contains(&sizes.len()) && sizes.last() == Some(&LARGEST_SIZE);
            is_table.then_some(sizes)
        })
    })
}

fn decode_copy(
    dump: &Dump,
    earlier: &[Instance],
    module: &Module,
    sizes: &[u64],
) -> Result<Instance> {
    let memory = &dump.memory;
    let pointers = statics::pointers(dump, module, 7);
    let page_of =
        |entry, shift: u32| Some(PageSpan::read(memory, entry, shift)?.pages.start >> shift);
    let is_wide = memory.word_size() == 8;
    let map =
        PageTable::find(dump, &pointers, &PAGE_SHIFTS, u64::MAX, page_of)?.filter(|_| is_wide);
    let Some(map) = map else {
        let problem = format!("the copy in {} has no page map of a known layout", module.name());
        return Ok(undecoded::instance(Allocator::Tcmalloc, &problem, Vec::new()));
    };
    let (spans, is_whole) = read_spans(dump, &map)?;
    let all = Span::merge(spans.iter().map(|span| span.pages).collect());
    let Some(central) = caches::find_central(memory, module, sizes.len() as u64) else {
        let problem = format!("the copy in {} has central lists of no known layout", module.name());
        return Ok(undecoded::instance(Allocator::Tcmalloc, &problem, all));
    };

    let mut instance = Instance::new(Allocator::Tcmalloc);
    instance.facts.push(format!(
        "The tcmalloc of {}, found by its page map at {:#x}, has pages of {} KiB and {} size classes.",
        module.name(),
        map.root.start,
        1 << (map.page_shift - 10),
        sizes.len() - 1,
    ));
    let is_sound = add_spans(dump, &spans, sizes, &map, &mut instance)?;
    if !(is_sound && is_whole) {
        let message = "some of tcmalloc's spans are damaged or not in the core, and are left out";
        instance.caveats.push(Caveat::Missing(message.into()));
    }
    let mut structures = caches::mark_threads(memory, &pointers, sizes, &mut instance);
    caches::mark_central(memory, central, &mut instance.runs);
    // A list that runs into memory that the core lacks is no fault of the program's. Nor is one
    // that a thread is building, which ends in whatever its last block held before.
    instance.caveats.retain(|caveat| match caveat {
        Caveat::Corruption(Corruption { address, .. }) => {
            let near = Span::sized(address.saturating_sub(LARGEST_SIZE), 2 * LARGEST_SIZE + 1);
            memory.around(*address).is_some() && !busy::is_at_work_in(dump, module.span, near)
        }
        _ => true,
    });
    instance.metadata.push(central);
    instance.bookkeeping.extend(abandoned_extension(memory, module, &instance.runs));
    structures.extend(map.leaves().chain(spans.iter().map(|span| span.descriptor)));
    let others = earlier.iter().flat_map(|other| &other.claims).map(|claim| claim.span);
    let taken = others.chain(dump.modules.iter().map(|module| module.span)).chain(all);
    let metadata = metadata_chunks(dump, structures, &Span::merge(taken.collect()));
    instance.claim(metadata, "tcmalloc metadata", Role::Metadata);
    Ok(instance)
}

/// The spans in address order, and whether they cover every page that the map has an entry for.
/// The entries of a span's inner pages may be stale, but not that of its first.
fn read_spans(dump: &Dump, map: &PageTable) -> Result<(Vec<PageSpan>, bool)> {
    let memory = &dump.memory;
    let (mut spans, mut is_whole) = (Vec::<PageSpan>::new(), map.is_whole(memory));
    for (page, entry) in map.pages(dump)? {
        if spans.last().is_none_or(|last| last.pages.end <= page) {
            let span = PageSpan::read(memory, entry, map.page_shift);
            let span = span.filter(|span| span.pages.start == page);
            is_whole &= span.is_some();
            spans.extend(span);
        }
    }
    Ok((spans, is_whole))
}

/// Returns whether all spans made sense.
fn add_spans(
    dump: &Dump,
    spans: &[PageSpan],
    sizes: &[u64],
    map: &PageTable,
    instance: &mut Instance,
) -> Result<bool> {
    let (returned, resident): (Vec<_>, Vec<_>) = spans.iter().partition(|span| span.is_returned());
    let progress = dump.context.progress("Reading tcmalloc's spans", resident.len() as u64);
    let decoded =
        parallel::try_map(&resident, |span| progress.advance(1).map(|()| span.decode(dump, sizes)));
    let (mut occupied, mut unsound) = (Vec::new(), Vec::new());
    for (span, decoded) in resident.iter().zip(decoded?) {
        let Some((run, damage)) = decoded else {
            unsound.push(span.pages);
            continue;
        };
        occupied.push(span.pages);
        instance.runs.push(run.in_arena(map.root.start));
        instance.caveats.extend(damage.map(Caveat::Corruption));
    }
    marking::sort_runs(&mut instance.runs);
    let (is_sound, occupied) = (unsound.is_empty(), Span::merge(occupied));
    instance.arenas.push(Arena::of(map.root.start, occupied.clone()));
    instance.claim(occupied, "tcmalloc spans", Role::Blocks);
    let returned = returned.iter().map(|span| span.pages).collect();
    instance.claim(returned, "tcmalloc unused or purged pages", Role::Reserve);
    instance.claim(unsound, "tcmalloc memory, not decoded", Role::Undecoded);
    Ok(is_sound)
}

/// Older releases abandon their default `MallocExtension` as they start: one of the first blocks
/// of 8 bytes, with nothing in it but the address of a vtable of theirs.
fn abandoned_extension(memory: &Memory, module: &Module, runs: &[Run]) -> Option<Addr> {
    let is_vtable = |at: Addr| module.span.contains(at);
    runs.iter().filter(|run| run.block(0).len() == 8).find_map(|run| {
        let used = (0..run.states.len().min(4)).filter(|index| run.states[*index] == State::Used);
        used.map(|index| run.block(index).start).find(|at| memory.word(*at).is_some_and(is_vtable))
    })
}

/// tcmalloc keeps no list of its metadata chunks. A gap between known memory that holds some of its
/// `structures` is taken whole if it has a chunk's size; otherwise only their pages are.
fn metadata_chunks(dump: &Dump, structures: Vec<Span>, taken: &[Span]) -> Vec<Span> {
    let page = dump.page_size();
    let pages = |span: &Span| Span::new(align_down(span.start, page), align_up(span.end, page));
    let mut chunks = Span::merge(structures.iter().map(pages).collect());
    let mut mappings: Vec<Span> =
        chunks.iter().filter_map(|at| Some(dump.memory.mapping_at(at.start)?.span)).collect();
    mappings.dedup();
    let holds_some = |gap: &Span| {
        let next = chunks.get(chunks.partition_point(|chunk| chunk.end <= gap.start));
        next.is_some_and(|chunk| chunk.overlaps(*gap))
    };
    let is_chunk =
        |gap: &Span| (METADATA_CHUNK..METADATA_CHUNK + ALIGNMENT_WASTE).contains(&gap.len());
    let gaps = mappings.iter().flat_map(|mapping| mapping.subtract(taken));
    let gaps: Vec<Span> = gaps.filter(is_chunk).filter(holds_some).collect();
    chunks.extend(gaps);
    chunks
}
