//! Builds a process in the toy language, and asks heapcore about it.

use super::toy::{self, CLASSES, Class, FIRST_TAG, WORD};
use crate::analysis::{diff, why};
use crate::base::Addr;
use crate::render::results::{DiffResult, WhyResult};
use crate::snapshot::Snapshot;
use crate::synthetic::SyntheticProcess;

/// The usable size of every object.
pub const OBJECT: u64 = 40;

#[derive(Clone)]
pub struct ToyProgram {
    pub process: SyntheticProcess,
    last_environment: Addr,
}

impl ToyProgram {
    pub fn new() -> ToyProgram {
        ToyProgram { process: SyntheticProcess::new(), last_environment: 0 }
    }

    pub fn object(&mut self, class: Class, pointers: &[Addr]) -> Addr {
        let object = self.process.malloc(OBJECT);
        self.process.write(object, 0, FIRST_TAG + class as u64);
        (1..).zip(pointers).for_each(|(at, to)| self.process.write(object, at * WORD, *to));
        object
    }

    pub fn set(&mut self, object: Addr, field: &str, target: Addr) {
        let place = CLASSES.iter().find_map(|(_, all)| all.iter().position(|name| *name == field));
        self.process.write(object, (1 + place.unwrap() as u64) * WORD, target);
    }

    /// A block of no type that holds no pointer and no zeros.
    pub fn data(&mut self, bytes: u64) -> Addr {
        let block = self.process.malloc(bytes);
        self.process.fill(block);
        block
    }

    /// A vector, and its block with room for so many items.
    pub fn vector(&mut self, capacity: u64) -> (Addr, Addr) {
        let vector = self.object(Class::Vector, &[]);
        let items = self.process.malloc(capacity * WORD);
        self.set(vector, "items", items);
        (vector, items)
    }

    pub fn put(&mut self, items: Addr, index: u64, item: Addr) {
        self.process.write(items, index * WORD, item);
    }

    pub fn global(&mut self, name: &str, value: Addr) {
        let environment = self.object(Class::Environment, &[value, self.last_environment]);
        self.process.write_bytes(environment, 3 * WORD, name.as_bytes());
        self.process.set_static(0, environment);
        self.last_environment = environment;
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.process.snapshot();
        snapshot.recognisers = &[toy::recognise];
        snapshot
    }

    pub fn why(&self) -> WhyResult {
        WhyResult::new(&why::diagnose(&self.snapshot()).unwrap())
    }
}

/// Earliest first.
pub fn diff(programs: &[&ToyProgram]) -> DiffResult {
    let snapshots: Vec<Snapshot> = programs.iter().map(|it| it.snapshot()).collect();
    DiffResult::new(&diff::between(&snapshots).unwrap(), None)
}
