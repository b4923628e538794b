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
//! | `reports` | Facts, values, frames, buffers, duplicates and sites |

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
use types::{Classes, Role, Roles, Shape, TypeObjects};

use super::{
    Capabilities, Fact, Hold, Labels, LeakCause, ObjectModel, ProcessImage, References, Roots,
    TypeId,
};
use crate::base::{Addr, BitSet, Caveat, Result, parallel};
use crate::heap::Block;
use crate::notation::{Language, Step};
use crate::runtimes::cpython::{Cpython, Unsupported};
pub use naming::PYTHON;

pub(super) fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    caveats: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let runtime = match Cpython::find(&image.dump) {
        None => return Ok(None),
        Some(Err(Unsupported { release, .. })) => {
            caveats.push(Caveat::Warning(format!(
                "the layout of this build of CPython {release} is unknown: its blocks are counted, but \
                 its objects have no types or names (docs/python.md says how to add a version)"
            )));
            return Ok(None);
        }
        Some(Ok(runtime)) => runtime,
    };
    let py = Reader::new(Arc::clone(&image.dump), runtime);
    let (types, imports) =
        parallel::join(|| TypeObjects::find(&py, &image.heap), || Imports::find(&py));
    if imports.interpreters.is_empty() {
        caveats.push(Caveat::Warning(format!(
            "the interpreter of CPython {} was not found, so paths lack the names of modules and some \
             objects are scanned blindly; the process may have been starting or exiting",
            py.runtime.release
        )));
    }
    let classes = Classes::new(&py, &image.symbols, &types?, &imports, libraries::classes());
    let exact = |shape, flags| {
        classes
            .all
            .iter()
            .position(|class| class.is_exact && class.shape == shape && class.has(flags))
    };
    let states = imports.interpreters.iter().flat_map(|interpreter| &interpreter.threads);
    let running = states.flat_map(|state| py.stack(state.address)).map(|it| it.address).collect();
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
        bare: BitSet::new(),
        running,
        trace_tables: Vec::new(),
        recent_names: RecentNames::default(),
    };
    python.label(labels)?;
    Ok(Some(Box::new(python)))
}

impl ObjectModel for Python {
    fn language(&self) -> &'static Language {
        &PYTHON
    }

    fn references(&self, labels: &Labels, block: Block, kind: TypeId, out: &mut References) {
        self.add_edges(labels, block, kind, out);
    }

    fn drop_leaves(&self, labels: &Labels, ids: &mut BitSet) {
        // An owner may since have claimed one as its storage.
        let is_string =
            |kind| self.class_for(TypeId(kind)).is_some_and(|it| it.shape == Shape::Str);
        let by_type: Vec<bool> = (0..labels.types().len() as u32).map(is_string).collect();
        let mut leaves = self
            .heap
            .select(&|placed, indexes, flags| labels.flag(placed.ids(indexes), &by_type, flags));
        leaves.intersect_with(&self.bare);
        ids.difference_with(&leaves);
    }

    fn judge(&self, labels: &Labels, _holder: Addr, pointer: Addr, target: Block) -> Option<Hold> {
        self.judge_pointer(labels, pointer, target)
    }

    fn roots(&self, labels: &Labels, out: &mut Roots) {
        self.add_roots(labels, out);
        let inspection = reports::Inspection { python: self, labels };
        out.homes.extend(libraries::all().flat_map(|library| library.homes(&inspection)));
    }

    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        self.step_at(labels, chain, at)
    }

    fn step_to_many(&self, labels: &Labels, container: Block, kind: TypeId) -> Option<Step> {
        self.step_to_keys_or_members(labels, self.object(labels, container)?, kind)
    }

    fn facts(&self, labels: &Labels, block: Block) -> Vec<Fact> {
        self.facts_of(labels, block)
    }

    fn length(&self, labels: &Labels, block: Block) -> Option<u64> {
        self.length_of(self.object(labels, block)?)
    }

    fn leak_cause(&self, kind: TypeId) -> LeakCause {
        let is_dead = matches!(self.roles.role(kind), Some(Role::Storage(it)) if it.is_dead());
        let is_object = is_dead || self.class_for(kind).is_some();
        if is_object { LeakCause::NotReleased } else { LeakCause::NotFreed }
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            declared: None,
            values: Some(self),
            collector: Some(self),
            counts: Some(self),
            headers: Some(self),
            tasks: Some(self),
            buffers: Some(self),
            sites: Some(self),
            duplicates: Some(self),
            setup: Some(self),
        }
    }
}
