//! Finds an allocator state by its `usedpools` table, and from there its arenas and radix tree.

use super::layout::{ArenaObject, Geometry, PoolHeader, SMALLEST_POOL};
use crate::base::{Addr, Span, align_up};
use crate::dump::{Memory, View};

/// `usedpools` has two links for each of at least 32 size classes.
const SHORTEST_TABLE_WORDS: u64 = 64;
/// The array of arenas starts with this many entries, and doubles.
const INITIAL_ARENAS: u64 = 16;
const MOST_ARENAS: u64 = 1 << 24;
/// From the end of `usedpools` to past the first entry of the radix tree's root, from 3.12 on.
const STATE_TAIL: u64 = 4096;
/// The radix tree covers 48 address bits in early releases of 3.10, and 64 since.
const RADIX_ADDRESS_BITS: [u32; 2] = [64, 48];
/// Each covers at least 256 MiB of addresses.
const MOST_RADIX_LEAVES: usize = 1024;

/// The heads of the lists of partly used pools, one for each size class.
pub struct UsedPools {
    pub span: Span,
    pub geometry: Geometry,
    /// Some of those pools, with the index of the arena that each names.
    samples: Vec<(Addr, u64)>,
}

/// The array of `arena_object`.
#[derive(Clone, Copy)]
pub struct ArenaArray {
    pub address: Addr,
    pub len: u64,
    /// Whether it belongs to one `_obmalloc_state`, as from 3.12 on, and not to loose statics.
    pub in_state: bool,
}

/// The head of a list poses as a pool whose links are the two words at `slot`.
fn sentinel(slot: Addr, word: u64) -> Addr {
    slot.wrapping_sub(2 * word)
}

impl UsedPools {
    /// Looks at one word in 64, which cannot step over a table.
    pub fn find(memory: &Memory, span: Span) -> Option<UsedPools> {
        let word = memory.word_size();
        let stride = SHORTEST_TABLE_WORDS * word;
        memory.pieces(span).find_map(|view| {
            let probes = (align_up(view.start, word)..view.span().end).step_by(stride as usize);
            probes.filter(|probe| is_link(view, *probe) && fills_a_table(view, *probe)).find_map(
                |probe| {
                    let slots = probe.saturating_sub(stride)..probe.saturating_add(stride);
                    slots.step_by(word as usize).find_map(|slot| UsedPools::through(memory, slot))
                },
            )
        })
    }

    /// The table in which `slot` heads a list that is not empty.
    fn through(memory: &Memory, slot: Addr) -> Option<UsedPools> {
        let word = memory.word_size();
        let (_, header) = first_pool(memory, slot)?;
        let geometry = Geometry::of(&header, word)?;
        let start = slot.checked_sub(2 * word * header.size_class)?;
        // Early releases of 2.7 stop at blocks of 256 bytes, and other variables follow their table.
        let shortest = Span::sized(start, SHORTEST_TABLE_WORDS * word);
        let next = memory.view(Span::sized(shortest.end, 2 * word));
        let goes_on = next.words().any(|(slot, _)| is_link(next, slot));
        let span =
            if goes_on { Span::sized(start, 2 * word * geometry.size_classes()) } else { shortest };
        let heads = (span.start..span.end).step_by(2 * word as usize);
        let pools = heads.filter_map(|slot| first_pool(memory, slot));
        let samples = pools.map(|(pool, header)| (pool, header.arena_index)).collect();
        Some(UsedPools { span, geometry, samples })
    }

    /// The array follows the table in a state. Otherwise it is among `statics`, the addresses that
    /// its module points at.
    pub fn arenas(&self, memory: &Memory, statics: &[Addr]) -> Option<ArenaArray> {
        if let Some(address) = memory.word(self.span.end).filter(|at| self.is_array(memory, *at)) {
            let len = memory.word_at(self.span.end, 1).map(|len| u64::from(len as u32));
            let len = len.filter(|len| {
                len.is_power_of_two() && (INITIAL_ARENAS..=MOST_ARENAS).contains(len)
            });
            let len = len.unwrap_or_else(|| measure_array(memory, address));
            return Some(ArenaArray { address, len, in_state: true });
        }
        let address = statics.iter().copied().find(|at| self.is_array(memory, *at))?;
        Some(ArenaArray { address, len: measure_array(memory, address), in_state: false })
    }

    fn is_array(&self, memory: &Memory, array: Addr) -> bool {
        // A second and a third sample outvote a damaged pool.
        self.samples.iter().take(3).any(|(pool, index)| {
            let pools = ArenaObject::read(memory, array, *index)
                .and_then(|arena| arena.pools(&self.geometry));
            pools.is_some_and(|pools| pools.contains(*pool))
        })
    }

