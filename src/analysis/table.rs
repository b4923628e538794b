//! Totals by subject: the shape of most summaries.

use std::collections::BTreeMap;

use super::data_frames::FrameSummary;
use super::finding::Finding;
use super::leads::{Cycle, HeadKind, Lead};
use super::paths::Path;
use super::station::Station;
use crate::allocators::Allocator;
use crate::base::{Addr, Order, Totals};
use crate::notation::sizes::SizeClass;
use crate::notation::{ArraySummary, Literal};
use crate::objects::TypeName;

/// What a row is about. Rows of two cores match by it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// chap's pattern, without its `%`.
    Pattern(&'static str),
    /// A type, a signature or the use of a range.
    Name(TypeName),
    /// A signature that has no name.
    Signature(Addr),
    Unrecognized(Option<SizeClass>),
    Retainer(Path),
    /// The leaks that such blocks head.
    LeakHeads(HeadKind),
    Tasks(Station),
    /// The mappings of one use, with the path that holds them.
    Mappings(String, Option<Path>),
    Value(Literal),
    Buffer {
        array: ArraySummary,
        path: Option<Path>,
    },
    /// Those that get no row of their own.
    SmallerBuffers(BufferPlace),
    /// A device's blocks that nothing on the host is known to hold.
    Ownerless,
    /// A traceback, innermost first.
    Site(Vec<String>),
    Arena(ArenaName),
    Allocator {
        allocator: Allocator,
        is_free: bool,
    },
    Size {
        is_free: bool,
        class: SizeClass,
    },
    Total,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArenaName {
    At(Allocator, Addr),
    Main(Allocator),
    /// All of an allocator's blocks that are in no arena.
    Outside(Allocator),
    Several(Allocator, usize),
    /// The segments of a device that serve the same requests.
    OnDevice {
        is_small: bool,
        stream: Addr,
        pool: Option<[u64; 2]>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BufferPlace {
    Host,
    /// Mapped files, whose pages the system can drop.
    Files,
    Device(String),
}

/// What a row may say beside its totals.
#[derive(Clone, Debug, Default)]
pub struct Details {
    pub retained: Option<u64>,
    pub used: Option<u64>,
    pub trimmable: Option<u64>,
    pub shared: Option<u64>,
    pub type_name: Option<String>,
    pub length: Option<u64>,
    /// How many blocks head the leaks, and the first of them.
    pub heads: Option<(u64, Addr)>,
    pub device: Option<String>,
    pub file: Option<String>,
    /// The bytes that a view shows of those that it pins.
    pub visible: Option<u64>,
    pub site: Option<Vec<String>>,
    pub frame: Option<FrameSummary>,
    pub lead: Lead,
    pub cycle: Option<Cycle>,
    /// The bytes that take memory.
    pub real: Option<u64>,
    /// Those that are in memory, where the core has the kernel's figures.
    pub resident: Option<u64>,
}

impl Details {
    pub fn add_resident(&mut self, bytes: Option<u64>) {
        self.resident = bytes.map(|bytes| bytes.saturating_add(self.resident.unwrap_or(0)));
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub subject: Subject,
    pub totals: Totals,
    pub details: Details,
}

impl Row {
    pub fn new(subject: Subject, totals: Totals) -> Row {
        Row { subject, totals, details: Details::default() }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Topic {
    #[default]
    Uses,
    Types,
    Retainers,
    Leaks,
    Duplicates,
    Buffers,
    Frames,
    Sites,
    FreeMemory,
    Tasks,
    Mappings,
}

/// What goes below the rows.
#[derive(Clone, Debug)]
pub enum Remark {
    /// Those of two places must not be added up.
    Buffers(BufferPlace, Totals),
    FreeMemory {
        free: u64,
        used: u64,
        trim: Option<Trim>,
    },
    Finding(Finding),
    /// One of the largest frames that the buffers belong to.
    Frame(Box<Row>),
}

/// The free pages that `malloc_trim` would give back.
#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub written: u64,
    /// Those that take no memory anyway, if they are many.
    pub untouched: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub topic: Topic,
    /// Largest first.
    pub rows: Vec<Row>,
    pub remarks: Vec<Remark>,
    /// The same for each device that has any such rows.
    pub devices: Vec<(String, Table)>,
}

impl Table {
    pub fn new(topic: Topic, rows: impl IntoIterator<Item = Row>) -> Table {
        let mut rows: Vec<Row> = rows.into_iter().collect();
        rows.order_by_key(|row| std::cmp::Reverse(row.totals.bytes));
        Table { topic, rows, ..Table::default() }
    }

    /// The totals of one subject are added up.
    pub fn merged(topic: Topic, rows: impl IntoIterator<Item = (Subject, Totals)>) -> Table {
        let mut sums = BTreeMap::<Subject, Totals>::new();
        rows.into_iter().for_each(|(subject, totals)| *sums.entry(subject).or_default() += totals);
        Table::new(topic, sums.into_iter().map(|(subject, totals)| Row::new(subject, totals)))
    }

    pub fn totals(&self) -> Totals {
        self.rows.iter().map(|row| row.totals).sum()
    }

    /// For one who is about to read the name of every row.
    pub fn prepare_names(&self) {
        TypeName::prepare(self.rows.iter().filter_map(|row| match &row.subject {
            Subject::Name(name) => Some(name),
            _ => None,
        }));
    }

    pub fn by_subject(&self) -> Vec<(Subject, Totals)> {
        self.prepare_names();
        self.rows.iter().map(|row| (row.subject.clone(), row.totals)).collect()
    }
}
