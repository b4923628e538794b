//! CPython's objects: their types, references and names, and what its collector would do.

mod audit;
mod buffers;
mod classes;
mod collector;
mod containers;
mod describe;
mod dicts;
mod duplicates;
mod dying;
mod edges;
mod fields;
mod frames;
mod free_lists;
mod garbage;
mod labelling;
mod lines;
mod modules;
mod naming;
mod numpy;
mod preview;
mod reader;
mod roles;
mod roots;
mod shapes;
mod steps;
mod torch;
mod tracemalloc;
mod type_objects;
mod visit;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use classes::{Class, Classes};
use modules::Imports;
use reader::{Reader, flag};
use roles::{Role, Roles, Storage};
use shapes::Shape;
use type_objects::TypeObjects;
use visit::Object;

use super::{
    Buffer, Duplicate, GarbageReport, Hold, Labels, ObjectModel, ProcessImage, ReferenceAudit,
    References, Roots, RuntimeFrame, Site, Step, TypeId,
};
use crate::base::{Addr, BitSet, Caveat, Result};
use crate::dump::Thread;
use crate::heap::{AllocId, Block, Heap, Ranges};
use crate::runtimes::cpython::{Cpython, Unsupported};

struct Python {
    py: Reader,
    heap: Arc<Heap>,
    ranges: Arc<Ranges>,
    imports: Imports,
    classes: Classes,
    roles: Roles,
    /// Indexes in `classes`.
    dict_class: Option<usize>,
    old_instance_class: Option<usize>,
    /// Where the keys are in each block of shared keys.
    shared_keys: FxHashMap<AllocId, Addr>,
    /// The objects on free lists.
    dead: Vec<AllocId>,
    trace_tables: Vec<tracemalloc::Table>,
    recent_names: steps::RecentNames,
}

pub(super) fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let runtime = match Cpython::find(&image.dump) {
        None => return Ok(None),
        Some(Err(unsupported)) => return Ok(Some(Box::new(unsupported))),
        Some(Ok(runtime)) => runtime,
    };
    let py = Reader::new(Arc::clone(&image.dump), runtime);
    let (types, imports) =
        rayon::join(|| TypeObjects::find(&py, &image.heap), || Imports::find(&py));
    let classes = Classes::new(&py, &image.symbols, &types?, &imports);
    let exact = |shape, flags| {
        classes
            .all
            .iter()
            .position(|class| class.is_exact && class.shape == shape && class.has(flags))
    };
    let mut python = Python {
        dict_class: exact(Shape::Dict, flag::DICT),
        old_instance_class: exact(Shape::OldInstance, flag::HAVE_GC),
        roles: Roles::register(&py, &classes, labels),
        heap: Arc::clone(&image.heap),
        ranges: Arc::clone(&image.ranges),
        py,
        imports,
        classes,
        shared_keys: FxHashMap::default(),
        dead: Vec::new(),
        trace_tables: Vec::new(),
        recent_names: steps::RecentNames::default(),
    };
    python.label(labels)?;
    Ok(Some(Box::new(python)))
}

impl Python {
    #[inline]
    fn role(&self, labels: &Labels, id: AllocId) -> Option<Role> {
        self.roles.role(labels.type_of(id))
    }

    /// The class of the live object in a block with this label.
    #[inline]
    fn class_for(&self, kind: TypeId) -> Option<&Class> {
        let index = match self.roles.role(kind)? {
            Role::Instance(index) => index,
            Role::Storage(Storage::OwnDict | Storage::ModuleDict) => self.dict_class?,
            Role::OldInstance => self.old_instance_class?,
            Role::Storage(_) => return None,
        };
        Some(&self.classes.all[index])
    }

    /// The class of the object at any address, in a block or not.
    fn class_of(&self, object: Addr) -> Option<&Class> {
        self.classes.at(self.py.type_of(object))
    }

