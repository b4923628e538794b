//! The state of the cyclic collector, which says why it has not run.

use crate::base::{Addr, Span, align_up};
use crate::objects::CollectorFact;
use crate::objects::python::state::Python;

const GENERATIONS: u64 = 3;
/// The low bits of the collector's links are flags.
const LINK_FLAGS: u64 = 3;

/// Three generations side by side: each the head of a list, a threshold and a count.
#[derive(Clone, Copy)]
pub struct Generations {
    start: Addr,
    head: u64,
    stride: u64,
}

impl Generations {
    fn generation(self, number: u64) -> Addr {
        self.start.wrapping_add(number * self.stride)
    }
}

impl Python {
    /// One for each interpreter, or before 3.9 one for all.
    pub fn collectors(&self) -> Vec<Generations> {
        let (py, layout) = (&self.py, &self.py.layout);
        let interpreters = self.imports.interpreters.iter().map(|found| found.address);
        let by_table = |address: Addr| {
            address.wrapping_add(layout.interpreter_gc).wrapping_add(layout.gc_generations)
        };
        if py.runtime.is_free_threaded() {
            let head = 2 * py.word;
            return interpreters
                .map(|address| Generations { start: by_table(address), head, stride: head + 8 })
                .collect();
        }
        let head = self.classes.headers.gc;
        let at = |start: Addr| {
            let strides = [align_up(head + 8, py.word), align_up(head + 8, 16)];
            let is_generation = |address| {
                self.is_list_head(address) && (0..1 << 30).contains(&py.int_field(address, head))
            };
            let fits = |found: &Generations| {
                (0..GENERATIONS).all(|number| is_generation(found.generation(number)))
            };
            strides.into_iter().map(|stride| Generations { start, head, stride }).find(fits)
        };
        if let Some(found) = interpreters.map(by_table).map(at).collect::<Option<Vec<_>>>() {
            return found;
        }
        let has_objects = |found: &Generations| {
            let first = |number| py.field(found.generation(number), 0).wrapping_add(head);
            (0..GENERATIONS).any(|number| self.class_of(first(number)).is_some())
        };
        let in_span = |span: Span| {
            py.memory()
                .words(span)
                .filter(|(_, word)| *word != 0)
                .filter_map(|(address, _)| at(address))
                .find(has_objects)
        };
        self.runtime_spans().into_iter().filter_map(in_span).collect()
    }

    fn is_list_head(&self, address: Addr) -> bool {
        let next = self.py.field(address, 0) & !LINK_FLAGS;
        next != 0 && self.py.nth(next, 1) & !LINK_FLAGS == address
    }

    /// The objects that `gc.freeze()` has put out of the collector's reach.
    pub fn frozen(&self, collector: Generations) -> Vec<Addr> {
        // Some versions have a pointer between the generations and the permanent one.
        let after = collector.generation(GENERATIONS);
        let heads = [0, self.py.word, 16].map(|gap| after.wrapping_add(gap));
        let head =
            heads.into_iter().find(|head| self.py.version >= (3, 7) && self.is_list_head(*head));
        let next =
            |link: &Addr| self.is_list_head(*link).then(|| self.py.field(*link, 0) & !LINK_FLAGS);
        let links =
            std::iter::successors(head, next).skip(1).take_while(|link| Some(*link) != head);
        links.take(self.heap.len()).collect()
    }

    pub fn collector_facts(&self, collector: Generations) -> Vec<CollectorFact> {
        let (py, layout) = (&self.py, &self.py.layout);
        let settings = |offset| -> Vec<i64> {
            let setting =
                |number| py.int_field(collector.generation(number), collector.head + offset);
            (0..GENERATIONS).map(setting).collect()
        };
        let (thresholds, counts) = (settings(0), settings(4));
        let (threshold, seen) = (thresholds[0], counts[0]);
        let state = collector.start.wrapping_sub(layout.gc_generations);
        // Before 3.7 the switch is a variable of its own, which only a symbol would find.
        let reason = if py.version >= (3, 7) && py.int_field(state, layout.gc_enabled) == 0 {
            CollectorFact::Disabled
        } else if threshold == 0 {
            CollectorFact::ZeroThreshold
        } else if seen > threshold && py.version < (3, 7) {
            CollectorFact::Overdue
        } else {
            CollectorFact::WaitsForObjects { threshold, seen }
        };
        let mut facts = vec![reason, CollectorFact::Generations { counts, thresholds }];
        let survivors = py.field(state, layout.gc_long_lived_total);
        if (3, 7) <= py.version && py.version < (3, 14) && survivors != 0 {
            facts.push(CollectorFact::OldAfter(survivors / 4));
        }
        facts
    }
}
