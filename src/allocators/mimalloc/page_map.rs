//! Version 3: a two-level map from each slice to its page, and arenas that describe themselves.

use super::idle;
use super::page::{self, LIST_FLAGS, Page};
use super::slices::{SLICE, divide};
use crate::allocators::{Allocator, Arena, Instance, Run, marking, statics, undecoded};
use crate::base::{Addr, Order, Result, Span, align_down, align_up};
use crate::dump::{Dump, Memory};

/// Its static data, with the main heap and the statistics, is larger than this.
const SMALLEST_STATICS: u64 = 16 << 10;
const SUBMAP_ENTRIES: u64 = 1 << 13;
/// The sizes of the map's first level, for 39 to 48 address bits.
const MAP_SIZES: std::ops::RangeInclusive<u64> = 8 << 10..=4 << 20;

/// Offsets in `mi_page_t`.
const FREE: u64 = 8;
const USED: u64 = 16;
const CAPACITY: u64 = 18;
const RESERVED: u64 = 20;
const LOCAL_FREE: u64 = 24;
const THREAD_FREE: u64 = 32;
const BLOCK_SIZE: u64 = 40;
const START: u64 = 48;

/// What differs in `mi_page_t` between releases.
struct MappedPageLayout {
    name: &'static str,
    /// Whether the start is a 32-bit count of words from the `mi_page_t`, and no address.
    start_is_relative: bool,
    memid: u64,
}

const LAYOUTS: [MappedPageLayout; 2] = [
    MappedPageLayout { name: "3.0 to 3.3", start_is_relative: false, memid: 96 },
    MappedPageLayout { name: "3.4", start_is_relative: true, memid: 88 },
];

/// Offsets in `mi_arena_t`. From 3.2 the number of slices follows a small index.
const SUBPROCESS: u64 = 24;
const SLICE_COUNT: [u64; 2] = [32, 40];
const ARENA_HEADER: u64 = 160;
const MOST_ARENA_SLICES: u64 = 1 << 18;
/// Bitmaps are made of chunks of this size. A plain one starts with two that hold no bits.
const BITMAP_CHUNK: u64 = 64;

pub fn decode(dump: &Dump) -> Result<Vec<Instance>> {
    let mut modules = Vec::new();
    for module in statics::modules_with(dump, SMALLEST_STATICS) {
        dump.context.check()?;
        let pointers = statics::pointers(dump, module, dump.page_size() - 1);
        let targets: Vec<Addr> = pointers.into_iter().map(|(_, target)| target).collect();
        let arenas =
            targets.iter().filter_map(|at| SliceArena::read(&dump.memory, *at, module.span));
        let mut arenas: Vec<SliceArena> = arenas.collect();
        arenas.order_by_key(|arena| arena.span);
        arenas.dedup_by(|next, kept| next.span.overlaps(kept.span));
        modules.push((module, targets, arenas));
    }
    // Any module may point at a map by chance, as the end of the mapping below. Arenas name their
    // module, so those with arenas choose first.
    modules.order_by_key(|(_, _, arenas)| arenas.is_empty());
    let (mut instances, mut taken) = (Vec::new(), Vec::new());
    for (module, targets, arenas) in modules {
        let mut targets = targets.into_iter().filter(|target| !taken.contains(target));
        match targets.find_map(|target| PageMap::read(&dump.memory, target)) {
            Some(map) => {
                taken.push(map.tables[0].start);
                instances.extend(decode_copy(dump, module.name(), &map, &arenas)?);
            }
            None if arenas.is_empty() => {}
            None => instances.push(give_up("it has arenas of version 3, but no page map", &arenas)),
        }
    }
    Ok(instances)
}

fn give_up(problem: &str, arenas: &[SliceArena]) -> Instance {
    undecoded::instance(Allocator::Mimalloc, problem, arenas.iter().map(|a| a.span).collect())
}

struct PageMap {
    tables: Vec<Span>,
    /// Each `mi_page_t`, with the slices that map to it.
    pages: Vec<(Addr, Span)>,
}

