//! C and C++: signatures, libstdc++'s containers, `shared_ptr` and OpenSSL.
//!
//! No symbols are needed. Classes are known by their vtables, and containers by their shape.

mod contents;
mod hash_tables;
mod headers;
mod holds;
mod labelling;
mod lists;
mod model;
mod nodes;
mod openssl;
mod part;
mod probe;
mod rtti;
mod signatures;
mod survey;

use labelling::{Kind, Signatures};
use model::CppModel;
pub use part::LONG_STRING;
use part::{Part, Parts};
pub use signatures::SignatureReader;

use super::{Fact, Hold, Labels, ObjectModel, ProcessImage, References, TypeId};
use crate::base::{Addr, Caveat, Result};
use crate::heap::Block;
use crate::notation::{Language, NATIVE, Step};

pub fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    _: &mut Vec<Caveat>,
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
    fn language(&self) -> &'static Language {
        &NATIVE
    }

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

    fn facts(&self, labels: &Labels, block: Block) -> Vec<Fact> {
        self.facts_of(block, self.kinds[&labels.type_of(block.id)])
    }

    fn length(&self, _: &Labels, block: Block) -> Option<u64> {
        self.entries(block)
    }
}
