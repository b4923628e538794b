//! Finds `malloc_state` structures without symbols, and derives their layout.
//!
//! Every version has `top`, `last_remainder`, 127 bins, a bitmap and `next` side by side. No size
//! maps to the last bin, so it always points at itself, and that is what the search looks for.

use rustc_hash::FxHashSet;

use crate::base::{Addr, Order, Result, Span, align_down};
use crate::dump::{Auxv, Dump, Memory, Module};

const BINS: u64 = 127;
const BINMAP_BYTES: u64 = 16;
const FLAGS_OFFSET: u64 = 4;
const NONCONTIGUOUS: u32 = 2;
/// How much of a module's data, and of any other mapping, is searched.
const MODULE_SEARCH: u64 = 256 << 20;
const BLIND_SEARCH: u64 = 8 << 20;
/// glibc's default is 8 for each processor.
const MOST_ARENAS: usize = 1 << 16;

/// What precedes `top` in an arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArenaLayout {
    word: u64,
    pub top: u64,
    /// They end where `top` starts.
    pub fastbins: u64,
    pub alignment: u64,
}

const LAYOUTS: [ArenaLayout; 7] = [
    // 2.27 to 2.42, with `have_fastchunks`.
    ArenaLayout { word: 8, top: 0x60, fastbins: 10, alignment: 16 },
    ArenaLayout { word: 4, top: 0x38, fastbins: 11, alignment: 16 },
    // Before 2.27. On i386, 2.26 doubled the alignment.
    ArenaLayout { word: 8, top: 0x58, fastbins: 10, alignment: 16 },
    ArenaLayout { word: 4, top: 0x34, fastbins: 11, alignment: 16 },
    ArenaLayout { word: 4, top: 0x30, fastbins: 10, alignment: 8 },
    // From 2.43.
    ArenaLayout { word: 8, top: 0x08, fastbins: 0, alignment: 16 },
    ArenaLayout { word: 4, top: 0x08, fastbins: 0, alignment: 16 },
];

impl ArenaLayout {
    fn all(memory: &Memory) -> impl Iterator<Item = ArenaLayout> {
        let word = memory.word_size();
        LAYOUTS.into_iter().filter(move |layout| layout.word == word)
    }

    /// From 2.43, each `mremap` adds a header's size too much.
    pub fn counts_mmapped_bytes_exactly(self) -> bool {
        self.fastbins > 0
    }

    /// A bin is addressed as if it were a chunk, which puts the first one at `top`.
    fn last_bin(self) -> u64 {
        self.top + (BINS - 1) * 2 * self.word
    }

    fn next(self) -> u64 {
        self.last_bin() + 4 * self.word + BINMAP_BYTES
    }
}

#[derive(Clone, Debug)]
pub struct MallocState {
    pub span: Span,
    pub layout: ArenaLayout,
    pub is_main: bool,
    pub is_locked: bool,
    pub is_contiguous: bool,
    /// `None` until the arena first takes memory.
    pub top: Option<Addr>,
    pub system_mem: u64,
    pub max_system_mem: u64,
    next: Addr,
}

impl MallocState {
    fn read(memory: &Memory, address: Addr, layout: ArenaLayout) -> Option<MallocState> {
        let word = layout.word;
        let view = memory.view(Span::sized(address, layout.next() + 5 * word));
        let field = |offset: u64| view.word(address.checked_add(offset)?);
        let is_empty = |bin: u64| {
            let own = address.checked_add(bin);
            own.is_some() && field(bin + 2 * word) == own && field(bin + 3 * word) == own
        };
        let is_linked = |index: &u64| field(layout.top + (2 * index + 2) * word).unwrap_or(0) != 0;
        // Empty or not, a bin's neighbours lead back to it. One of the two may be half linked.
        let is_bin = |bin: u64| {
            let back = |link, reverse| memory.word_at(field(bin + link * word)?, reverse);
            [back(2, 3), back(3, 2)].contains(&Some(address.wrapping_add(bin)))
        };
        // A bin in the place of the bitmap means that the last bin is yet to come.
        if !is_empty(layout.last_bin())
            || is_bin(layout.last_bin() + 2 * word)
            || ((0..BINS).filter(is_linked).count() as u64) < BINS - 2
        {
            return None;
        }
        let top = Some(field(layout.top)?).filter(|top| *top != address + layout.top);
        let sizes = layout.next() + sizes_index(|index| field(layout.next() + index * word)) * word;
        Some(MallocState {
            span: Span::sized(address, sizes + 2 * word),
            layout,
            is_main: memory.word(align_down(address, 0x1000)) != Some(address)
                || address % 0x1000 > 0x40,
            is_locked: view.u32(address)? != 0,
            is_contiguous: view.u32(address + FLAGS_OFFSET)? & NONCONTIGUOUS == 0,
            top,
            system_mem: field(sizes)?,
            max_system_mem: field(sizes + word)?,
            next: field(layout.next())?,
        })
    }