impl PageMap {
    /// The first submap, which covers the null pointer, follows the map and is mapped with it.
    fn read(memory: &Memory, address: Addr) -> Option<PageMap> {
        let size = memory.word(address)?.wrapping_sub(address);
        if !(size.is_power_of_two() && MAP_SIZES.contains(&size)) {
            return None;
        }
        let mut map = PageMap { tables: vec![Span::sized(address, size)], pages: Vec::new() };
        let submaps = memory.words(map.tables[0]).filter(|(_, submap)| *submap != 0);
        let mut submaps: Vec<_> = submaps.map(|(slot, at)| (at, (slot - address) / 8)).collect();
        submaps.sort_unstable();
        submaps.dedup_by(|next, kept| next.0 - kept.0 < 8 * SUBMAP_ENTRIES);
        for (submap, number) in submaps {
            let table = Span::sized(submap, 8 * SUBMAP_ENTRIES);
            map.tables.push(table);
            for (slot, page) in memory.words(table).filter(|(_, page)| *page != 0) {
                let slice =
                    Span::sized((number * SUBMAP_ENTRIES + (slot - submap) / 8) * SLICE, SLICE);
                match map.pages.last_mut() {
                    _ if slice.start == 0 => {}
                    Some((last, slices)) if *last == page => slices.end = slices.end.max(slice.end),
                    _ => map.pages.push((page, slice)),
                }
            }
        }
        map.pages.sort_unstable();
        map.pages.dedup_by_key(|(page, _)| *page);
        Some(map)
    }
}

struct SliceArena {
    span: Span,
    free: Vec<Span>,
    /// The slices that were ever used.
    dirty: Vec<Span>,
}

impl SliceArena {
    /// An arena starts with its header, which points at its owner and then at its own bitmaps.
    fn read(memory: &Memory, address: Addr, module: Span) -> Option<SliceArena> {
        let view = memory.view(Span::sized(address, ARENA_HEADER));
        view.slice(address, ARENA_HEADER).filter(|_| address.is_multiple_of(SLICE))?;
        view.u64(address + SUBPROCESS).filter(|owner| module.contains(*owner))?;
        let front = Span::new(address + 1, address.saturating_add(4 * SLICE));
        let bitmaps: Vec<Addr> =
            view.words().map(|(_, word)| word).filter(|word| front.contains(*word)).collect();
        let [free, committed, dirty, _purge, ..] = bitmaps[..] else { return None };
        let chunks =
            memory.word(committed).filter(|n| (1..=MOST_ARENA_SLICES / 512).contains(n))?;
        let mut counts = SLICE_COUNT.iter().filter_map(|offset| view.u64(address + offset));
        let slices =
            counts.find(|count| *count >= 256 && count.div_ceil(8 * BITMAP_CHUNK) == chunks)?;
        let span = Span::sized(address, slices * SLICE);
        // The header of the bitmap of free slices varies, but its bits end where the next starts.
        let free_bits = committed.checked_sub(chunks * BITMAP_CHUNK).filter(|bits| *bits > free)?;
        Some(SliceArena {
            span,
            free: idle::marked(memory, free_bits, span, SLICE),
            dirty: idle::marked(memory, dirty.saturating_add(2 * BITMAP_CHUNK), span, SLICE),
        })
    }
}

impl MappedPageLayout {
    /// The page at `address`, whose first block lies in `mapped`, and the memory that it occupies.
    fn read(&self, memory: &Memory, address: Addr, mapped: Span) -> Option<(Page, Span)> {
        let view = memory.around(address)?;
        view.slice(address, self.memid + 16)?;
        let word = |offset| view.u64(address + offset);
        let short = |offset| view.u16(address + offset).map(u64::from);
        let start = if self.start_is_relative {
            address.checked_add(8 * u64::from(view.u32(address + START)?))?
        } else {
            word(START)?
        };
        let mut page = Page {
            address,
            start,
            block_size: word(BLOCK_SIZE)?,
            capacity: short(CAPACITY)?,
            reserved: short(RESERVED)?,
            used: short(USED)?,
            lists: [word(FREE)?, word(LOCAL_FREE)?, word(THREAD_FREE)? & !LIST_FLAGS],
            arena: word(self.memid)?,
        };
        // A `mi_memid_t` is an arena with an index and a count of slices, or a mapping and its size.
        let (base, extent) = (page.arena, word(self.memid + 8)?);
        let first_slice = base.saturating_add(u64::from(extent as u32) * SLICE);
        let mut occupied = Span::sized(first_slice, (extent >> 32) * SLICE);
        if !occupied.covers(page.span()) {
            let blocks = Span::new(align_down(address, SLICE), align_up(page.span().end, SLICE));
            let is_own_mapping = base <= address && blocks.start == address;
            occupied = Some(Span::sized(base, extent.max(blocks.end.saturating_sub(base))))
                .filter(|_| is_own_mapping && memory.mapping_at(base).is_some())?;
            page.arena = 0;
        }
        (page.is_sound() && mapped.contains(start) && occupied.covers(page.span()))
            .then_some((page, occupied))
    }
}

