//! What some languages have and others lack. A command that needs one asks the models that offer it.

use std::ops::Range;

use super::{
    Buffer, CodePlace, DataFrame, Duplicate, Element, GarbageReport, Header, Labels,
    ReferenceAudit, RuntimeFrame, Selected, SetupFact, Site, Spare, SuspendedTasks, TypeId, Value,
};
use crate::allocators::Allocator;
use crate::base::{Addr, BitSet, Result};
use crate::dump::Thread;
use crate::heap::{AllocId, Block};
use crate::notation::{Literal, Segment, Step};

#[derive(Clone, Copy, Default)]
pub struct Capabilities<'a> {
    pub values: Option<&'a dyn Values>,
    pub declared: Option<&'a dyn Declared>,
    pub collector: Option<&'a dyn Collector>,
    pub counts: Option<&'a dyn Counts>,
    pub headers: Option<&'a dyn Headers>,
    pub tasks: Option<&'a dyn Tasks>,
    pub buffers: Option<&'a dyn Buffers>,
    pub sites: Option<&'a dyn Sites>,
    pub duplicates: Option<&'a dyn Duplicates>,
    pub setup: Option<&'a dyn Setup>,
}

/// For a language whose values are more than their blocks: they follow a header, lie outside the
/// heap, or have members that their type does not list. Without it a value is a whole block.
pub trait Values {
    fn value_in(&self, labels: &Labels, block: Block) -> Value;

    /// What a field of one of its values points at.
    fn value_at(&self, pointer: Addr) -> Value;

    /// At most `limit` of the members that [`super::Type::fields`] lacks, such as attributes.
    fn members(&self, value: Value, limit: usize) -> Vec<(Step, Value)>;

    /// The elements of a container that have these places in its order.
    fn elements(&self, container: Value, wanted: Range<usize>) -> Vec<Element>;

    /// If the last block of `chain` is a box that paths do not spell, such as a closure's cell: a
    /// pointer to what it holds.
    fn unboxed(&self, labels: &Labels, chain: &[Block]) -> Option<Addr>;

    /// It is bounded in length, even for a cycle.
    fn preview(&self, value: Value) -> Literal;

    /// As [`Values::preview`], but a screenful at most, and with the attributes of objects.
    fn print(&self, value: Value) -> Literal;

    /// One line that tells it from others of its type, if it has more to show than that type.
    fn sample(&self, value: Value) -> Option<Literal>;

    /// The step to the keys of a map, and pointers to them, if their type does not tell them from
    /// its values.
    fn keys_like_values(&self, map: Value) -> Option<(Step, Vec<Addr>)>;

    /// Pointers to what one typed segment selects, in the heap or not. With `None`, each edge is
    /// named and compared, which is slow for a large container.
    fn select(&self, value: Value, segment: &Segment) -> Option<Vec<Addr>>;
}

/// For a language whose values lie inside each other, and are known by their variables' declarations.
pub trait Declared {
    /// What a path from a variable means. `[*]` is at most `breadth` elements of each container.
    fn look_up(&self, labels: &Labels, text: &str, breadth: usize) -> Vec<Selected>;

    /// What `segments` lead to from a value.
    fn onward(&self, labels: &Labels, value: Selected, segments: &[Segment]) -> Vec<Selected>;

    /// Whether it is, points at or wraps an array, a map or the like, even an empty one.
    fn is_container(&self, labels: &Labels, value: Selected) -> bool;

    /// The address and the type's name of a value, or of what it points at or wraps.
    fn outline(&self, labels: &Labels, value: Selected) -> (Addr, String);

    /// Those in the value itself, or the one that it is.
    fn pointers(&self, value: Selected) -> Vec<Addr>;

    fn members(&self, labels: &Labels, value: Selected) -> Vec<Step>;

    /// A line, or a screenful.
    fn print(&self, labels: &Labels, value: Selected, is_brief: bool) -> Literal;

    fn print_block(&self, labels: &Labels, block: Block, is_brief: bool) -> Option<Literal>;

    /// Whether it has a smart pointer to itself.
    fn counts_itself(&self, _labels: &Labels, _block: Block) -> bool {
        false
    }

    /// From an object of another language's that is a native struct too.
    fn step_from_foreign(&self, _labels: &Labels, _source: Block, _target: Block) -> Option<Step> {
        None
    }