    /// The arena that the first heap of a thread arena names, whatever its layout.
    pub fn in_heap(memory: &Memory, address: Addr) -> Option<MallocState> {
        ArenaLayout::all(memory).find_map(|layout| MallocState::read(memory, address, layout))
    }

    pub fn address(&self) -> Addr {
        self.span.start
    }

    /// The chunk size and the first chunk of each fastbin that holds any.
    pub fn fastbins(&self, memory: &Memory) -> Vec<(u64, Addr)> {
        let ArenaLayout { word, top, fastbins, .. } = self.layout;
        let first = self.address() + top - fastbins * word;
        let bin = |index| Some(((index + 2) * 2 * word, memory.word_at(first, index)?));
        (0..fastbins).filter_map(bin).filter(|(_, head)| *head != 0).collect()
    }

    /// This arena and those that follow it in the ring, as far as they can be read.
    pub fn ring(&self, memory: &Memory) -> Vec<MallocState> {
        let (mut ring, mut seen) = (vec![self.clone()], FxHashSet::default());
        let mut next = self.next;
        while next != self.address() && seen.insert(next) && ring.len() < MOST_ARENAS {
            let state = MallocState::read(memory, next, self.layout);
            let Some(state) = state.filter(|state| !state.is_main) else { break };
            next = state.next;
            ring.push(state);
        }
        ring
    }
}

/// How many words after `next` the two sizes stand. `next_free` and then `attached_threads` came
/// between, in some builds by backport. Neither is a size: the one is null or lies just past the
/// start of a heap, and the other is small.
fn sizes_index(field: impl Fn(u64) -> Option<u64>) -> u64 {
    const SMALLEST_SIZE: u64 = 0x1000;
    let value = |index| field(index).unwrap_or(0);
    let is_size = |index| value(index) >= SMALLEST_SIZE && value(index + 1) >= value(index);
    let is_first = value(1) % SMALLEST_SIZE == 0 && is_size(1);
    let is_second = is_size(2) && (value(2) >= 4 * SMALLEST_SIZE || value(3) == value(2));
    if is_first { 1 } else { 3 - u64::from(is_second) }
}

/// One for each copy of glibc in the process.
pub fn main_arenas(dump: &Dump) -> Result<Vec<MallocState>> {
    let is_libc = |module: &&Module| {
        ["libc.so", "libc-", "ld-musl"].iter().any(|name| module.name().starts_with(name))
    };
    let is_static = dump.auxv.get(Auxv::BASE).is_none_or(|base| base == 0);
    let has_libc = dump.modules.iter().filter(is_libc).any(|module| !module.data.is_empty());
    let modules = dump
        .modules
        .iter()
        .filter(|module| !has_libc || is_libc(module) || (module.is_executable && is_static));
    let mut found = Vec::new();
    for data in modules.flat_map(|module| &module.data) {
        found.extend(search(dump, *data, MODULE_SEARCH)?);
    }
    if found.is_empty() && !has_libc {
        let writable = dump.memory.mappings().iter().filter(|mapping| mapping.permissions.write);
        let mut spans: Vec<Span> = writable.map(|mapping| mapping.span).collect();
        spans.order_by_key(|span| span.len());
        for span in spans {
            found = search(dump, span, BLIND_SEARCH)?;
            if !found.is_empty() {
                break;
            }
        }
    }
    found.order_by_key(|arena| !arena.is_contiguous);
    Ok(found)
}

fn search(dump: &Dump, span: Span, most: u64) -> Result<Vec<MallocState>> {
    dump.context.check()?;
    let memory = &dump.memory;
    let header = 2 * memory.word_size();
    let words = memory.words(span.intersect(Span::sized(span.start, most)));
    let empty_bins = words.filter(|(address, word)| word.wrapping_add(header) == *address);
    Ok(empty_bins.filter_map(|(_, bin)| main_arena_ending_in(memory, bin)).collect())
}

/// The ring leads back to the arena's start, which tells how much precedes `top`.
fn main_arena_ending_in(memory: &Memory, last_bin: Addr) -> Option<MallocState> {
    let read = |layout: ArenaLayout| {
        MallocState::read(memory, last_bin.checked_sub(layout.last_bin())?, layout)
    };
    let states: Vec<MallocState> = ArenaLayout::all(memory).filter_map(read).collect();
    if states.iter().any(|state| !state.is_main) {
        return None;
    }
    let is_whole =
        |state: &&MallocState| state.next == state.address() || state.ring(memory).len() > 1;
    // Where the next arena is lost, only the lock, the flags and the fastbins are left to judge by.
    let is_plausible = |state: &&MallocState| {
        let is_small = |offset| memory.u32(state.address() + offset).is_some_and(|value| value < 8);
        let is_chunk = |(_, head): &(u64, Addr)| memory.mapping_at(*head).is_some();
        is_small(0)
            && is_small(FLAGS_OFFSET)
            && state.fastbins(memory).iter().all(is_chunk)
            && state.top.is_some_and(|top| memory.mapping_at(top).is_some())
    };
    states.iter().find(is_whole).or_else(|| states.iter().find(is_plausible)).cloned()
}
