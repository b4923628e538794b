//! What a command returns: plain data, with long results as streams. `render` turns it into text.

use super::command::Permission;
use crate::analysis::Table;
use crate::analysis::annotations::Note;
use crate::analysis::diff::Diff;
use crate::analysis::ranges::{ArenaReport, ModuleReport, StackReport};
use crate::analysis::strings::StringUsers;
use crate::analysis::threads::ThreadReport;
use crate::analysis::why::Why;
use crate::base::{Addr, Cancellation, Result, Span, Totals};
use crate::dump::View;
use crate::heap::Block;
use crate::objects::{Signature, SignatureSource};

pub type Stream<'a, T> = Box<dyn Iterator<Item = Result<T>> + 'a>;

pub enum Answer<'a> {
    Nothing,
    Lines(Vec<String>),
    Count(Unit, Totals),
    Addresses(Stream<'a, Addr>),
    Blocks(Stream<'a, Entry<'a>>),
    /// Blocks by signature or pattern, in the order asked for.
    Kinds(Vec<Kind>, Option<usize>),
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
    Path(String),
    Cores(Vec<CoreReport>),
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
pub struct Entry<'a> {
    pub block: Block,
    pub status: Status,
    pub signature: Option<Signature>,
    pub pattern: Option<&'static str>,
    pub type_name: Option<&'a str>,
    pub prose: Vec<String>,
    pub words: Option<Words<'a>>,
    pub notes: Vec<Note>,
    /// Set only under `/commentExtensions`.
    pub trail: Option<Trail<'a>>,
    /// `/extend` met it before, so it is only a comment.
    pub is_repeat: bool,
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
    Block(Addr, Box<Entry<'a>>),
    Other(Addr, String),
}

pub struct Kind {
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
    pub fn name(&self) -> String {
        match self {
            KindKey::Pattern(pattern) => format!("%{pattern}"),
            KindKey::Unrecognized => "unrecognized".into(),
            KindKey::Signature(name, address) => {
                name.clone().unwrap_or_else(|| format!("{address:x}"))
            }
        }
    }
}

pub struct RangeReport {
    pub span: Span,
    pub label: String,
    pub detail: Option<String>,
}

pub struct CoreReport {
    pub number: usize,
    pub path: String,
    pub process: String,
    pub is_current: bool,
}

/// One count or summary over several cores.
pub struct Comparison {
    pub cores: Vec<String>,
    /// Each row's totals in each core, largest growth first. A count has one row.
    pub rows: Vec<(String, Vec<Totals>)>,
    pub top: Option<usize>,
}
