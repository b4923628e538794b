//! The plain data in which a model answers questions about the whole process.

use super::CollectorFact;
use crate::base::{Addr, Span, Totals};
use crate::declared::Typed;
use crate::heap::AllocId;
use crate::notation::{ArraySummary, Literal, Step};

#[derive(Clone, Debug, Default)]
pub struct GarbageReport {
    /// The unreachable objects. The graph adds all that only they hold.
    pub objects: Vec<AllocId>,
    /// Native blocks that those surely own, so that no old pointer may claim them.
    pub owned: Vec<AllocId>,
    /// Unreachable objects that the program told the collector to leave alone.
    pub frozen: Vec<AllocId>,
    /// Why the collector has not run.
    pub collector: Vec<CollectorFact>,
}

#[derive(Clone, Debug)]
pub struct ReferenceAudit {
    /// `None` for an immortal object.
    pub count: Option<u64>,
    /// The address of each counted reference's holder, once for each reference.
    pub holders: Vec<Addr>,
}

/// Equal immutable values.
#[derive(Clone, Debug)]
pub struct Duplicate {
    pub preview: Literal,
    pub copies: u64,
    /// What keeping one copy would save.
    pub wasted: u64,
}

/// Native memory that an object presents as an array.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The object whose path names the buffer.
    pub owner: AllocId,
    pub array: ArraySummary,
    /// Where its bytes start, in host or device memory. 0 if they lie in no one place.
    pub data: Addr,
    pub bytes: u64,
    /// What belongs to it beside those, as the text of an array of strings does.
    pub scattered: u64,
    /// Such as `cuda:0`; `None` for host memory.
    pub device: Option<String>,
    /// For a view that alone keeps a larger buffer alive: the bytes of `bytes` that it shows.
    pub visible: Option<u64>,
}

impl Buffer {
    /// A whole one, on the host.
    pub fn new(owner: AllocId, array: ArraySummary, data: Addr, bytes: u64) -> Buffer {
        Buffer { owner, array, data, bytes, scattered: 0, device: None, visible: None }
    }
}

/// A table with named columns.
#[derive(Clone, Debug)]
pub struct DataFrame {
    pub rows: u64,
    pub columns: Vec<DataColumn>,
}

#[derive(Clone, Debug, Default)]
pub struct DataColumn {
    /// `None` if it cannot be read.
    pub name: Option<Literal>,
    pub element_type: Option<String>,
    /// Its share of a block that has several columns.
    pub bytes: u64,
    /// Pointers to what else it consists of. All that lies below those counts too.
    pub parts: Vec<Addr>,
    /// So do the objects in its cells.
    pub cells: Option<Cells>,
}

/// Pointers that lie `stride` bytes apart.
#[derive(Clone, Copy, Debug)]
pub struct Cells {
    pub start: Addr,
    pub stride: i64,
    pub count: u64,
}

impl Cells {
    pub fn addresses(self) -> impl Iterator<Item = Addr> {
        std::iter::successors(Some(self.start), move |at| at.checked_add_signed(self.stride))
            .take(self.count as usize)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodePlace {
    pub file: String,
    pub line: u64,
    pub function: String,
}

impl CodePlace {
    /// As in [`Site::traceback`].
    pub fn location(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

/// Live memory that was allocated at one place.
#[derive(Clone, Debug)]
pub struct Site {
    /// `file:line`, innermost first.
    pub traceback: Vec<String>,
    pub totals: Totals,
    /// The addresses that were allocated here.
    pub addresses: Vec<Addr>,
}

#[derive(Clone, Debug)]
pub struct RuntimeFrame {
    pub function: String,
    /// `file:line`.
    pub location: String,
    /// Names with previews of their values.
    pub locals: Vec<(String, Literal)>,
    pub author: Author,
}

/// Whose code a frame runs. The nearest to the user comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    Runtime,
    Library,
    Program,
}

#[derive(Clone, Debug)]
pub struct SuspendedTasks {
    /// The runtime's word for one, such as `greenlet`.
    pub noun: &'static str,
    /// Innermost first, without their locals.
    pub frames: Vec<RuntimeFrame>,
    /// For each task, pointers to its own objects and to the locals that those do not lead to.
    pub tasks: Vec<Vec<Addr>>,
}

/// One element of a container.
pub struct Element {
    pub step: Step,
    /// Pointers to it, and in a map to its key.
    pub pointer: Addr,
    pub key: Option<Addr>,
}

/// What a path of declared members and elements ends at.
#[derive(Clone, Copy, Debug)]
pub struct Selected {
    pub(super) value: Typed,
    /// For a bit field: its first bit and its width.
    pub(super) bits: Option<(u64, u64)>,
}

/// The unused capacity of containers of one kind.
#[derive(Clone, Debug)]
pub struct Spare {
    /// The containers, and their spare bytes.
    pub totals: Totals,
    /// Those stretches that are long enough to have pages of their own.
    pub spans: Vec<Span>,
    /// The block with most, after that number.
    pub largest: (u64, AllocId),
}

impl Spare {
    pub fn of(block: AllocId) -> Spare {
        Spare { totals: Totals::default(), spans: Vec::new(), largest: (0, block) }
    }
}

/// Where the runtime keeps its own notes in an object. Any span may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub count: Span,
    /// What a reader may fill in, such as a string's hash.
    pub cache: Span,
    pub collector: Span,
    /// Whether each full collection writes to it.
    pub is_tracked: bool,
}
