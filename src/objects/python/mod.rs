//! CPython's objects: their types, references and names, and what its collector would do.
//!
//! Each part uses only those above it:
//!
//! | Part | Job |
//! |---|---|
//! | `reading` | CPython's structures, from bytes and a layout |
//! | `types` | The classes of the process, and the labels for them and for storage |
//! | `visitor` | What a walk over an object reports |
//! | `libraries` | The objects of extensions, one file for each library |
//! | `state` | `Python`, which holds all of the above. Later parts add methods to it |
//! | `references` | The one walk over an object, and the graph's edges |
//! | `labelling` | The label of each block |
//! | `naming` | Roots, the steps of paths, and previews of values |
//! | `collector` | Garbage and reference counts |
//! | `reports` | Descriptions, buffers, duplicates and sites |

mod collector;
mod labelling;
mod libraries;
mod naming;
mod reading;
mod references;
mod reports;
mod state;
mod types;
mod visitor;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use reading::{Imports, Reader, flag};
use state::{Python, RecentNames};
use types::{Classes, Roles, Shape, TypeObjects};

use super::{
    Buffer, Duplicate, GarbageReport, Hold, Labels, ObjectModel, ProcessImage, ReferenceAudit,
    References, Roots, RuntimeFrame, Site, Step, TypeId,
};
use crate::base::{Addr, BitSet, Caveat, Result};
use crate::dump::Thread;
use crate::heap::{AllocId, Block};
use crate::runtimes::cpython::{Cpython, Unsupported};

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
    let classes = Classes::new(&py, &image.symbols, &types?, &imports, libraries::classes());
    let exact = |shape, flags| {
        classes
            .all
            .iter()
            .position(|class| class.is_exact && class.shape == shape && class.has(flags))
    };
    let mut python = Python {
        dict_class: exact(Shape::Dict, flag::DICT),
        old_instance_class: exact(Shape::OldInstance, flag::HAVE_GC),
        roles: Roles::register(&py, &classes, libraries::storage(), labels),
        heap: Arc::clone(&image.heap),
        ranges: Arc::clone(&image.ranges),
        py,
        imports,
        classes,
        shared_keys: FxHashMap::default(),
        dead: Vec::new(),
        trace_tables: Vec::new(),
        recent_names: RecentNames::default(),
    };
    python.label(labels)?;
    Ok(Some(Box::new(python)))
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
