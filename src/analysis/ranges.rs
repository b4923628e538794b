//! Reports on ranges, stacks, modules and arenas.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Row, Subject, Table, Topic, share};
use crate::allocators::{Allocator, Arena};
use crate::base::{Addr, Order, Span, Totals};
use crate::dump::Dump;
use crate::heap::{Heap, Region};
use crate::objects::ProcessImage;
use crate::symbols::{FileStatus, Symbols};

/// The regions by their use.
pub fn uses<'a>(image: &ProcessImage, regions: impl Iterator<Item = &'a Region>) -> Table {
    let mut rows = BTreeMap::new();
    for region in regions {
        let label = image.ranges.label(&image.dump, region.usage);
        let empty = || Row::new(Subject::Name(label.as_str().into()), Totals::default());
        let row = rows.entry(label.clone()).or_insert_with(empty);
        row.totals += Totals::one(region.span.len());
        row.details.add_resident(share::resident_in(&image.dump, region.span));
    }
    Table::new(Topic::Uses, rows.into_values())
}

pub struct StackReport {
    pub span: Span,
    pub label: &'static str,
    /// Its thread's number and stack pointer.
    pub thread: Option<(usize, Addr)>,
    pub peak_usage: Option<u64>,
}

pub fn stacks(image: &ProcessImage, with_usage: bool) -> Vec<StackReport> {
    let dump = &image.dump;
    let report = |stack: &crate::heap::Stack| StackReport {
        span: stack.span,
        label: stack.kind.label(),
        thread: stack
            .thread
            .map(|index| (dump.threads[index].number, dump.threads[index].stack_pointer)),
        peak_usage: with_usage.then(|| stack.peak_usage(&dump.memory)),
    };
    image.ranges.stacks.iter().map(report).collect()
}

pub struct ModuleReport {
    pub path: String,
    /// Divided where permissions change.
    pub ranges: Vec<Span>,
    pub build_id: Option<Vec<u8>>,
    pub file: Option<FileStatus>,
}

impl ModuleReport {
    pub fn bytes(&self) -> u64 {
        self.ranges.iter().map(|range| range.len()).sum()
    }
}

/// In the order of their paths. With `symbols`, their files are looked for.
pub fn modules(dump: &Dump, symbols: Option<&Symbols>) -> Vec<ModuleReport> {
    let mut reports = Vec::new();
    for module in &dump.modules {
        let mut ranges = Vec::new();
        for segment in &module.segments {
            let mappings: Vec<_> = dump.memory.mappings_in(*segment).collect();
            let alike = mappings
                .chunk_by(|a, b| a.permissions == b.permissions && a.span.end == b.span.start);
            let dumped: Vec<Span> = alike
                .map(|all| {
                    Span::new(all[0].span.start, all[all.len() - 1].span.end).intersect(*segment)
                })
                .collect();
            ranges.extend(segment.subtract(&dumped));
            ranges.extend(dumped);
        }
        ranges.sort_unstable();
        reports.push(ModuleReport {
            path: module.path.clone(),
            ranges,
            build_id: module.build_id.clone(),
            file: symbols.and_then(|symbols| symbols.file_status(module)),
        });
    }
    reports.order_by(|a, b| a.path.cmp(&b.path));
    reports
}

pub struct ArenaReport {
    pub allocator: Allocator,
    pub arena: Arena,
    pub free: Totals,
    pub used: Totals,
}

/// In address order. pymalloc has hundreds, so they are left out unless asked for.
pub fn arenas(heap: &Heap, only: Option<Allocator>) -> Vec<ArenaReport> {
    let is_wanted =
        |allocator| only.map_or(allocator != Allocator::Pymalloc, |only| only == allocator);
    let mut totals = FxHashMap::<(Allocator, Addr), [Totals; 2]>::default();
    for placed in heap.runs().iter().filter(|placed| is_wanted(placed.allocator)) {
        let [used, free] = placed.run.totals();
        let sums = totals.entry((placed.allocator, placed.run.arena)).or_default();
        *sums = [sums[0] + free, sums[1] + used];
    }
    let mut reports = Vec::new();
    for instance in heap.instances.iter().filter(|instance| is_wanted(instance.allocator)) {
        for arena in &instance.arenas {
            let [free, used] =
                totals.get(&(instance.allocator, arena.address)).copied().unwrap_or_default();
            reports.push(ArenaReport {
                allocator: instance.allocator,
                arena: arena.clone(),
                free,
                used,
            });
        }
    }
    reports.order_by_key(|report| report.arena.address);
    reports
}
