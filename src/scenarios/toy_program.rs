//! Builds a process in the toy language, and asks heapcore about it.

use super::toy::{self, CLASSES, Class, FIRST_TAG, WORD};
use super::toy_collector;
use crate::analysis::diff::{self, Diff, Differ};
use crate::analysis::digest::Digest;
use crate::analysis::share::Share;
use crate::analysis::why;
use crate::base::{Addr, Totals};
use crate::render::results::{DiffResult, RetainerRow, WhyResult};
use crate::snapshot::Snapshot;
use crate::synthetic::SyntheticProcess;

/// The usable size of every object.
pub const OBJECT: u64 = 40;
pub const ITEMS: u64 = 125 * WORD;
pub const CHUNK: u64 = 5000;

#[derive(Clone)]
pub struct ToyProgram {
    pub process: SyntheticProcess,
    /// Whether the pairs that nothing leads to are garbage, and not leaks.
    pub has_collector: bool,
    last_environment: Addr,
}

impl ToyProgram {
    pub fn new() -> ToyProgram {
        ToyProgram { process: SyntheticProcess::new(), has_collector: false, last_environment: 0 }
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

    /// A block of no type that holds no pointer and no zeros. An odd number of thousands fits exactly.
    pub fn data(&mut self, bytes: u64) -> Addr {
        assert_eq!(bytes % (2 * WORD), WORD, "malloc would round {bytes} up");
        let block = self.process.malloc(bytes);
        self.process.fill(block);
        block
    }

    pub fn many(&mut self, count: u64, bytes: u64) -> Vec<Addr> {
        (0..count).map(|_| self.data(bytes)).collect()
    }

    pub fn record(&mut self, fields: &[Addr]) -> Addr {
        self.object(Class::Record, fields)
    }

    /// The first of a chain of pairs.
    pub fn list(&mut self, values: &[Addr]) -> Addr {
        values.iter().rfold(0, |next, value| self.object(Class::Pair, &[*value, next]))
    }

    /// A vector with a block of [`ITEMS`] bytes, and that block.
    pub fn vector_of(&mut self, values: &[Addr]) -> (Addr, Addr) {
        let (vector, items) = self.vector(ITEMS / WORD);
        (0..).zip(values).for_each(|(index, value)| self.put(items, index, *value));
        (vector, items)
    }

    /// As [`Self::vector_of`], with so many new blocks of [`CHUNK`] bytes.
    pub fn chunks(&mut self, count: u64) -> (Addr, Addr) {
        let values = self.many(count, CHUNK);
        self.vector_of(&values)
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
        self.define(Class::Environment, name, value);
    }

    pub fn local(&mut self, name: &str, value: Addr) {
        self.define(Class::Frame, name, value);
    }

    /// A global with one new block.
    pub fn hold(&mut self, name: &str, bytes: u64) {
        let block = self.data(bytes);
        self.global(name, block);
    }

    /// Makes a pair that nothing leads to, with one new block.
    pub fn discard(&mut self, bytes: u64) {
        let block = self.data(bytes);
        self.list(&[block]);
        self.has_collector = true;
    }

    /// Leaves a free block, which a small live one keeps from the top of the heap.
    pub fn churn(&mut self, bytes: u64) {
        let block = self.data(bytes);
        self.hold("pin", 24);
        self.process.free(block);
    }

    pub fn map_and_fill(&mut self, bytes: u64) -> Addr {
        let mapping = self.process.map_anonymous(bytes);
        self.process.fill(mapping);
        mapping
    }

    /// Writes Go's mark, so that all anonymous memory is taken for its heap.
    pub fn link_go(&mut self) {
        self.process.set_static(1, u64::from_le_bytes(*b"\xff Go bui"));
        self.process.set_static(2, u64::from_le_bytes(*b"ldinf:\0\0"));
    }

    /// The same program after it went on.
    pub fn then(&self, work: impl FnOnce(&mut ToyProgram)) -> ToyProgram {
        let mut later = self.clone();
        work(&mut later);
        later
    }

    fn define(&mut self, class: Class, name: &str, value: Addr) {
        let environment = self.object(class, &[value, self.last_environment]);
        self.process.write_bytes(environment, 3 * WORD, name.as_bytes());
        self.process.set_static(0, environment);
        self.last_environment = environment;
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.process.snapshot();
        snapshot.recognisers = match self.has_collector {
            true => &[toy::recognise, toy_collector::recognise],
            false => &[toy::recognise],
        };
        snapshot
    }

    /// A test may edit it, for what a small synthetic core cannot show.
    pub fn digest(&self) -> Digest {
        Digest::new(&self.snapshot()).unwrap()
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

pub fn compare(digests: impl IntoIterator<Item = Digest>) -> Diff {
    let mut differ = Differ::default();
    digests.into_iter().for_each(|digest| differ.push(digest.into()));
    differ.finish()
}

/// So many bytes of real memory, to edit a digest with.
pub fn real(bytes: u64) -> Share {
    Share::whole(Totals::one(bytes))
}

pub fn names_and_bytes(rows: &[RetainerRow]) -> Vec<(&str, i64)> {
    rows.iter().map(|row| (row.name.as_str(), row.bytes)).collect()
}

#[track_caller]
pub fn assert_rows(rows: &[RetainerRow], expected: &[(&str, u64)]) {
    let expected: Vec<_> = expected.iter().map(|(name, bytes)| (*name, *bytes as i64)).collect();
    assert_eq!(names_and_bytes(rows), expected);
}
