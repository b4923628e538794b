//! What a command returns: plain data, with long results as streams. `render` turns it into text.

use super::command::Permission;
use crate::analysis::annotations::Note;
use crate::analysis::device_figures::DeviceFigures;
use crate::analysis::devices::DeviceBlockReport;
use crate::analysis::diff::Diff;
use crate::analysis::dig::Limb;
use crate::analysis::explanation::Explanation;
use crate::analysis::paths::Path;
use crate::analysis::places::{Location, RangeReport};
use crate::analysis::printing::Printed;
use crate::analysis::ranges::{ArenaReport, ModuleReport, StackReport};
use crate::analysis::strings::StringUsers;
use crate::analysis::threads::ThreadReport;
use crate::analysis::values::Description;
use crate::analysis::why::Why;
use crate::analysis::{Subject, Table};
use crate::base::{Addr, Cancellation, Result, Totals};
use crate::dump::{Dump, View};
use crate::heap::Block;
use crate::notation::Language;
use crate::objects::{SetupFact, Signature, SignatureSource};

pub type Stream<'a, T> = Box<dyn Iterator<Item = Result<T>> + 'a>;

pub enum Answer<'a> {
    Nothing,
    /// Help, or what a front end has to say.
    Lines(Vec<String>),
    Setup {
        allocators: Vec<(&'a str, &'a str)>,
        runtimes: Vec<(&'static Language, SetupFact)>,
    },
    Count(Unit, Totals),
    Addresses(Stream<'a, Addr>),
    Blocks(Stream<'a, BlockReport<'a>>),
    /// Blocks by signature or pattern, in the order asked for.
    Kinds(Vec<KindTotals>, Option<usize>),
    Places(Stream<'a, Place<'a>>),
    Words(Words<'a>),
    Ranges {
        unit: Unit,
        ranges: Vec<RangeReport>,
        detailed: bool,
    },
    /// Ranges by use.
    Uses(Unit, Table, Option<usize>),
    Stacks {
        stacks: Vec<StackReport>,
        detailed: bool,
    },
    Modules {
        modules: Vec<ModuleReport>,
        detailed: bool,
    },
    Arenas(Vec<ArenaReport>),
    Threads(Vec<ThreadReport>),
    Signatures(Vec<(SignatureSource, u64)>),
    StringUsers(StringUsers),
    /// Like the other summaries, with the number of rows asked for, if any; 0 is all.
    Table(Table, Option<usize>),
    Path(Path),
    /// With its path as it was typed, and the same tree for each device on which it holds anything.
    Tree(&'a str, Box<Limb>, Vec<(String, Limb)>),
    Devices(DeviceSummary),
    DeviceBlocks {
        blocks: Stream<'a, DeviceBlockReport<'a>>,
        is_described: bool,
    },
    Value(Printed),
    Cores(Vec<CoreReport<'a>>),
    Comparison(Comparison),
    Why(Box<Why>),
    Diff(Diff),
}

#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Allocations,
    Ranges(Permission),
    Stacks,
    Modules,
    Arenas,
}

/// The reference by which `/extend` came to a block.
#[derive(Clone, Copy, Debug)]
pub struct Trail<'a> {
    pub from: Addr,
    pub is_incoming: bool,
    pub state: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Used,
    Free,
    Anchored,
    Leaked,
    Unreferenced,
}

/// One block of a listing.
pub struct BlockReport<'a> {
    pub block: Block,
    pub status: Status,
    pub signature: Option<Signature>,
    /// Whether the verb asks for more than its address, size and signature.
    pub is_described: bool,
    /// A free block has neither.
    pub description: Option<Description<'a>>,
    pub explanation: Option<Box<Explanation>>,
    pub words: Option<Words<'a>>,
    pub notes: Vec<Note>,
    /// Set only under `/commentExtensions`.
    pub trail: Option<Trail<'a>>,
    /// `/extend` met it before, so it is only a comment.
    pub is_repeat: bool,
    /// Set only by `find`.
    pub path: Option<Path>,
}

pub struct Words<'a> {
    pub view: View<'a>,
    /// How many more bytes were asked for than the core has.
    pub missing: u64,
    pub ascii: bool,
    /// Writing them out may take long.
    pub cancellation: &'a Cancellation,
}

/// What is at an address.
pub enum Place<'a> {
    Block(Addr, Box<BlockReport<'a>>),
    OnDevice(Addr, Box<DeviceBlockReport<'a>>),
    Other(Location),
}

pub struct DeviceSummary {
    pub devices: Vec<DeviceFigures>,
    /// The used and the free bytes of page-locked memory on the host.
    pub pinned: [u64; 2],
}

pub struct KindTotals {
    pub key: KindKey,
    pub totals: Totals,
    /// By block size, for patterns and unrecognized blocks.
    pub sizes: Vec<(u64, Totals)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KindKey {
    Pattern(&'static str),
    Unrecognized,
    Signature(Option<String>, Addr),
}

impl KindKey {
    pub fn subject(&self) -> Subject {
        match self {
            KindKey::Pattern(pattern) => Subject::Pattern(pattern),
            KindKey::Unrecognized => Subject::Unrecognized(None),
            KindKey::Signature(name, address) => {
                name.as_deref().map_or(Subject::Signature(*address), |it| Subject::Name(it.into()))
            }
        }
    }
}

pub struct CoreReport<'a> {
    pub number: usize,
    pub dump: &'a Dump,
    pub is_current: bool,
}

/// One count or summary over several cores.
pub struct Comparison {
    pub cores: Vec<std::path::PathBuf>,
    /// Each row's totals in each core. A count has one row.
    pub rows: Vec<(Subject, Vec<Totals>)>,
    pub top: Option<usize>,
}
