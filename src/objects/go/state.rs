//! All that is known of one Go program, once its blocks have their types.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::masks::{PointerMasks, contents};
use super::program::Program;
use super::roles::{Role, Roles};
use super::roots::GoRoots;
use super::types::{Shape, Types};
use super::walk::TYPE_IN_TABLE;
use crate::base::Span;
use crate::declared::Typed;
use crate::heap::{AllocId, Block, Heap};
use crate::objects::Labels;

pub struct GoModel {
    pub program: Program,
    pub heap: Arc<Heap>,
    pub masks: PointerMasks,
    pub types: Types,
    pub roles: Roles,
    pub lengths: FxHashMap<AllocId, u64>,
    pub variables: FxHashMap<String, Vec<Typed>>,
    pub roots: GoRoots,
}

impl GoModel {
    /// With what follows the block's header.
    pub fn role(&self, labels: &Labels, block: Block) -> Option<(Role, Span)> {
        let (role, has_pointers) = self.roles.of(labels.type_of(block.id))?;
        Some((role, if has_pointers { contents(&self.program, block.span).0 } else { block.span }))
    }

    /// What a pointer or an interface leads to.
    pub fn behind(&self, value: Typed) -> Option<Typed> {
        let word = |offset| self.program.word(value.address, offset).filter(|it| *it != 0);
        match self.types[value.ty].shape {
            Shape::Pointer(ty) => Some(Typed { address: word(0)?, ty }),
            Shape::Interface { has_methods } => {
                let descriptor =
                    if has_methods { self.program.word(word(0)?, TYPE_IN_TABLE) } else { word(0) };
                let ty = self.types.known(descriptor?)?;
                Some(if self.types[ty].is_direct {
                    value.part(8, ty)
                } else {
                    Typed { address: word(8)?, ty }
                })
            }
            _ => None,
        }
    }

    /// The first element of a slice or an array, and their number.
    pub fn elements(&self, value: Typed) -> Option<(Typed, u64)> {
        let (entry, word) =
            (&self.types[value.ty], |offset| self.program.word(value.address, offset));
        match entry.shape {
            Shape::Slice(ty) => Some((Typed { address: word(0)?, ty }, word(8)?)),
            Shape::Array(ty) => Some((value.part(0, ty), entry.size / self.types[ty].size.max(1))),
            _ => None,
        }
    }

    pub fn nth(&self, first: Typed, index: u64) -> Typed {
        first.part(index.wrapping_mul(self.types[first.ty].size), first.ty)
    }
}
