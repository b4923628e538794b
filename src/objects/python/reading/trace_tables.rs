//! Reads tracemalloc's hash tables, which no header declares.

use super::reader::Reader;
use crate::base::Addr;
use crate::heap::{Block, Heap};

/// `_Py_hashtable_t` and its entries, by words.
struct TableLayout {
    entries: u64,
    bucket_count: u64,
    hash_function: u64,
}

const TABLE_3_6: TableLayout = TableLayout { entries: 1, bucket_count: 0, hash_function: 5 };
const TABLE_3_9: TableLayout = TableLayout { entries: 0, bucket_count: 1, hash_function: 4 };
const BUCKETS: u64 = 2;
/// Before 3.9 keys and values are inside an entry, and the table has their sizes.
const KEY_SIZE: u64 = 3;
const ENTRY_KEY: u64 = 2;
const FEWEST_BUCKETS: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableContent {
    /// From an address to its size and its traceback.
    Traces,
    /// From a domain, such as an extension's, to a table of traces.
    Domains,
    /// The set of all tracebacks.
    Tracebacks,
}

#[derive(Clone, Copy)]
pub struct TraceTable {
    pub address: Addr,
    pub content: TableContent,
}

pub struct TraceTableEntry {
    pub address: Addr,
    pub key: Addr,
    /// For a trace, the address of its size and its traceback.
    pub value: Addr,
}

fn table_layout(py: &Reader) -> &'static TableLayout {
    if py.version >= (3, 9) { &TABLE_3_9 } else { &TABLE_3_6 }
}

/// A traceback is a hash, a count in 4 bytes, then packed pairs of a file and a line.
pub fn traceback_frames(py: &Reader, traceback: Addr) -> impl Iterator<Item = (Addr, i64)> {
    let count = py.int_field(traceback, py.word) as u64 & 0xffff;
    (1..=count).map(move |number| {
        let frame = traceback.wrapping_add(number * (py.word + 4));
        (py.field(frame, 0), py.int_field(frame, py.word))
    })
}

/// The heap bounds every walk, so that a damaged table ends.
#[derive(Clone, Copy)]
pub struct TraceTableReader<'a> {
    pub py: &'a Reader,
    pub heap: &'a Heap,
}

impl TraceTableReader<'_> {
    pub fn is_table(self, address: Addr) -> bool {
        let (py, layout) = (self.py, table_layout(self.py));
        let Some(block) = self.heap.used_block_at(address) else {
            return false;
        };
        let buckets = py.nth(address, layout.bucket_count);
        let holds_buckets = |array: Block| array.span.len() / py.word >= buckets;
        block.span.len() < 32 * py.word
            && buckets.is_power_of_two()
            && buckets >= FEWEST_BUCKETS
            && py.runtime.module.span.contains(py.nth(address, layout.hash_function))
            && self.heap.block_at(py.nth(address, BUCKETS)).is_some_and(holds_buckets)
    }

    pub fn entries(self, table: Addr) -> impl Iterator<Item = TraceTableEntry> {
        let (py, layout) = (self.py, table_layout(self.py));
        let buckets = py.words(py.nth(table, BUCKETS), py.nth(table, layout.bucket_count));
        let chains = buckets.flat_map(|(_, first)| {
            std::iter::successors(Some(first), |entry| Some(py.field(*entry, 0)))
                .take_while(|entry| *entry != 0)
        });
        let count = py.nth(table, layout.entries).min(self.heap.len() as u64);
        chains.take(count as usize).map(move |address| {
            let value = if py.version >= (3, 9) {
                py.nth(address, ENTRY_KEY + 1)
            } else {
                address.wrapping_add(ENTRY_KEY * py.word).wrapping_add(py.nth(table, KEY_SIZE))
            };
            TraceTableEntry { address, key: py.nth(address, ENTRY_KEY), value }
        })
    }

    /// An address in each block that a table owns, itself included.
    pub fn parts(self, table: TraceTable) -> impl Iterator<Item = Addr> {
        let owned = move |entry: TraceTableEntry| {
            [
                entry.address,
                if table.content == TableContent::Tracebacks { entry.key } else { entry.value },
            ]
        };
        let entries = self.entries(table.address).flat_map(owned);
        [table.address, self.py.nth(table.address, BUCKETS)].into_iter().chain(entries)
    }
}
