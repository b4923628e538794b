//! The core of a language's object model: all that names, `why` and `diff` need.

use super::{Capabilities, Fact, Labels, LeakCause, ProcessImage, TypeId};
use crate::base::{Addr, BitSet, Caveat, Result, Span};
use crate::heap::{AllocId, Block};
use crate::notation::{Language, Step};
use crate::symbols::Variable;

/// How a pointer relates to the block that it points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    /// It keeps the block alive, or may. Paths and retained sizes follow these first.
    Owning,
    /// It shows that the block is no leak, but does not own it: a weak or borrowed reference, a
    /// link back to a parent. chap calls it unfavored.
    Weak,
    /// It lies in bytes that the program no longer reads, such as spare capacity. chap calls it
    /// tainted. It too anchors its target, so that a wrong guess gives no false leak.
    Stale,
    /// Found blindly and likely to be chance, so it owns only a block that nothing else does.
    Doubtful,
}

/// What one block refers to. What is in neither list is no reference at all.
#[derive(Debug, Default)]
pub struct References {
    /// Pointers whose meaning is known. Those outside any used block are dropped later.
    pub exact: Vec<(Addr, Hold)>,
    /// Bytes to scan for anything that looks like a pointer.
    pub blind: Vec<Span>,
    /// The exact ones that own are in reference counts, or as sure: their targets live as long as
    /// this block does.
    pub are_counted: bool,
}

#[derive(Clone, Debug)]
pub enum RootName {
    /// Such as `__main__`, or a function with the step to one of its locals.
    Variable(Variable),
    /// A table of the runtime's that the program has no name for, by the runtime's own term.
    Table(&'static str),
}

/// Something of the runtime's that holds a block, such as a module or a frame's local.
#[derive(Clone, Debug)]
pub struct NamedRoot {
    pub name: RootName,
    pub target: Addr,
    /// The [`crate::dump::Thread::number`] of its thread, if it is on a stack.
    pub thread: Option<usize>,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Global,
    /// A global that lies in static data. Its fields are roots below one for the whole.
    Static,
    /// In a runtime's frame, whether or not a thread is running that.
    Frame,
    /// The runtime's own tables name only what no variable of the program reaches.
    Internal,
    /// In a frame that often borrows what others own, as those on a native stack do.
    Borrowing,
}

#[derive(Debug, Default)]
pub struct Roots {
    /// Of two equally short paths, the one from the earlier root wins.
    pub named: Vec<NamedRoot>,
    /// Memory outside blocks that must not be scanned for roots, such as the GC's list heads.
    pub excluded: Vec<Span>,
    /// Words outside blocks that own nothing, whatever they point at.
    pub disowned: Vec<(Addr, Hold)>,
    /// Holders, each with a block that goes by the path through it if a variable leads there.
    pub homes: Vec<(Addr, Addr)>,
}

/// Looks for a language in the process. If it is there, adds its types to the table, labels its
/// blocks with [`Labels::offer`] and returns its model. What it finds but cannot read is a caveat,
/// not an error: the blocks are still counted and scanned.
pub type Recogniser =
    fn(&ProcessImage, &mut Labels, &mut Vec<Caveat>) -> Result<Option<Box<dyn ObjectModel>>>;

/// What a language knows about its blocks.
///
/// A model is asked only about the blocks whose types it added, from many threads at once. Types
/// with [`super::Type::fields`], a language and some roots are enough for names, `why` and `diff`.
/// Each other method has a default that is safe, and makes answers sharper when it is replaced.
///
/// A model returns data, never sentences. `render/wording/` words it, and has plain words for a
/// language with no file of its own.
///
/// The memory that it reads may be damaged or half-written. It must not panic or loop on that, and
/// when in doubt must report a reference: one too many misplaces some bytes, but one too few is a
/// false leak.
pub trait ObjectModel: Send + Sync {
    fn language(&self) -> &'static Language;

    /// Where paths begin. Static data, stacks and registers are roots anyway, under native names.
    fn roots(&self, _labels: &Labels, _out: &mut Roots) {}

    /// Called for every used block whose type is no leaf, so it must be quick and should not
    /// allocate. It gives no names: those are asked of [`ObjectModel::step`] for the few edges that
    /// are shown.
    fn references(&self, _labels: &Labels, block: Block, _kind: TypeId, out: &mut References) {
        out.blind.push(block.span);
    }

    /// Takes out of `ids` further blocks that it knows to have no references, so that they are not read again.
    fn drop_leaves(&self, _labels: &Labels, _ids: &mut BitSet) {}

    /// How a pointer found by blind scanning holds `target`, or `None` if it is no reference.
    /// `holder` is the pointer's own address. Called only for types with `judges_pointers`.
    fn judge(
        &self,
        _labels: &Labels,
        _holder: Addr,
        _pointer: Addr,
        _target: Block,
    ) -> Option<Hold> {
        Some(Hold::Owning)
    }

    /// The address of the one pointer that owns a block. Called instead of [`ObjectModel::judge`] for
    /// types with [`super::Owners::Sole`]: any other pointer is borrowed, or an old copy.
    fn sole_owner(&self, _block: AllocId) -> Option<Addr> {
        None
    }

    /// Names the edge from `chain[at]` to `chain[at + 1]`. The rest of the chain is context: a
    /// dict's step depends on whether a module holds it. A silent step merges the two blocks into
    /// one name. With `None`, the type's fields name the edge, or else its offset.
    fn step(&self, _labels: &Labels, _chain: &[Block], _at: usize) -> Option<Step> {
        None
    }

    /// The shape of the steps from a huge container to its children of one type, from a look at the
    /// first few. With `None` they are its elements.
    fn step_to_many(&self, _labels: &Labels, _container: Block, _kind: TypeId) -> Option<Step> {
        None
    }

    /// Whether `target` is the next node of the list, tree or table that `source` is a node of. All
    /// nodes then count as one structure. Called only for types with `is_linked`.
    fn is_link(&self, _labels: &Labels, _source: Block, _target: Block) -> bool {
        false
    }

    /// The number of entries, if the block is a container. A diff shows how it changed.
    fn length(&self, _labels: &Labels, _block: Block) -> Option<u64> {
        None
    }

    /// What `describe` says of a block, beside its type and its members.
    fn facts(&self, _labels: &Labels, _block: Block) -> Vec<Fact> {
        Vec::new()
    }

    /// What it means that nothing leads to a block of this type, and no collector will free it.
    fn leak_cause(&self, _kind: TypeId) -> LeakCause {
        LeakCause::NotFreed
    }

    /// What it can do beyond this core.
    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities::default()
    }
}
