//! Totals live memory by the traceback that tracemalloc noted for it.

use rustc_hash::FxHashMap;

use crate::base::{Addr, Order, Totals};
use crate::objects::python::reading::{TableContent, traceback_frames};
use crate::objects::python::state::Python;
use crate::objects::python::types::Shape;
use crate::objects::{CodePlace, Site, Sites};

impl Sites for Python {
    fn how_to_record(&self) -> &'static str {
        "run Python with `-X tracemalloc=5`"
    }

    fn place(&self, code: Addr, offset: u32) -> Option<CodePlace> {
        let py = &self.py;
        self.class_of(code).filter(|class| class.shape == Shape::Code)?;
        Some(CodePlace {
            file: py.name(py.field(code, py.layout.co_filename))?,
            line: py.line_at(code, offset.into()).unwrap_or(0).max(0) as u64,
            function: py.name(py.field(code, py.layout.co_name))?,
        })
    }

    fn sites(&self) -> Option<Vec<Site>> {
        let py = &self.py;
        let mut sites: FxHashMap<Addr, Site> = FxHashMap::default();
        let traces = self.trace_tables.iter().filter(|table| table.content == TableContent::Traces);
        for entry in traces.flat_map(|table| self.trace_reader().entries(table.address)) {
            let site = sites.entry(py.nth(entry.value, 1)).or_insert_with_key(|traceback| {
                let place = |(file, line)| format!("{}:{line}", py.name(file).unwrap_or_default());
                Site {
                    traceback: traceback_frames(py, *traceback).map(place).collect(),
                    totals: Totals::default(),
                    addresses: Vec::new(),
                }
            });
            site.totals += Totals::one(py.field(entry.value, 0));
            site.addresses.push(entry.key);
        }
        // Tracebacks that were cut at the same frames differ only in how deep they went.
        let mut sites: Vec<Site> = sites.into_values().collect();
        sites.order_by(|a, b| a.traceback.cmp(&b.traceback));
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
