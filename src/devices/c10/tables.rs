//! The containers of one allocator. They move between releases, so each is known by its shape.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Addr, Span};
use crate::dump::Memory;
use crate::heap::Heap;

/// The header of a `std::set` and its nodes, by words.
const PARENT: u64 = 1;
const LEFT: u64 = 2;
const RIGHT: u64 = 3;
const COUNT: u64 = 4;
const VALUE: u64 = 4;

/// An entry of a flat hash table starts with a byte that is negative if it is empty. In the set of
/// active blocks a pointer follows; in the map of private pools, two words of id and a pointer.
const ACTIVE_ENTRY: u64 = 16;
const POOL_ENTRY: u64 = 32;
const PRIVATE_POOL_SIZES: std::ops::Range<u64> = 128..1024;

/// A `BlockPool` starts with one to three sets, and then says whether it is the small one.
const SET_SIZE: u64 = 48;
const SET_HEADER: u64 = 8;
const MOST_SETS: u64 = 4;

#[derive(Default)]
pub(super) struct Tables {
    pub has_pools: bool,
    /// What may be the records of blocks: those in a pool's sets, and those in a hash table.
    pub pooled: FxHashSet<Addr>,
    pub active: Vec<Addr>,
    /// By the address of the `PrivatePool`.
    pub private_pools: FxHashMap<Addr, [u64; 2]>,
}

impl Tables {
    pub fn read(memory: &Memory, heap: &Heap, allocator: Span) -> Tables {
        let block_from = |address: Addr| {
            let block = heap.used_block_at(address)?;
            (block.span.start == address).then_some(block.span)
        };
        let mut tables = Tables::default();
        tables.has_pools = tables.add_sets(memory, heap, allocator);
        let pointed: FxHashSet<Span> =
            memory.words(allocator).filter_map(|(_, word)| block_from(word)).collect();
        for table in pointed.into_iter().map(|span| memory.view(span)) {
            let entries = |size: u64| {
                let starts = (table.start..table.span().end).step_by(size as usize);
                let full = starts.filter(move |at| table.u8(*at).is_some_and(|it| it as i8 >= 0));
                full.filter_map(move |at| Some((at, block_from(table.u64(at + size - 8)?)?)))
            };
            tables.active.extend(entries(ACTIVE_ENTRY).map(|(_, record)| record.start));
            for (entry, pool) in entries(POOL_ENTRY) {
                if PRIVATE_POOL_SIZES.contains(&pool.len()) && tables.add_sets(memory, heap, pool) {
                    let id = [8, 16].map(|offset| table.u64(entry + offset).unwrap_or(0));
                    tables.private_pools.entry(pool.start).or_insert(id);
                }
            }
        }
        tables
    }

    /// Whether the block has any.
    fn add_sets(&mut self, memory: &Memory, heap: &Heap, block: Span) -> bool {
        let headers: Vec<Addr> =
            memory.words(block).map(|(at, _)| at).filter(|at| is_set(memory, *at)).collect();
        for header in &headers {
            let word = |node: Addr, index| memory.word_at(node, index).filter(|it| *it != 0);
            let mut pending: Vec<Addr> = word(*header, PARENT).into_iter().collect();
            for _ in 0..word(*header, COUNT).unwrap_or(0).min(heap.len() as u64) {
                let Some(node) = pending.pop() else { break };
                self.pooled.extend(word(node, VALUE));
                pending.extend([LEFT, RIGHT].into_iter().filter_map(|side| word(node, side)));
            }
        }
        !headers.is_empty()
    }
}

fn is_set(memory: &Memory, header: Addr) -> bool {
    let word = |index| memory.word_at(header, index);
    memory.u32(header) == Some(0)
        && match word(PARENT) {
            Some(0) => {
                [word(LEFT), word(RIGHT), word(COUNT)] == [Some(header), Some(header), Some(0)]
            }
            root => root.and_then(|root| memory.word_at(root, PARENT)) == Some(header),
        }
}

pub(super) struct Pool {
    pub is_small: bool,
    /// Before expandable segments, it had only the set of free blocks.
    pub has_unmapped: bool,
}

pub(super) fn read_pool(memory: &Memory, pool: Addr) -> Option<Pool> {
    let has_set = |number: &u64| is_set(memory, pool.wrapping_add(number * SET_SIZE + SET_HEADER));
    let sets = Some((0..MOST_SETS).take_while(has_set).count() as u64).filter(|it| *it > 0)?;
    let flag = memory.u8(pool.wrapping_add(sets * SET_SIZE)).filter(|it| *it <= 1)?;
    Some(Pool { is_small: flag == 1, has_unmapped: sets > 1 })
}
