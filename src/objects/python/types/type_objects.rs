//! Finds every type object, in static data and on the heap, and how objects sit in their blocks.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::allocators::Allocator;
use crate::base::{Addr, Result, Span, parallel};
use crate::dump::View;
use crate::heap::{Heap, Shard};
use crate::objects::python::reading::{ReadField, Reader, RefCount, flag};

/// Words before a type object: two debug headers, managed pointers and the collector's header.
const LONGEST_PREFIX: u64 = 10;
const LARGEST_INSTANCE: u64 = 1 << 24;

/// What comes between the start of a block and its object.
#[derive(Clone, Copy, Debug)]
pub struct BlockHeaders {
    /// The size of the collector's header, which depends on the compiler before 3.8.
    pub gc: u64,
    /// Whether the debug hooks of the allocators put headers of their own first.
    pub debug: bool,
}

impl BlockHeaders {
    /// Where the memory that CPython asked for starts.
    #[inline(always)]
    pub fn payload(self, view: View, block: Span) -> Addr {
        if self.debug { past_debug_headers(view, block.start) } else { block.start }
    }
}

/// A debug header is the size, a letter for the API and guard bytes. A large object has two.
fn past_debug_headers(view: View, start: Addr) -> Addr {
    let word = view.word_size;
    let is_header = |at: Addr| match view.slice(at.wrapping_add(word), word) {
        Some([b'r' | b'm' | b'o', guard @ ..]) => {
            guard.iter().all(|byte| matches!(byte, 0xfb | 0xfd))
        }
        _ => false,
    };
    (0..2).fold(start, |at, _| if is_header(at) { at + 2 * word } else { at })
}

pub struct TypeObjects {
    /// In address order.
    pub addresses: Vec<Addr>,
    pub headers: BlockHeaders,
    /// From 3.12 the interpreter holds the dicts of the built-in types.
    detached_dicts: FxHashMap<Addr, Addr>,
}

impl TypeObjects {
    pub fn find(py: &Reader, heap: &Heap) -> Result<TypeObjects> {
        let in_shard = |shard: Shard| py.context().check().map(|()| in_blocks(py, shard));
        let on_heap = parallel::try_map(heap.shards(), in_shard)?.concat();
        let headers = on_heap
            .iter()
            .filter(|(address, _)| py.type_of(*address) == py.runtime.type_type)
            .filter(|(address, _)| py.field(*address, py.layout.tp_flags) & flag::HEAP_TYPE != 0)
            .filter_map(|(address, start)| {
                let payload = past_debug_headers(py.around(*start), *start);
                Some(BlockHeaders { gc: address.checked_sub(payload)?, debug: payload != *start })
            });
        let mut votes = FxHashMap::default();
        headers.for_each(|headers| *votes.entry((headers.gc, headers.debug)).or_insert(0u64) += 1);
        let winner = votes.into_iter().max_by_key(|(headers, votes)| (*votes, *headers));
        let (gc, debug) = winner.map_or((2 * py.word, false), |(headers, _)| headers);

        let mut addresses: Vec<Addr> = on_heap.into_iter().map(|(address, _)| address).collect();
        add_static_types(py, &mut addresses);
        addresses.sort_unstable();
        addresses.dedup();
        let detached_dicts = detached_dicts(py, &addresses);
        Ok(TypeObjects { addresses, headers: BlockHeaders { gc, debug }, detached_dicts })
    }

    pub fn dict(&self, py: &Reader, class: Addr) -> Addr {
        self.detached_dicts
            .get(&class)
            .copied()
            .unwrap_or_else(|| py.field(class, py.layout.tp_dict))
    }
}

/// Whether the fields at `address`, its own type aside, could be a type object's.
#[inline]
fn has_type_fields(py: &Reader, view: View, address: Addr) -> bool {
    let layout = &py.layout;
    let field = |offset| view.field(address, offset);
    (layout.object_size..LARGEST_INSTANCE).contains(&field(layout.tp_basicsize))
        && field(layout.tp_itemsize) < LARGEST_INSTANCE
        && field(layout.tp_flags) >> 32 == 0
        && field(layout.tp_name) > 0xffff
        && !matches!(py.count(view, address), RefCount::Is(0) | RefCount::Nonsense)
}