    /// The blocks that hold the nodes of the radix tree, which 64-bit builds have from 3.10 on.
    pub fn radix_nodes(
        &self,
        memory: &Memory,
        array: &ArenaArray,
        statics: &[Addr],
        arenas: &[Span],
    ) -> Vec<Addr> {
        if self.geometry.pool_size == SMALLEST_POOL {
            return Vec::new();
        }
        let tail: Vec<Addr> =
            memory.words(Span::sized(self.span.end, STATE_TAIL)).map(|(_, word)| word).collect();
        let middles = if array.in_state { &tail } else { statics };
        let is_in_arena = |at: &Addr| Span::search(arenas, *at, |arena| *arena).is_some();
        let mut middles = middles.iter().copied().filter(|middle| !is_in_arena(middle));
        let nodes = middles.find_map(|middle| {
            RADIX_ADDRESS_BITS
                .into_iter()
                .find_map(|bits| radix_branch(memory, middle, bits, arenas))
        });
        nodes.unwrap_or_default()
    }
}

/// The leaves of the node `middle`, and then that node, if they record the arenas.
fn radix_branch(
    memory: &Memory,
    middle: Addr,
    address_bits: u32,
    arenas: &[Span],
) -> Option<Vec<Addr>> {
    let arena_bits = arenas.first()?.len().trailing_zeros();
    let interior_bits = address_bits.checked_sub(arena_bits)?.div_ceil(3);
    let leaf_bits = (address_bits - arena_bits).checked_sub(2 * interior_bits)?;
    let is_recorded = |arena: &&Span| {
        let number = arena.start >> arena_bits;
        let leaf = memory.word_at(middle, (number >> leaf_bits) % (1 << interior_bits));
        let entry = leaf.and_then(|leaf| leaf.checked_add(8 * (number % (1 << leaf_bits))));
        let offset = (arena.start % arena.len()) as u32;
        entry.and_then(|at| memory.u32(at)) == Some(if offset == 0 { u32::MAX } else { offset })
    };
    // One arena may be on its way in or out.
    arenas.iter().take(2).find(is_recorded)?;
    // An aligned arena is recorded as -1, which many objects hold too. But a true node is a large
    // block with nothing in it but a few leaves.
    let node = memory.view(Span::sized(middle, memory.word_size() << interior_bits));
    let leaves = node.words().map(|(_, leaf)| leaf).filter(|leaf| *leaf != 0);
    let leaves: Vec<Addr> = leaves.take(MOST_RADIX_LEAVES + 1).collect();
    let is_node = leaves.len() <= MOST_RADIX_LEAVES
        && leaves.iter().all(|leaf| memory.bytes(*leaf, 8 << leaf_bits).is_some())
        && arenas.iter().filter(is_recorded).count() + 1 >= arenas.len();
    is_node.then(|| [leaves, vec![middle]].concat())
}

fn is_link(view: View<'_>, slot: Addr) -> bool {
    let word = view.word_size;
    view.word(slot).is_some_and(|link| {
        (link != 0 && link.is_multiple_of(SMALLEST_POOL))
            || link == sentinel(slot, word)
            || link == sentinel(slot.wrapping_sub(word), word)
    })
}

fn fills_a_table(view: View<'_>, probe: Addr) -> bool {
    let links = |step: u64| {
        let slots = (1..SHORTEST_TABLE_WORDS).map(|n| probe.wrapping_add(n.wrapping_mul(step)));
        slots.take_while(|slot| is_link(view, *slot)).count() as u64
    };
    links(view.word_size) + 1 + links(view.word_size.wrapping_neg()) >= SHORTEST_TABLE_WORDS / 2
}

/// The pool at the head of the list at `slot`, if it links back.
fn first_pool(memory: &Memory, slot: Addr) -> Option<(Addr, PoolHeader)> {
    let pool = memory.word(slot).filter(|pool| pool.is_multiple_of(SMALLEST_POOL))?;
    let header = PoolHeader::read(memory.around(pool)?, pool)?;
    (header.previous == sentinel(slot, memory.word_size())).then_some((pool, header))
}

/// The array doubles only to use its first new entry at once.
fn measure_array(memory: &Memory, array: Addr) -> u64 {
    let was_used = |index| ArenaObject::read(memory, array, index).is_some_and(|e| e.was_used());
    let mut len = INITIAL_ARENAS;
    while len < MOST_ARENAS && was_used(len) {
        len *= 2;
    }
    len
}
