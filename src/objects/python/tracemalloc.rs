//! Reads tracemalloc's hash tables, which no header declares and no symbol need name.

use rustc_hash::FxHashMap;

use super::Python;
use super::reader::Reader;
use super::roles::Storage;
use crate::base::{Addr, Totals};
use crate::heap::Block;
use crate::objects::{Labels, Site, TypeId};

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
enum Content {
    /// From an address to its size and its traceback.
    Traces,
    /// From a domain, such as numpy's, to a table of traces.
    Domains,
    /// The set of all tracebacks.
    Tracebacks,
}

#[derive(Clone, Copy)]
pub struct Table {
    pub address: Addr,
    content: Content,
}

struct Entry {
    address: Addr,
    key: Addr,
    /// For a trace, the address of its size and its traceback.
    value: Addr,
}

fn table_layout(py: &Reader) -> &'static TableLayout {
    if py.version >= (3, 9) { &TABLE_3_9 } else { &TABLE_3_6 }
}

/// A traceback is a hash, a count in 4 bytes, then packed pairs of a file and a line.
fn frames(py: &Reader, traceback: Addr) -> impl Iterator<Item = (Addr, i64)> {
    let count = py.int_field(traceback, py.word) as u64 & 0xffff;
    (1..=count).map(move |number| {
        let frame = traceback.wrapping_add(number * (py.word + 4));
        (py.field(frame, 0), py.int_field(frame, py.word))
    })
}

impl Python {
    fn is_table(&self, address: Addr) -> bool {
        let (py, layout) = (&self.py, table_layout(&self.py));
        let Some(block) = self.heap.block_at(address).filter(|block| !block.state.is_free()) else {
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

    fn table_entries(&self, table: Addr) -> impl Iterator<Item = Entry> {
        let (py, layout) = (&self.py, table_layout(&self.py));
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
            Entry { address, key: py.nth(address, ENTRY_KEY), value }
        })
    }

    fn classify(&self, address: Addr) -> Option<Table> {
        let py = &self.py;
        let is_traceback = |traceback| {
            self.class_of(traceback).is_none()
                && frames(py, traceback).next().is_some_and(|(file, _)| py.text(file).is_some())
        };
        let entry = self.is_table(address).then(|| self.table_entries(address).next())??;
        let content =
            if is_traceback(entry.key) && py.nth(entry.address, 1) == py.field(entry.key, 0) {
                Content::Tracebacks
            } else if py.version >= (3, 9) && self.is_table(entry.value) {
                Content::Domains
            } else if self.class_of(entry.value).is_none() && is_traceback(py.nth(entry.value, 1)) {
                Content::Traces
            } else {
                return None;
            };
        Some(Table { address, content })
    }

    pub(super) fn label_tracemalloc(&mut self, labels: &mut Labels) {
        let extent = self.heap.extent();
        let is_candidate = |word: &Addr| {
            extent.contains(*word)
                && self
                    .heap
                    .find(*word)
                    .is_some_and(|id| labels.type_of(id) == TypeId::UNRECOGNIZED)
        };
        let words =
            self.py.static_words().take_while(|_| self.py.version.0 == 3).map(|(_, word)| word);
        let mut tables: Vec<Table> =
            words.filter(is_candidate).filter_map(|word| self.classify(word)).collect();
        // Without tracebacks, the others are some other table.
        if !tables.iter().any(|table| table.content == Content::Tracebacks) {
            return;
        }
        let domains = tables.iter().filter(|table| table.content == Content::Domains);
        let inner =
            domains.flat_map(|table| self.table_entries(table.address)).map(|entry| entry.value);
        let inner: Vec<Addr> = inner.filter(|address| self.is_table(*address)).collect();
        tables.extend(inner.into_iter().map(|address| Table { address, content: Content::Traces }));
        tables.sort_by_key(|table| table.address);
        tables.dedup_by_key(|table| table.address);
        for address in tables.iter().flat_map(|table| self.table_parts(*table)) {
            if let Some(block) = self.heap.block_at(address).filter(|block| !block.state.is_free())
            {
                labels.set(block.id, self.roles.of_storage(Storage::Tracemalloc));
            }
        }
        self.trace_tables = tables;
    }

    /// An address in each block that a table owns, itself included.
    pub(super) fn table_parts(&self, table: Table) -> impl Iterator<Item = Addr> {
        let owned = move |entry: Entry| {
            [
                entry.address,
                if table.content == Content::Tracebacks { entry.key } else { entry.value },
            ]
        };
        let entries = self.table_entries(table.address).flat_map(owned);
        [table.address, self.py.nth(table.address, BUCKETS)].into_iter().chain(entries)
    }

    pub(super) fn allocation_sites(&self) -> Option<Vec<Site>> {
        let py = &self.py;
        let mut sites: FxHashMap<Addr, Site> = FxHashMap::default();
        let traces = self.trace_tables.iter().filter(|table| table.content == Content::Traces);
        for entry in traces.flat_map(|table| self.table_entries(table.address)) {
            let site = sites.entry(py.nth(entry.value, 1)).or_insert_with_key(|traceback| {
                let place = |(file, line)| format!("{}:{line}", py.name(file).unwrap_or_default());
                Site {
                    traceback: frames(py, *traceback).map(place).collect(),
                    totals: Totals::default(),
                    addresses: Vec::new(),
                }
            });
            site.totals += Totals::one(py.field(entry.value, 0));
            site.addresses.push(entry.key);
        }
        // Tracebacks that were cut at the same frames differ only in how deep they went.
        let mut sites: Vec<Site> = sites.into_values().collect();
        sites.sort_by(|a, b| a.traceback.cmp(&b.traceback));
        sites.dedup_by(|next, kept| {
            let is_same = next.traceback == kept.traceback;
            if is_same {
                kept.totals += next.totals;
                kept.addresses.append(&mut next.addresses);
            }
            is_same
        });
        (!self.trace_tables.is_empty()).then_some(sites)
    }
}
