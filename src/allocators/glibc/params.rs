//! Finds `mp_`, which tells where the main heap starts and how many chunks are mmapped.

use super::arena::MallocState;
use super::chunk::{Chunks, FLAGS, PREV_INUSE};
use crate::base::{Addr, Span, Totals, align_down, align_up};
use crate::dump::Dump;

/// The two are variables of one source file, so the linker keeps them close.
const REACH: u64 = 0x1000;
const MOST_FAR_PLACES: usize = 4 << 20;
/// Good evidence, since few programs change it.
const DEFAULT_MMAP_MAX: u32 = 0x10000;
/// `n_mmaps`, `n_mmaps_max`, `max_n_mmaps` and `no_dyn_threshold`.
const COUNTERS_BYTES: u64 = 16;

/// Places in words after the counters.
struct ParamsLayout {
    page_size: Option<u64>,
    /// Followed by its maximum.
    mmapped_mem: u64,
    /// `max_total_mem`, which is always zero.
    unused: Option<u64>,
    sbrk_base: u64,
}

const LAYOUTS: [ParamsLayout; 3] = [
    ParamsLayout { page_size: Some(0), mmapped_mem: 1, unused: Some(3), sbrk_base: 4 },
    ParamsLayout { page_size: None, mmapped_mem: 0, unused: Some(2), sbrk_base: 3 },
    ParamsLayout { page_size: None, mmapped_mem: 0, unused: None, sbrk_base: 2 },
];

#[derive(Clone, Copy, Debug)]
pub struct Params {
    pub mmapped: Totals,
    /// The first address that the main arena got, if it got any.
    pub sbrk_base: Option<Addr>,
}

pub fn find(dump: &Dump, main: &MallocState) -> Option<Params> {
    let read = |at: Addr| LAYOUTS.iter().find_map(|layout| read(dump, main, at, layout));
    let has_default_limit =
        |at: &Addr| dump.memory.u32(at.wrapping_add(4)) == Some(DEFAULT_MMAP_MAX);
    let places = |span: Span| (span.start..span.end).step_by(4);
    let near = Span::new(main.address().saturating_sub(REACH), main.span.end.saturating_add(REACH));
    let near = near.subtract(&[main.span]).into_iter().flat_map(places);
    // Old versions keep it in `.bss`, which in a static program may be far from the arena.
    let data = dump.module_at(main.address()).into_iter().flat_map(|module| &module.data);
    let pieces = data.flat_map(|span| dump.memory.pieces(*span));
    let far = pieces.flat_map(|piece| places(piece.span())).take(MOST_FAR_PLACES);
    let mut defaults = near.clone().chain(far).filter(has_default_limit);
    defaults.find_map(read).or_else(|| near.into_iter().find_map(read))
}

fn read(dump: &Dump, main: &MallocState, at: Addr, layout: &ParamsLayout) -> Option<Params> {
    let memory = &dump.memory;
    let counter = |index: u64| memory.u32(at.checked_add(4 * index)?);
    let fields = align_up(at.checked_add(COUNTERS_BYTES)?, memory.word_size());
    let field = |index| memory.word_at(fields, index);
    let (count, limit, most_count) = (counter(0)?, counter(1)?, counter(2)?);
    let (bytes, most_bytes) = (field(layout.mmapped_mem)?, field(layout.mmapped_mem + 1)?);
    let base = field(layout.sbrk_base)?;
    let is_default = limit == DEFAULT_MMAP_MAX;
    let is_base = match main.top {
        None => base == 0 && is_default,
        Some(top) if main.is_contiguous => top.checked_sub(base)? <= main.max_system_mem,
        Some(_) => {
            memory.mapping_at(base)?.permissions.write
                && (is_default || dump.module_at(base).is_none())
        }
    };
    let grain = if main.layout.counts_mmapped_bytes_exactly() {
        dump.page_size()
    } else {
        2 * memory.word_size()
    };
    let starts_heap = || {
        let chunks = Chunks::new(dump, main.layout.alignment);
        let first = chunks.first_at(base);
        let is_first = |head| head & FLAGS == PREV_INUSE && head & !FLAGS <= main.system_mem;
        chunks.footer(first) == Some(0) && chunks.head(first).is_some_and(is_first)
    };
    let fits = is_base
        && counter(3)? <= 1
        && count <= most_count.saturating_add(1)
        && (most_count == 0) == (most_bytes == 0)
        && (bytes | most_bytes) % grain == 0
        && (is_default || (counter(3)? == 1 && starts_heap()))
        && layout.page_size.is_none_or(|index| field(index) == Some(dump.page_size()))
        && layout.unused.is_none_or(|index| field(index) == Some(0));
    let mmapped = Totals { count: count.into(), bytes: align_down(bytes, dump.page_size()) };
    fits.then_some(Params { mmapped, sbrk_base: main.top.map(|_| base) })
}
