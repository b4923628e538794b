//! The catalog with the memory that its values lie in.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::catalog::{Catalog, Ty};
use crate::base::{Addr, Span};
use crate::dump::Dump;
use crate::heap::{Block, Heap};
use crate::symbols::Symbols;

/// Variables that lie in registers get addresses from here on, where no process has any.
pub const REGISTERS: Addr = 1 << 60;

/// A value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Typed {
    pub address: Addr,
    pub ty: Ty,
}

impl Typed {
    pub fn part(self, offset: u64, ty: Ty) -> Typed {
        Typed { address: self.address.wrapping_add(offset), ty }
    }
}

pub struct LocalVariable {
    /// Its function, then `::` and its own name.
    pub name: String,
    pub thread: usize,
    pub value: Typed,
    /// The variable points at the value, which lies in a frame that has no name for it.
    pub is_pointed_at: bool,
}

#[derive(Default)]
pub(super) struct Locals {
    /// Thread by thread, and the outermost frame first.
    pub variables: Vec<LocalVariable>,
    /// The bytes from [`REGISTERS`] on.
    pub bytes: Vec<Option<u8>>,
}

/// Safe to use from any thread. It reads nothing until it is asked.
pub struct Declarations {
    catalog: Catalog,
    pub heap: Arc<Heap>,
    /// The addresses that a block can have.
    pub extent: Span,
    pub(super) locals: OnceLock<Locals>,
    /// The class of each vtable that was met.
    pub(super) classes: Mutex<FxHashMap<Addr, Option<Ty>>>,
}

impl Deref for Declarations {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

impl Declarations {
    pub fn new(dump: &Arc<Dump>, symbols: &Arc<Symbols>, heap: &Arc<Heap>) -> Declarations {
        let (catalog, (locals, classes)) =
            (Catalog::new(dump.clone(), symbols.clone()), Default::default());
        Declarations { catalog, heap: heap.clone(), extent: heap.extent(), locals, classes }
    }

    #[inline]
    pub fn word(&self, address: Addr) -> Option<u64> {
        self.dump.memory.word(address).or_else(|| self.number(address, self.word_size()))
    }

    /// An unsigned one of at most 8 bytes.
    pub fn number(&self, address: Addr, len: u64) -> Option<u64> {
        let mut number = [0; 8];
        let slots = number.get_mut(..len as usize)?;
        match address.checked_sub(REGISTERS) {
            Some(at) => {
                let bytes = self.locals.get()?.bytes.get(at as usize..)?.get(..slots.len())?;
                slots
                    .iter_mut()
                    .zip(bytes)
                    .try_for_each(|(slot, byte)| byte.map(|it| *slot = it))?
            }
            None => slots.copy_from_slice(self.symbols.bytes(address, len)?),
        }
        Some(u64::from_le_bytes(number))
    }

    pub fn span(&self, value: Typed) -> Span {
        Span::sized(value.address, self.size(value.ty))
    }

    #[inline]
    pub fn used_block(&self, pointer: Addr) -> Option<Block> {
        self.heap.used_block_at(pointer)
    }
}
