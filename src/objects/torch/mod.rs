//! libtorch's tensors, storages and autograd graphs, with or without Python objects.
//!
//! It refines the native model: blocks that have one of libtorch's vtables keep their class's name,
//! and get exact references and the names that Python has for those.

mod autograd;
mod buffers;
mod census;
mod entries;
mod kinds;
mod model;
mod saved;
mod tensor;

use rustc_hash::FxHashMap;

use census::Census;
use entries::{Entry, Role, Tie};
use model::TorchModel;
pub use tensor::Tensor;

use super::{
    Capabilities, Evidence, Fact, Hold, Keeper, Labels, LeakCause, ObjectModel, ProcessImage,
    References, Type, TypeId, TypeKind,
};
use crate::base::{Addr, Caveat, Result};
use crate::heap::Block;
use crate::notation::{Language, NATIVE, Step};

pub(super) fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    _: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let Some(census) = Census::take(image, labels)? else { return Ok(None) };
    let mut types = FxHashMap::default();
    for &Entry { id, role, .. } in &census.entries.all {
        let has_class = !matches!(role, Role::Edges | Role::Data);
        let class = if has_class { labels.type_of(id) } else { TypeId::UNRECOGNIZED };
        let add = || labels.add_type(refined(labels.types()[class.index()].clone(), role));
        let kind = *types.entry((class, role)).or_insert_with(add);
        labels.set(id, kind);
    }
    Ok(Some(Box::new(TorchModel::new(image, census))))
}

fn refined(Type { name, bases, signature, .. }: Type, role: Role) -> Type {
    let is_node = role == Role::Node;
    Type {
        name: match role {
            Role::Data => "tensor data".into(),
            Role::Edges => "autograd edges".into(),
            _ => name,
        },
        bases,
        signature,
        kind: if is_node { TypeKind::Opaque } else { TypeKind::Storage },
        evidence: Evidence::Runtime,
        is_leaf: matches!(role, Role::Data | Role::Edges),
        judges_pointers: true,
        is_linked: is_node,
        is_inner: true,
        container: (role == Role::Tensor).then(|| "tensor".into()),
        keeper: is_node.then_some(Keeper::Graph),
        ..Type::default()
    }
}

impl ObjectModel for TorchModel {
    fn language(&self) -> &'static Language {
        &NATIVE
    }

    fn references(&self, _: &Labels, block: Block, _: TypeId, out: &mut References) {
        if self.add_references(block, out).is_none() {
            out.blind.push(block.span);
        }
    }

    fn judge(&self, _: &Labels, holder: Addr, pointer: Addr, target: Block) -> Option<Hold> {
        self.judge_pointer(holder, pointer, target)
    }

    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        Some(self.step_between(labels, chain[at], *chain.get(at + 1)?))
    }

    fn is_link(&self, _: &Labels, source: Block, target: Block) -> bool {
        self.tie_between(source, target) == Some(Tie::Next)
    }

    fn facts(&self, _: &Labels, block: Block) -> Vec<Fact> {
        let entry = self.entry(block.id).filter(|entry| entry.role == Role::Tensor);
        let tensor = entry.and_then(|entry| Tensor::read(&self.image.dump, entry.address));
        tensor.map(|tensor| Fact::Array(tensor.summary(&self.image.dump))).into_iter().collect()
    }

    fn leak_cause(&self, _: TypeId) -> LeakCause {
        LeakCause::NotReleased
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { buffers: Some(self), ..Capabilities::default() }
    }
}
