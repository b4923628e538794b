//! What is worth telling about a core, with its evidence. `render/` adds the words and the mend.

use super::copies::CopiedRow;
use super::data_frames::FrameSummary;
use super::device_figures::{DeviceFigures, Kept};
use super::leads::{Cluster, Cycle};
use super::owned::Owned;
use super::paths::Path;
use super::station::Station;
use crate::allocators::Allocator;
use crate::base::{Addr, Corruption, Totals};
use crate::graph::{Doubt, Root};
use crate::notation::Language;
use crate::notation::sizes::SizeClass;
use crate::objects::CollectorFact;
use crate::runtimes::undecoded::Runtime;

#[derive(Clone, Debug)]
pub struct Finding {
    /// The memory at stake, by which findings are ranked.
    pub bytes: u64,
    pub about: Matter,
}

impl Finding {
    pub fn on_device(name: &str, bytes: u64, matter: DeviceMatter) -> Finding {
        Finding { bytes, about: Matter::OnDevice(name.into(), Box::new(matter)) }
    }
}

#[derive(Clone, Debug)]
pub enum DeviceMatter {
    /// A leak, garbage or views.
    AsOnHost(Matter),
    Retainer {
        path: Path,
        blocks: u64,
        entries: Option<u64>,
        allocated: u64,
    },
    Kept(Kept),
    Ownerless {
        blocks: u64,
    },
    Cache(DeviceFigures),
    /// It has run out of memory.
    Failure(DeviceFigures),
}

#[derive(Clone, Debug)]
pub enum Matter {
    OnDevice(String, Box<DeviceMatter>),
    Retainer {
        path: Path,
        blocks: u64,
        entries: Option<u64>,
        rivals: Rivals,
        /// The real memory of all used blocks.
        heap: u64,
        /// What it holds beside `bytes`, if that is much.
        unwritten: Option<u64>,
        frame: Option<FrameSummary>,
        graphs: Option<Kept>,
    },
    Leak {
        totals: Totals,
        /// The large causes, largest first. There is at least one.
        causes: Vec<Cluster>,
        has_roots: bool,
        /// What they alone own beside, if that is much.
        kept: Option<(u64, Head)>,
    },
    Garbage {
        blocks: u64,
        head: Head,
        language: &'static Language,
        reason: Option<CollectorFact>,
        cycle: Option<Cycle>,
        /// The bytes of it that only native code knows of, if they are much.
        native: u64,
    },
    Frozen {
        head: Head,
        language: &'static Language,
    },
    Uncertain {
        totals: Totals,
        doubt: Doubt,
    },
    Unattributed(Cluster),
    /// Room that containers have and do not use: how many there are, and the one with most.
    Spare {
        containers: u64,
        path: Path,
        type_name: String,
    },
    /// Small views that keep large buffers alive.
    Views {
        buffers: u64,
        language: &'static Language,
        /// The shape of the path to the one that hides most.
        largest: Path,
    },
    /// A runtime that is not decoded: its own mappings, and the blocks that it leads to.
    Runtime {
        runtime: &'static Runtime,
        mapped: u64,
        held: u64,
    },
    Stacks(Totals),
    /// So many wait at one place.
    Tasks(Station, u64),
    Mappings {
        ranges: u64,
        usage: String,
        suspect: Option<&'static Runtime>,
        /// Their largest part, if owners were looked for.
        largest: Option<Owned>,
    },
    Corruption {
        places: u64,
        first: Corruption,
    },
    Untouched {
        writable: u64,
        has_residency: bool,
    },
    LeftOut {
        has_residency: bool,
    },
    /// Free memory of which nothing more specific is known.
    Free {
        blocks: u64,
        /// The one that has most.
        allocator: Allocator,
    },
    /// With the languages from which the program could call `malloc_trim`.
    Trimmable(Vec<&'static Language>),
    Arenas {
        count: usize,
        free: u64,
    },
    MmapThreshold {
        free: u64,
        sign: RaisedThreshold,
    },
    Pinned(Pinned),
    /// Pages of mapped files that are in memory, with the file that has most and its bytes.
    Files {
        largest: (String, u64),
    },
    /// By so many children, or by their parent.
    Copied {
        row: CopiedRow,
        children: Option<usize>,
    },
    /// A finding of the largest of these, which stands for all.
    InProcesses(Processes, Box<Finding>),
    /// The holder of memory that a worker has for itself.
    Own(Path),
    OddOneOut {
        processes: Processes,
        siblings: usize,
        /// The private bytes of the largest of those.
        usual: u64,
        /// How much more than that one it has copied.
        copied: u64,
        holder: Option<(Path, u64)>,
    },
}

impl Matter {
    pub fn is_corruption(&self) -> bool {
        match self {
            Matter::InProcesses(_, inner) => inner.about.is_corruption(),
            other => matches!(other, Matter::Corruption { .. }),
        }
    }
}

/// Members of a family that look alike.
#[derive(Clone, Debug)]
pub struct Processes {
    pub pids: Vec<u32>,
    /// The one that was looked into.
    pub spokesman: u32,
}

/// The block that leads most of the leaks, of the garbage or of the like.
#[derive(Clone, Debug, Default)]
pub struct Head {
    pub type_name: Option<String>,
    pub address: Option<Addr>,
}

/// What else leads to the blocks that a retainer holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rivals {
    None,
    /// Something else refers to a little of it, or has what may be a leftover pointer.
    Slight,
    /// This root of a later tier leads to much of it.
    Root(Root),
    /// Others of its own tier hold most of it too.
    Sharers,
}

/// What shows that glibc has raised its mmap threshold.
#[derive(Clone, Copy, Debug)]
pub enum RaisedThreshold {
    /// The free bytes at the end of the main arena.
    LargeTop(u64),
    LargeBlocks(u64),
}

/// A few live blocks that keep much free memory from the system.
#[derive(Clone, Debug)]
pub struct Pinned {
    pub allocator: Allocator,
    pub places: u64,
    pub is_at_ends: bool,
    pub live: Totals,
    /// The kind that is in most places: what it is, how many there are, and the first.
    pub kind: BlockKind,
    pub count: u64,
    pub example: Addr,
}

#[derive(Clone, Debug)]
pub enum BlockKind {
    Typed(String),
    Sized(SizeClass),
}
