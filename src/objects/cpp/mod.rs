//! C and C++: signatures, libstdc++'s containers, `shared_ptr` and OpenSSL.
//!
//! No symbols are needed. Classes are known by their vtables, and containers by their shape.

mod hash_tables;
mod headers;
mod holds;
mod labelling;
mod lists;
mod nodes;
mod openssl;
mod part;
mod probe;
mod prose;
mod rtti;
mod signatures;
mod survey;

use labelling::{Kind, Signatures};
use part::{Part, Parts};
use rustc_hash::FxHashMap;
pub use signatures::SignatureReader;

use super::{Hold, Labels, ObjectModel, ProcessImage, References, Step, TypeId};
use crate::base::{Addr, Result, Span};
use crate::heap::Block;

struct CppModel {
    image: ProcessImage,
    /// The addresses that a block can have.
    extent: Span,
    parts: Parts,
    signatures: Signatures,
    kinds: FxHashMap<TypeId, Kind>,
}

pub fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let mut parts = Parts::new(image.context(), image.heap.len())?;
    let mut signatures = Signatures::find(image, labels, &mut parts)?;
    // C's own lists and buffers have the same shapes, and would get the wrong names.
    if survey::find_library(image, &mut parts)
        || signatures.known.values().any(|signed| signed.is_vtable)
    {
        survey::find_containers(image, labels, &mut parts)?;
    }
    let kinds = signatures.label(image, &mut parts, labels)?;
    if kinds.is_empty() {
        return Ok(None);
    }
    Ok(Some(Box::new(CppModel {
        image: image.clone(),
        extent: image.heap.extent(),
        parts,
        signatures,
        kinds,
    })))
}

impl ObjectModel for CppModel {
    fn references(&self, _: &Labels, block: Block, kind: TypeId, out: &mut References) {
        match self.parts.of(block.id) {
            Part::None if matches!(self.kinds[&kind], Kind::Expired(_)) => {
                self.all_words(block.span, Hold::Stale, out)
            }
            part => self.part_references(block, part, out),
        }
    }

    fn judge(&self, _: &Labels, holder: Addr, pointer: Addr, target: Block) -> Option<Hold> {
        Some(if self.is_owner(holder, pointer, target) == Some(true) {
            Hold::Owning
        } else {
            Hold::Weak
        })
    }

    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        let source = chain[at];
        self.step_between(source, self.kinds[&labels.type_of(source.id)], *chain.get(at + 1)?)
    }

    fn describe(&self, labels: &Labels, block: Block) -> Vec<String> {
        self.description(block, self.kinds[&labels.type_of(block.id)])
    }

    fn length(&self, _: &Labels, block: Block) -> Option<u64> {
        self.entries(block)
    }
}
