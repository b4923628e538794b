//! The model of R: every node has its type in its header, and the collector's roots are few.

mod garbage;
mod interpreter;
mod labelling;
mod naming;
mod preview;
mod reader;
mod references;
mod roots;
mod state;

use interpreter::Interpreter;
use reader::Reader;
use rustc_hash::FxHashMap;
pub use state::R;
use state::Session;

use super::{
    Capabilities, Fact, Hold, Labels, ObjectModel, ProcessImage, References, Roots, TypeId,
};
use crate::allocators::Allocator;
use crate::base::{Addr, Caveat, Result};
use crate::heap::Block;
use crate::notation::{Language, Step};
use crate::runtimes::r::{VECTOR_HEADER, kind};

pub(super) fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    caveats: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let Some(reader) = Reader::new(image) else { return Ok(None) };
    let interpreter = Interpreter::find(image, &reader);
    if interpreter.top_level.is_empty() {
        caveats.push(Caveat::Missing(
            "R's global environment was not found, so its variables have no names and may pass for garbage".into(),
        ));
    } else if !interpreter.has_stack_tops {
        caveats.push(Caveat::Warning(
            "without R's library its running calls have no names, and some garbage counts as live"
                .into(),
        ));
    }
    let (kinds, handles) = labelling::label(&reader, &interpreter, labels)?;
    let is_weak = |at: &Addr| reader.of_kind(*at, kind::WEAK_REFERENCE).is_some();
    let (mut weak_references, external_pointers): (Vec<_>, Vec<_>) =
        handles.into_iter().partition(is_weak);
    let mut dependents = FxHashMap::<Addr, Vec<Addr>>::default();
    weak_references.retain(|at| {
        let mut parts = reader.node(*at).into_iter().flat_map(|node| node.elements());
        let key = parts.next().filter(|key| *key != reader.nil);
        key.map(|key| dependents.entry(key).or_default().extend(parts.take(2))).is_some()
    });
    let top_level = interpreter.top_level.iter().map(|top| top.environment).collect();
    let ranges = image.ranges.clone();
    Ok(Some(Box::new(Session {
        reader,
        ranges,
        interpreter,
        kinds,
        top_level,
        weak_references,
        external_pointers,
        dependents,
    })))
}

impl ObjectModel for Session {
    fn language(&self) -> &'static Language {
        &R
    }

    fn roots(&self, _: &Labels, out: &mut Roots) {
        out.named.extend(self.named_roots());
    }

    fn references(&self, _: &Labels, block: Block, kind: TypeId, out: &mut References) {
        self.add_references(block, kind, out);
    }

    /// The collector sees no pointer in native memory, and old ones abound there. One may still be
    /// why a node is preserved.
    fn judge(&self, _: &Labels, holder: Addr, pointer: Addr, target: Block) -> Option<Hold> {
        let is_native =
            || self.reader.heap.block_at(holder).is_none_or(|it| it.allocator != Allocator::R);
        ([0, VECTOR_HEADER].contains(&(pointer - target.span.start)) && is_native())
            .then_some(Hold::Doubtful)
    }

    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        Some(self.name_edge(chain[at], labels.type_of(chain[at].id), *chain.get(at + 1)?))
    }

    fn length(&self, labels: &Labels, block: Block) -> Option<u64> {
        let is_seen = self.kinds.part(labels.type_of(block.id)).is_none();
        self.length_of(self.reader.node_in(block).filter(|_| is_seen)?)
    }

    fn facts(&self, labels: &Labels, block: Block) -> Vec<Fact> {
        match (self.kinds.part(labels.type_of(block.id)), self.reader.node_in(block)) {
            (None, Some(node)) => self.facts_of(node),
            _ => vec![Fact::Storage],
        }
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            values: Some(self),
            collector: Some(self),
            headers: Some(self),
            tasks: Some(self),
            ..Capabilities::default()
        }
    }
}
