//! A parsed command.

use std::path::PathBuf;

use super::arguments::Target;
use super::rule::{Annotation, Rule};
use crate::allocators::Allocator;
use crate::graph::AnchorKind;

#[derive(Debug)]
pub struct Command {
    pub action: Action,
    /// What follows the core's name in the name of a file that the result is redirected to.
    pub file_suffix: String,
    /// Whether `/redirectSuffix` asked for such a file.
    pub wants_file: bool,
    /// About words that may not mean what they seem to.
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub enum Action {
    Query(Box<Query>),
    Path(Target),
    /// The path is empty for the whole heap.
    Tree {
        path: String,
        depth: Option<usize>,
        device: Option<String>,
    },
    Print(String),
    Dump {
        start: Target,
        size: u64,
        ascii: bool,
    },
    Why,
    /// Two cores by their numbers, or all in order.
    Diff(Option<(usize, usize)>),
    Open(PathBuf),
    Cores,
    Use(usize),
    Source(PathBuf),
    Redirect(bool),
    Help(Vec<String>),
    Quit,
}

/// `VERB SET [NUMBER]... [TYPE] [/switch value]...`
#[derive(Debug)]
pub struct Query {
    pub verb: Verb,
    pub subject: Noun,
    /// The first argument and the further ones. Those that the subject does not take are zero.
    pub target: Target,
    pub numbers: [u64; 2],
    pub type_name: Option<String>,
    /// What `find` looks for.
    pub text: String,
    pub switches: Switches,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Count,
    Summarize,
    List,
    Enumerate,
    Show,
    Describe,
    Explain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noun {
    Blocks(BlockSet),
    Ranges(Permission),
    Stacks,
    Modules,
    Arenas,
    Allocators,
    Threads,
    Address,
    Pointers,
    RangeRefs,
    RelRefs,
    Summary(Summary),
}

impl Noun {
    pub fn allows(self, verb: Verb) -> bool {
        use Verb::*;
        match self {
            Noun::Blocks(_) => true,
            Noun::Ranges(_) | Noun::Stacks => verb != Show,
            Noun::Modules | Noun::Arenas => matches!(verb, Count | List | Describe),
            Noun::Allocators | Noun::Threads => matches!(verb, List | Describe),
            Noun::Address => matches!(verb, Describe | Explain),
            Noun::Pointers | Noun::RangeRefs | Noun::RelRefs => {
                matches!(verb, Enumerate | Describe)
            }
            Noun::Summary(_) => verb == Summarize,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockSet {
    All,
    Used,
    Free,
    ThreadCached,
    Leaked,
    Unreferenced,
    /// From anchors of one kind, or of any.
    Anchored(Option<AnchorKind>),
    AnchorPoints(Option<AnchorKind>),
    ThreadOnlyAnchored,
    ThreadOnlyAnchorPoints,
    Garbage,
    Uncertain,
    Overcounted,
    One,
    Incoming,
    ExactIncoming,
    Outgoing,
    FreeOutgoing,
    Chain,
    ReverseChain,
    Derived,
    /// Those of `find`.
    Holding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Writable,
    ReadOnly,
    RxOnly,
    Inaccessible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summary {
    Types,
    Retainers,
    Leaks,
    Duplicates,
    Buffers,
    Sites,
    Fragmentation,
    Signatures,
    StringUsers,
    Tasks,
    Mappings,
    Devices,
    Frames,
}

#[derive(Debug, Default)]
pub struct Switches {
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    pub allocator: Option<Allocator>,
    pub device: Option<String>,
    pub bounds: Vec<Bound>,
    pub sample_base: Option<u64>,
    pub rules: Vec<Rule>,
    pub comment_extensions: bool,
    pub skip_tainted: bool,
    pub skip_unfavored: bool,
    pub set_operation: Option<SetOperation>,
    pub sort_by_bytes: bool,
    pub show_up_to: Option<u64>,
    pub show_ascii: bool,
    pub annotations: Vec<Annotation>,
    pub top: Option<usize>,
    pub all_cores: bool,
    pub under: Option<String>,
    pub depth: Option<usize>,
}

impl Switches {
    pub fn allows_size(&self, size: u64) -> bool {
        self.min_size.is_none_or(|min| size >= min) && self.max_size.is_none_or(|max| size <= max)
    }

    pub fn allows_allocator(&self, allocator: Allocator) -> bool {
        self.allocator.is_none_or(|wanted| wanted == allocator)
    }
}

/// A limit on the number of a block's neighbours.
#[derive(Debug)]
pub struct Bound {
    pub side: Side,
    pub type_name: Option<String>,
    pub counts: std::ops::RangeInclusive<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Incoming,
    Outgoing,
    FreeOutgoing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperation {
    Assign,
    Add,
    Subtract,
    Intersect,
}