    #[inline]
    fn object(&self, labels: &Labels, block: Block) -> Option<Object<'_>> {
        Some(self.object_of(self.class_for(labels.type_of(block.id))?, block))
    }

    #[inline]
    fn object_of<'a>(&'a self, class: &'a Class, block: Block) -> Object<'a> {
        let view = self.block_view(block);
        Object {
            address: self.classes.headers.payload(view, block.span) + class.prefix,
            class,
            view,
        }
    }

    /// The block of the live object whose address is exactly `pointer`.
    #[inline]
    fn object_id(&self, labels: &Labels, pointer: Addr) -> Option<AllocId> {
        let block = self.heap.block_at(pointer)?;
        let class = self.class_for(labels.type_of(block.id))?;
        let address = match self.classes.headers.debug {
            true => self.object_of(class, block).address,
            false => block.span.start + class.prefix,
        };
        (address == pointer).then_some(block.id)
    }
}

impl ObjectModel for Python {
    fn references(&self, labels: &Labels, block: Block, kind: TypeId, out: &mut References) {
        self.add_edges(labels, block, kind, out);
    }

    fn judge(&self, labels: &Labels, _holder: Addr, pointer: Addr, target: Block) -> Option<Hold> {
        self.judge_pointer(labels, pointer, target)
    }

    fn roots(&self, labels: &Labels, out: &mut Roots) {
        self.add_roots(labels, out);
    }

    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        self.step_at(labels, chain, at)
    }

    fn describe(&self, labels: &Labels, block: Block) -> Vec<String> {
        self.describe_block(labels, block)
    }

    fn length(&self, labels: &Labels, block: Block) -> Option<u64> {
        self.length_of(self.object(labels, block)?)
    }

    fn facts(&self) -> Vec<String> {
        self.describe_runtime()
    }

    fn caveats(&self) -> Vec<Caveat> {
        let release = &self.py.runtime.release;
        let warning = format!(
            "the interpreter of CPython {release} was not found, so paths lack the names of modules and \
             some objects are scanned blindly; the process may have been starting or exiting"
        );
        self.imports
            .interpreters
            .is_empty()
            .then_some(Caveat::Warning(warning))
            .into_iter()
            .collect()
    }

    fn garbage(
        &self,
        labels: &Labels,
        among: &BitSet,
        unrooted: &dyn Fn() -> Result<BitSet>,
    ) -> Result<Option<GarbageReport>> {
        let collectors = self.collectors();
        let frozen: Vec<Addr> =
            collectors.iter().flat_map(|collector| self.frozen(*collector)).collect();
        let collector = collectors
            .first()
            .map(|collector| self.describe_collector(*collector))
            .unwrap_or_default();
        let unrooted = if self.py.runtime.is_free_threaded() { unrooted()? } else { BitSet::new() };
        Ok(Some(GarbageReport {
            collector,
            ..self.unreachable(labels, among, &unrooted, &frozen)?
        }))
    }

    fn being_freed(&self, labels: &Labels, held: &[Block]) -> Vec<AllocId> {
        self.contents_of_dying(labels, held)
    }

    fn overcounted(&self, labels: &Labels) -> Result<Vec<AllocId>> {
        self.find_overcounted(labels)
    }

    fn audit(&self, labels: &Labels, block: Block, referrers: &[Block]) -> Option<ReferenceAudit> {
        self.audit_object(labels, block, referrers)
    }

    fn duplicates(&self, labels: &Labels) -> Result<Vec<Duplicate>> {
        self.find_duplicates(labels)
    }

    fn buffers(&self, labels: &Labels) -> Result<Vec<Buffer>> {
        self.find_buffers(labels)
    }

    fn sites(&self, _labels: &Labels) -> Result<Option<Vec<Site>>> {
        Ok(self.allocation_sites())
    }

    fn frames(&self, _labels: &Labels, thread: &Thread) -> Vec<RuntimeFrame> {
        self.stack_of(thread)
    }
}

/// It labels nothing, so all that it has is its warning.
impl ObjectModel for Unsupported {
    fn references(&self, _: &Labels, _: Block, _: TypeId, _: &mut References) {}

    fn step(&self, _: &Labels, _: &[Block], _: usize) -> Option<Step> {
        None
    }

    fn describe(&self, _: &Labels, _: Block) -> Vec<String> {
        Vec::new()
    }

    fn caveats(&self) -> Vec<Caveat> {
        vec![Caveat::Warning(format!(
            "the layout of this build of CPython {} is unknown: its blocks are counted, but its objects \
             have no types or names (docs/python.md says how to add a version)",
            self.release
        ))]
    }
}