fn decode_copy(
    dump: &Dump,
    owner: &str,
    map: &PageMap,
    arenas: &[SliceArena],
) -> Result<Option<Instance>> {
    let memory = &dump.memory;
    let read = |layout: &MappedPageLayout, (page, mapped): &(Addr, Span)| {
        layout.read(memory, *page, *mapped)
    };
    let votes = |layout| map.pages.iter().filter_map(|entry| read(layout, entry)).count();
    let best = LAYOUTS.iter().map(|layout| (votes(layout), layout)).max_by_key(|(votes, _)| *votes);
    let readable = map.pages.iter().filter(|(page, _)| memory.around(*page).is_some()).count();
    // A copy that is linked in but was never used has nothing but its first submap.
    let is_mimalloc =
        |votes| votes > 0 || !arenas.is_empty() || map.tables.len() == 2 && map.pages.is_empty();
    let Some((_, layout)) = best.filter(|(votes, _)| 2 * votes >= readable && is_mimalloc(*votes))
    else {
        let problem = "its arenas are of version 3, but their pages fit no known layout";
        return Ok((!arenas.is_empty()).then(|| give_up(problem, arenas)));
    };
    let (mut pages, mut occupied, mut unsound) = (Vec::new(), Vec::new(), Vec::new());
    for entry in &map.pages {
        match read(layout, entry) {
            Some(page) => pages.push(page),
            None => unsound.push(entry.1),
        }
    }
    pages.order_by_key(|(page, _)| page.span());
    pages.dedup_by(|next, kept| next.0.span().overlaps(kept.0.span()));
    occupied.extend(pages.iter().map(|(_, span)| *span));
    let pages: Vec<Page> = pages.into_iter().map(|(page, _)| page).collect();
    let Some((runs, caveats)) = page::decode_all(dump, &pages)? else {
        let problem = "its free lists are encrypted, as in a secure or debug build";
        return Ok(Some(give_up(problem, arenas)));
    };
    let mut instance = Instance { runs, caveats, ..Instance::new(Allocator::Mimalloc) };
    instance.caveats.extend(page::unsound(unsound.len()));
    instance.facts.push(format!(
        "The mimalloc of {owner}, found by its page map at {:#x}, has pages laid out as in {}.",
        map.tables[0].start, layout.name
    ));
    let (taken, mut metadata) =
        (Span::merge([&occupied[..], &unsound].concat()), map.tables.clone());
    for arena in arenas {
        let unused = arena.span.subtract(&arena.dirty);
        let idle = arena.free.iter().flat_map(|free| free.subtract(&unused));
        let retained = idle.flat_map(|idle| idle.subtract(&taken));
        let retained: Vec<Run> =
            retained.flat_map(|span| idle::retained(memory, span, arena.span.start)).collect();
        occupied.extend(retained.iter().map(Run::span));
        instance.runs.extend(retained);
        // Slices that are neither free nor a page hold the header, heaps and thread data.
        let in_use = arena.span.subtract(&arena.free);
        metadata.extend(in_use.iter().flat_map(|span| span.subtract(&taken)));
        instance.arenas.push(Arena::of(arena.span.start, vec![arena.span]));
    }
    marking::sort_runs(&mut instance.runs);
    let whole: Vec<Span> = arenas.iter().map(|arena| arena.span).collect();
    divide(&mut instance, &whole, occupied, metadata, unsound);
    Ok(Some(instance))
}
