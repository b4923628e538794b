//! The two-level table from pages to their descriptors that jemalloc and tcmalloc both keep, with
//! its root in static data.

use crate::base::{Addr, Order, Result, Span};
use crate::dump::{Dump, Memory, View};

const ADDRESS_BITS: u32 = 48;
/// The root is nearly empty, so some leaf has this many null entries on one side.
const QUIET_ENTRIES: u64 = 16;
/// So many of a leaf's entries are tried, since a thread may be changing one.
const TRIED_ENTRIES: usize = 4;

pub struct PageTable {
    pub page_shift: u32,
    pub root: Span,
    /// Each leaf, with the number of its first page.
    leaves: Vec<(Span, u64)>,
}

impl PageTable {
    /// Finds the table among static `pointers`, by a leaf whose first entries name their own pages.
    /// An entry in use has one of `descriptor_bits`.
    /// `page_of` gives the number of the first page that an entry describes, for a page shift.
    pub fn find(
        dump: &Dump,
        pointers: &[(Addr, Addr)],
        page_shifts: &[u32],
        descriptor_bits: u64,
        page_of: impl Fn(u64, u32) -> Option<u64>,
    ) -> Result<Option<PageTable>> {
        let memory = &dump.memory;
        let is_null = |span| memory.words(span).all(|(_, word)| word == 0);
        let quiet = 8 * QUIET_ENTRIES;
        for (slot, leaf) in pointers.iter().copied() {
            let sides = [slot.saturating_sub(quiet), slot.saturating_add(8)];
            if !sides.iter().any(|side| is_null(Span::sized(*side, quiet))) {
                continue;
            }
            dump.context.check()?;
            let longest = Span::sized(leaf, 8 << leaf_bits(page_shifts[0]));
            let in_use = entries(memory, longest).filter(|(_, entry)| entry & descriptor_bits != 0);
            let shifted = |entry| page_shifts.iter().map(move |shift| (entry, shift));
            let table =
                in_use.take(TRIED_ENTRIES).flat_map(shifted).find_map(|((at, entry), shift)| {
                    let (page, bits) = (page_of(entry, *shift)?, leaf_bits(*shift));
                    let is_own = page % (1 << bits) == (at - leaf) / 8
                        && page >> (ADDRESS_BITS - shift) == 0
                        && memory.mapping_at(page << shift).is_some();
                    let root = slot.checked_sub(8 * (page >> bits)).filter(|_| is_own)?;
                    Some(PageTable::read(memory, root, *shift))
                });
            if table.is_some() {
                return Ok(table);
            }
        }
        Ok(None)
    }

    fn read(memory: &Memory, root: Addr, page_shift: u32) -> PageTable {
        let leaf_bits = leaf_bits(page_shift);
        let root = Span::sized(root, 8 << (ADDRESS_BITS - page_shift - leaf_bits));
        let leaf = |(slot, leaf): (Addr, u64)| {
            (Span::sized(leaf, 8 << leaf_bits), ((slot - root.start) / 8) << leaf_bits)
        };
        let mut leaves: Vec<_> = entries(memory, root).map(leaf).collect();
        leaves.retain(|(leaf, _)| leaf.start.is_multiple_of(8));
        leaves.sort_unstable();
        leaves.dedup_by(|next, kept| next.0.overlaps(kept.0));
        leaves.order_by_key(|(_, first)| *first);
        PageTable { page_shift, root, leaves }
    }

    pub fn leaves(&self) -> impl Iterator<Item = Span> {
        self.leaves.iter().map(|(leaf, _)| *leaf)
    }

    /// The leaf whose first page starts at `address`.
    pub fn leaf_from(&self, address: Addr) -> Option<Addr> {
        let place =
            self.leaves.binary_search_by_key(&address, |(_, first)| first << self.page_shift);
        Some(self.leaves[place.ok()?].0.start)
    }

    pub fn is_whole(&self, memory: &Memory) -> bool {
        self.leaves().all(|leaf| memory.around(leaf.start).is_some())
    }

    /// Each page's address with its entry, in address order.
    pub fn pages(&self, dump: &Dump) -> Result<Vec<(Addr, u64)>> {
        let mut pages = Vec::new();
        for (leaf, first) in &self.leaves {
            dump.context.check()?;
            let page = |slot: Addr| (first + (slot - leaf.start) / 8) << self.page_shift;
            pages.extend(entries(&dump.memory, *leaf).map(|(slot, entry)| (page(slot), entry)));
        }
        Ok(pages)
    }
}

fn leaf_bits(page_shift: u32) -> u32 {
    (ADDRESS_BITS - page_shift).div_ceil(2)
}

/// The words of `span` that are not null. Most are, so they are stepped over in blocks.
pub fn entries(memory: &Memory, span: Span) -> impl Iterator<Item = (Addr, u64)> {
    static NULLS: [u8; 512] = [0; 512];
    memory.pieces(span).flat_map(|view| {
        let blocks = view.bytes.chunks(NULLS.len()).zip(0u64..);
        blocks.filter(|(bytes, _)| !NULLS.starts_with(bytes)).flat_map(move |(bytes, index)| {
            let block = View { start: view.start + index * NULLS.len() as u64, bytes, ..view };
            block.words().filter(|(_, word)| *word != 0)
        })
    })
}