/// Each type object with the start of its block.
fn in_blocks(py: &Reader, shard: Shard) -> Vec<(Addr, Addr)> {
    let layout = &py.layout;
    let mut found = Vec::new();
    for placed in shard.runs {
        let view = py.around(placed.run.span().start);
        let is_large = |span: Span| span.len() >= layout.type_size;
        // The blocks of a pool have one size.
        if placed.allocator == Allocator::Pymalloc && !is_large(placed.run.block(0)) {
            continue;
        }
        for block in placed.blocks().filter(|block| is_large(block.span) && !block.state.is_free())
        {
            let start = block.span.start;
            let view =
                if view.span().contains(start) { view } else { py.around(start) }.clip(block.span);
            let is_type = |address: &Addr| {
                view.field(*address, layout.tp_flags) & flag::READY != 0
                    && has_type_fields(py, view, *address)
                    && py.is(*address, flag::TYPE)
                    && py.is(py.type_of(*address), flag::TYPE)
            };
            let places = (0..=LONGEST_PREFIX).map(|words| start.wrapping_add(words * py.word));
            found.extend(places.into_iter().find(is_type).map(|address| (address, start)));
        }
    }
    found
}

fn add_static_types(py: &Reader, addresses: &mut Vec<Addr>) {
    let (layout, modules) = (&py.layout, &py.dump.modules);
    // The metatypes are in order.
    let instances_of = |spans: &[Span], metatypes: &[Addr]| -> Vec<Addr> {
        let (Some(first), Some(last)) = (metatypes.first(), metatypes.last()) else {
            return Vec::new();
        };
        let in_view = |view: View| {
            let mut found = Vec::new();
            view.each_word_in(Span::new(*first, last.saturating_add(1)), |at, word| {
                let address = at.wrapping_sub(layout.ob_type);
                if metatypes.binary_search(&word).is_ok()
                    && view.field(address, layout.ob_size) == 0
                    && has_type_fields(py, view, address)
                {
                    found.push(address);
                }
            });
            found
        };
        parallel::flat_map(spans.iter().flat_map(|span| py.memory().pieces(*span)), in_view)
    };
    let data: Vec<Span> = modules.iter().flat_map(|module| module.data.clone()).collect();
    let type_type = py.runtime.type_type;
    let plain = instances_of(&data, &[type_type]);

    // A static type with another metatype shares its library with plain ones.
    let mut extensions: Vec<Span> = plain
        .iter()
        .filter_map(|address| py.dump.module_at(*address))
        .flat_map(|module| module.data.clone())
        .collect();
    extensions = Span::merge(extensions);
    addresses.extend(plain);
    let is_other_metatype = |address: &&Addr| {
        **address != type_type && py.field(**address, layout.tp_flags) & flag::TYPE != 0
    };
    let mut metatypes: Vec<Addr> = addresses.iter().filter(is_other_metatype).copied().collect();
    metatypes.sort_unstable();
    addresses.extend(instances_of(&extensions, &metatypes));
}

/// The main interpreter's state is static data, and has each such dict soon after its type.
fn detached_dicts(py: &Reader, addresses: &[Addr]) -> FxHashMap<Addr, Addr> {
    if py.version < (3, 12) {
        return FxHashMap::default();
    }
    let lacks_dict = |address: &Addr| py.field(*address, py.layout.tp_dict) == 0;
    let wanted: FxHashSet<Addr> = addresses.iter().copied().filter(lacks_dict).collect();
    let mentions = py.static_words().filter(|(_, word)| wanted.contains(word));
    let with_dict = mentions.map(|(at, class)| (class, py.field(at, py.layout.static_type_dict)));
    with_dict.filter(|(_, dict)| py.get(*dict, "__doc__").is_some()).collect()
}