    /// The containers that have more room than growth alone would leave, by kind.
    fn spare(&self) -> Vec<Spare> {
        Vec::new()
    }
}

/// Garbage collection. What a collector would free is no leak, and no variable is blamed for it.
pub trait Collector {
    /// The objects that it would free if it ran now. `among` is all used blocks, or the few that no
    /// root reaches, which nothing outside that set refers to.
    fn garbage(&self, labels: &Labels, among: &BitSet, reach: &dyn Reach) -> Result<GarbageReport>;

    /// Whether it follows the references in this block. If not, no cycle through it is ever freed.
    fn looks_into(&self, _labels: &Labels, _block: Block) -> bool {
        true
    }
}

/// Blocks that are surely no garbage.
pub struct Kept {
    pub all: BitSet,
    /// Those of them that point at any other block.
    pub bordering: Vec<AllocId>,
}

/// What the graph can tell a collector. Each answer walks all of it.
pub trait Reach {
    /// What counted references lead to from the program's variables.
    fn kept(&self) -> Result<Kept>;

    /// The used blocks that nothing outside the heap leads to.
    fn unrooted(&self) -> Result<BitSet>;

    /// The used blocks of one allocator that `roots` do not lead to by way of its own blocks. A tracing
    /// collector frees them, whatever other memory still points at them.
    fn unmarked(&self, allocator: Allocator, roots: &[Addr]) -> Result<Vec<AllocId>>;
}

/// Reference counts, which show holders that no pointer does.
pub trait Counts {
    /// The blocks that only objects in the middle of being freed refer to, of which
    /// [`super::ObjectModel::references`] says nothing. `held` are those that stacks and registers
    /// point at.
    fn being_freed(&self, labels: &Labels, held: &[Block]) -> Vec<AllocId>;

    /// The objects whose count exceeds the references found, in address order.
    fn overcounted(&self, labels: &Labels) -> Result<Vec<AllocId>>;

    /// Whether the count of any of these exceeds the references to it from among them.
    fn has_excess(&self, labels: &Labels, blocks: &[Block]) -> bool;

    /// Sets one object's count against the references to it. `referrers` are the blocks that have
    /// an edge to it.
    fn audit(&self, labels: &Labels, block: Block, referrers: &[Block]) -> Option<ReferenceAudit>;
}

/// Fields that the runtime writes though the program only reads, which unshares a fork's pages.
pub trait Headers {
    /// Called for every used block of the model's, so it must be quick.
    fn header(&self, labels: &Labels, block: Block) -> Option<Header>;
}

/// Stacks of the runtime's own, which unwinding does not see.
pub trait Tasks {
    /// Innermost first.
    fn frames(&self, thread: &Thread) -> Vec<RuntimeFrame>;

    /// The tasks that no thread is running, by the frames that they wait in.
    fn suspended(&self, labels: &Labels) -> Result<Vec<SuspendedTasks>>;
}

/// Arrays whose bytes lie outside their objects, on the host or on a device.
pub trait Buffers {
    /// Each once, however many of one library's objects show it. Those of two may overlap.
    fn buffers(&self, labels: &Labels) -> Result<Vec<Buffer>>;

    /// Addresses on devices, each with the block that frees it.
    fn device_holders(&self) -> Vec<(Addr, AllocId)> {
        Vec::new()
    }

    /// Whether blocks of this type may be a [`DataFrame`].
    fn is_data_frame(&self, _labels: &Labels, _kind: TypeId) -> bool {
        false
    }

    fn data_frame(&self, _labels: &Labels, _block: Block) -> Option<DataFrame> {
        None
    }
}

/// A record of where memory was allocated.
pub trait Sites {
    /// `None` unless the process kept one.
    fn sites(&self) -> Option<Vec<Site>>;

    /// For a record that a library keeps: a piece of the runtime's code, and an offset in that.
    fn place(&self, code: Addr, offset: u32) -> Option<CodePlace>;

    /// The mend in the error for a process that kept none.
    fn how_to_record(&self) -> &'static str;
}

/// Immutable values that can be compared.
pub trait Duplicates {
    fn duplicates(&self, labels: &Labels) -> Result<Vec<Duplicate>>;
}

/// Which runtime this is, and how it was set up.
pub trait Setup {
    fn setup(&self) -> Vec<SetupFact>;

    /// The modules in native code that the program has loaded, and that the runtime does not ship.
    fn extensions(&self) -> Vec<String>;
}
