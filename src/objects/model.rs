//! What a language's object model tells the rest of heapcore.

use super::{Buffer, Duplicate, GarbageReport, Labels, ReferenceAudit, RuntimeFrame, Site, TypeId};
use crate::base::{Addr, BitSet, Caveat, Result, Span};
use crate::dump::Thread;
use crate::heap::{AllocId, Block};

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
}

/// A variable of the runtime that holds a block, such as a module or a frame's local.
#[derive(Clone, Debug)]
pub struct NamedRoot {
    /// How paths from it begin, such as `__main__`.
    pub name: String,
    pub target: Addr,
    /// The [`Thread::number`] of its thread, if it is on a stack.
    pub thread: Option<usize>,
    /// The runtime's own tables name only what no variable of the program reaches.
    pub is_internal: bool,
}

#[derive(Debug, Default)]
pub struct Roots {
    /// Of two equally short paths, the one from the earlier root wins.
    pub named: Vec<NamedRoot>,
    /// Memory outside blocks that must not be scanned for roots, such as the GC's list heads.
    pub excluded: Vec<Span>,
}

/// One edge of a path, in the program's syntax. It is empty where the program has no word for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// Such as `.name`, `[3]` or `['big']`.
    pub text: String,
    /// The same without the process's data, so that it matches across cores and may be shared:
    /// `.name` or `[*]`.
    pub shape: String,
}

/// A model is asked about the blocks that it labelled, and about the process as a whole.
pub trait ObjectModel: Send + Sync {
    /// Called for every used block, from many threads.
    fn references(&self, labels: &Labels, block: Block, kind: TypeId, out: &mut References);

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

    fn roots(&self, _labels: &Labels, _out: &mut Roots) {}

    /// Names the edge from `chain[at]`, which this model labelled, to `chain[at + 1]`. The rest of
    /// the chain is context: a dict's step depends on whether a module holds it.
    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step>;

    /// Lines of prose for `describe`, with bounded previews. They are escaped when printed.
    fn describe(&self, labels: &Labels, block: Block) -> Vec<String>;

    /// The number of entries, if the block is a container.
    fn length(&self, _labels: &Labels, _block: Block) -> Option<u64> {
        None
    }

    /// Which runtime this is and how it was set up, as short sentences.
    fn facts(&self) -> Vec<String> {
        Vec::new()
    }

    fn caveats(&self) -> Vec<Caveat> {
        Vec::new()
    }

    /// The objects that the runtime's collector would free if it ran now. `among` is all used
    /// blocks, or the few that no root reaches, which nothing outside that set refers to.
    /// `unrooted` finds those few, for a runtime whose counts cannot tell by themselves.
    fn garbage(
        &self,
        _labels: &Labels,
        _among: &BitSet,
        _unrooted: &dyn Fn() -> Result<BitSet>,
    ) -> Result<Option<GarbageReport>> {
        Ok(None)
    }

    /// The blocks that only objects in the middle of being freed refer to, of which
    /// [`ObjectModel::references`] says nothing. `held` are those that stacks and registers point at.
    fn being_freed(&self, _labels: &Labels, _held: &[Block]) -> Vec<AllocId> {
        Vec::new()
    }

    /// The objects whose reference count exceeds the references found, in address order.
    fn overcounted(&self, _labels: &Labels) -> Result<Vec<AllocId>> {
        Ok(Vec::new())
    }

    /// Sets one object's reference count against the references to it. `referrers` are the blocks
    /// that have an edge to it.
    fn audit(
        &self,
        _labels: &Labels,
        _block: Block,
        _referrers: &[Block],
    ) -> Option<ReferenceAudit> {
        None
    }

    fn duplicates(&self, _labels: &Labels) -> Result<Vec<Duplicate>> {
        Ok(Vec::new())
    }

    fn buffers(&self, _labels: &Labels) -> Result<Vec<Buffer>> {
        Ok(Vec::new())
    }

    /// `None` unless the process recorded where it allocated.
    fn sites(&self, _labels: &Labels) -> Result<Option<Vec<Site>>> {
        Ok(None)
    }

    /// The runtime's own stack for a thread, innermost first.
    fn frames(&self, _labels: &Labels, _thread: &Thread) -> Vec<RuntimeFrame> {
        Vec::new()
    }
}
