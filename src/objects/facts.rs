//! What a model can say of a block, of its collector and of its runtime. `render/` words it.

use crate::allocators::Allocator;
use crate::base::{Addr, Span};
use crate::notation::{ArraySummary, Literal};

/// Something about one block.
#[derive(Clone, Debug)]
pub enum Fact {
    /// The object in it, with its reference count unless that is not kept.
    Object {
        address: Addr,
        count: Option<u64>,
    },
    /// An object that the runtime has freed, and keeps for reuse.
    Dead,
    /// A part of the runtime or of another object.
    Storage,
    /// A part of the record of allocation sites.
    SiteRecord,
    /// Its value, where no other fact gives that.
    Equals(Literal),
    /// The value that it wraps.
    Holds(Literal),
    Entries {
        count: u64,
        preview: Option<Literal>,
    },
    UnreadableEntries,
    Text {
        length: u64,
        preview: Literal,
    },
    UnreadableText,
    /// So many bytes of another object's.
    Shows(u64),
    Array(ArraySummary),
    /// It is a frame, or has one.
    Runs {
        function: String,
        location: String,
    },
    Bases(Vec<String>),
    /// The counts of a shared pointer's control block.
    SharedBy {
        owners: u32,
        weak: u32,
    },
    /// The bytes at its start that the program still reads.
    LivePrefix(u64),
    LiveSpan(Span),
    TreeRoot {
        container: Addr,
        entries: u64,
    },
    Buckets {
        entries: u64,
    },
    FirstNode {
        entries: u64,
    },
}

/// The likely fault behind a leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeakCause {
    NotFreed,
    /// A counted reference was never given up, or a cycle is hidden from the collector.
    NotReleased,
    /// The former: a count exceeds the references.
    Overcounted,
}

/// Why a collector has not run. The weightiest comes first.
#[derive(Clone, Debug)]
pub enum CollectorFact {
    Disabled,
    ZeroThreshold,
    /// It should have run, so it was probably turned off.
    Overdue,
    /// It runs after so many new objects, whatever their size.
    WaitsForObjects {
        threshold: i64,
        seen: i64,
    },
    /// By generation, youngest first.
    Generations {
        counts: Vec<i64>,
        thresholds: Vec<i64>,
    },
    /// Old objects wait until so many more have grown old.
    OldAfter(u64),
}

#[derive(Clone, Debug)]
pub enum SetupFact {
    Release {
        version: String,
        variant: Variant,
        /// The file that the runtime is linked into.
        module: String,
        interpreters: usize,
        threads: usize,
        modules: usize,
    },
    /// Where its small objects come from.
    Allocator(Allocator),
    /// Each block has guard bytes around it.
    Guards,
    RecordsSites,
}

/// How a runtime was built.
#[derive(Clone, Copy, Debug)]
pub enum Variant {
    Default,
    FreeThreaded,
    Debug,
}
