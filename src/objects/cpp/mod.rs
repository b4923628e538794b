//! C and C++: signatures, the containers of libstdc++ and libc++, `shared_ptr` and OpenSSL.
//!
//! No symbols are needed. Classes are known by their vtables, and containers by their shape.

mod contents;
mod hash_tables;
mod headers;
mod holds;
mod labelling;
mod lists;
mod llvm;
mod model;
mod nodes;
mod openssl;
mod part;
mod probe;
mod rtti;
mod signatures;
mod survey;

use labelling::{Kind, Signatures};
pub use model::CppModel;
pub use part::LONG_STRING;
use part::{Part, Parts};
use signatures::Sharing;
pub use signatures::SignatureReader;

use super::{Fact, Hold, Labels, ProcessImage, References, TypeId, TypeName};
use crate::base::{Addr, Result};
use crate::heap::Block;
use crate::notation::Step;

impl CppModel {
    pub fn recognise(image: &ProcessImage, labels: &mut Labels) -> Result<CppModel> {
        let mut parts = Parts::new(image.context(), image.heap.len())?;
        let mut signatures = Signatures::find(image, labels, &mut parts)?;
        // C's own lists and buffers have the same shapes, and would get the wrong names.
        let has_llvm = image.dump.modules.iter().any(|module| module.name().starts_with("libc++"))
            || signatures.known.values().any(|signed| signed.is_llvm);
        if survey::find_library(image, &mut parts)
            || has_llvm
            || signatures.known.values().any(|signed| signed.is_vtable)
        {
            survey::find_containers(image, labels, has_llvm, &mut parts)?;
        }
        let kinds = signatures.label(image, &mut parts, labels)?;
        Ok(CppModel {
            image: image.clone(),
            extent: image.heap.extent(),
            parts,
            signatures,
            kinds,
            has_llvm,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// The vtable that names blocks of this type. Unlike [`CppModel::object_of`], it copies no name.
    pub fn vtable_of(&self, kind: TypeId) -> Option<Addr> {
        let (address, signed) = self.signatures.of(*self.kinds.get(&kind)?)?;
        signed.is_vtable.then_some(address)
    }

    /// What that vtable says they hold: the class, the object's offset, and whether `shared_ptr`s own it.
    pub fn object_of(&self, kind: TypeId) -> Option<(TypeName, u64, bool)> {
        let kind = *self.kinds.get(&kind)?;
        let (_, signed) = self.signatures.of(kind).filter(|(_, signed)| signed.is_vtable)?;
        Some(match (kind, &signed.sharing) {
            (Kind::Pointee(_), Sharing::Plain(class)) => (class.as_str().into(), 0, true),
            (Kind::Signed(..), Sharing::InPlace(class)) => {
                (class.as_str().into(), signed.object_offset(&self.image), true)
            }
            (Kind::Signed(..), Sharing::None) => (signed.info.name.clone(), 0, false),
            _ => return None,
        })
    }

    #[inline]
    pub fn references(&self, block: Block, kind: TypeId, out: &mut References) {
        match self.parts.of(block.id) {
            Part::None if matches!(self.kinds[&kind], Kind::Expired(_)) => {
                self.all_words(block.span, Hold::Stale, out)
            }
            part => self.part_references(block, part, out),
        }
    }

    pub fn step(&self, source: Block, kind: TypeId, target: Block) -> Option<Step> {
        self.step_between(source, self.kinds[&kind], target)
    }

    pub fn facts(&self, block: Block, kind: TypeId) -> Vec<Fact> {
        self.kinds.get(&kind).map(|kind| self.facts_of(block, *kind)).unwrap_or_default()
    }
}
