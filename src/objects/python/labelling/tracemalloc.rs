//! Finds tracemalloc's hash tables, which no symbol need name, and labels their blocks.

use crate::base::{Addr, Order};
use crate::objects::python::reading::{TableContent, TraceTable, traceback_frames};
use crate::objects::python::state::Python;
use crate::objects::python::types::Storage;
use crate::objects::{Labels, TypeId};

impl Python {
    fn classify_table(&self, address: Addr) -> Option<TraceTable> {
        let py = &self.py;
        let is_traceback = |traceback| {
            self.class_of(traceback).is_none()
                && traceback_frames(py, traceback)
                    .next()
                    .is_some_and(|(file, _)| py.text(file).is_some())
        };
        let entry = self
            .trace_reader()
            .is_table(address)
            .then(|| self.trace_reader().entries(address).next())??;
        let content =
            if is_traceback(entry.key) && py.nth(entry.address, 1) == py.field(entry.key, 0) {
                TableContent::Tracebacks
            } else if py.version >= (3, 9) && self.trace_reader().is_table(entry.value) {
                TableContent::Domains
            } else if self.class_of(entry.value).is_none() && is_traceback(py.nth(entry.value, 1)) {
                TableContent::Traces
            } else {
                return None;
            };
        Some(TraceTable { address, content })
    }

    pub fn label_tracemalloc(&mut self, labels: &mut Labels) {
        let is_candidate = |word: &Addr| {
            self.heap.find(*word).is_some_and(|id| labels.type_of(id) == TypeId::UNRECOGNIZED)
        };
        let data = if self.py.version.0 == 3 { &self.py.runtime.module.data[..] } else { &[] };
        let words =
            self.py.memory().words_among(data, self.heap.extent()).into_iter().map(|it| it.1);
        let mut tables: Vec<TraceTable> =
            words.filter(is_candidate).filter_map(|word| self.classify_table(word)).collect();
        // Without tracebacks, the others are some other table.
        if !tables.iter().any(|table| table.content == TableContent::Tracebacks) {
            return;
        }
        let domains = tables.iter().filter(|table| table.content == TableContent::Domains);
        let inner = domains
            .flat_map(|table| self.trace_reader().entries(table.address))
            .map(|entry| entry.value);
        let inner: Vec<Addr> =
            inner.filter(|address| self.trace_reader().is_table(*address)).collect();
        tables.extend(
            inner.into_iter().map(|address| TraceTable { address, content: TableContent::Traces }),
        );
        tables.order_by_key(|table| table.address);
        tables.dedup_by_key(|table| table.address);
        for address in tables.iter().flat_map(|table| self.trace_reader().parts(*table)) {
            if let Some(block) = self.heap.used_block_at(address) {
                labels.set(block.id, self.roles.of_storage(Storage::Tracemalloc));
            }
        }
        self.trace_tables = tables;
    }
}
