//! Which CPython this is, and how it was set up.

use crate::objects::python::state::Python;
use crate::objects::{Setup, SetupFact, Variant};
use crate::runtimes::cpython::Flavour;

impl Setup for Python {
    fn setup(&self) -> Vec<SetupFact> {
        let (runtime, imports) = (&self.py.runtime, &self.imports);
        let release = SetupFact::Release {
            version: runtime.release.clone(),
            variant: match runtime.build.flavour {
                Flavour::Default => Variant::Default,
                Flavour::FreeThreaded => Variant::FreeThreaded,
                Flavour::TraceRefs => Variant::Debug,
            },
            module: runtime.module.name().into(),
            interpreters: imports.interpreters.len(),
            threads: self.thread_states().count(),
            modules: imports.modules.len(),
        };
        // A module is small enough for any allocator of small objects.
        let sample = imports.modules.iter().find_map(|module| self.heap.block_at(module.dict));
        let others = [
            sample.map(|block| SetupFact::Allocator(block.allocator)),
            self.classes.headers.debug.then_some(SetupFact::Guards),
            (!self.trace_tables.is_empty()).then_some(SetupFact::RecordsSites),
        ];
        [release].into_iter().chain(others.into_iter().flatten()).collect()
    }

    fn extensions(&self) -> Vec<String> {
        let py = &self.py;
        let is_foreign = |file: String| file.ends_with(".so") && !file.contains("/lib-dynload/");
        let file = |dict| py.get(dict, "__file__").and_then(|file| py.name(file));
        let foreign =
            self.imports.modules.iter().filter(|it| file(it.dict).is_some_and(is_foreign));
        foreign.map(|module| module.name.clone()).collect()
    }
}
