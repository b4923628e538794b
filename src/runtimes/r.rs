//! The nodes of 64-bit R from 3.5 on, whose layout has not changed since.

use crate::base::{Addr, Span};
use crate::dump::{Dump, Memory, Module, View};

pub const NODE_SIZE: u64 = 56;
/// What comes before a vector's data.
pub const VECTOR_HEADER: u64 = 48;
/// The unit of `gc()`'s Vcells.
pub const CELL: u64 = 8;

/// Offsets in a node.
pub mod offset {
    pub const ATTRIBUTES: u64 = 8;
    /// In the collector's ring.
    pub const NEXT: u64 = 16;
    pub const FIRST: u64 = 32;
    pub const SECOND: u64 = 40;
    pub const THIRD: u64 = 48;
}

/// The values of `SEXPTYPE`.
pub mod kind {
    pub const NULL: u8 = 0;
    pub const SYMBOL: u8 = 1;
    pub const PAIR: u8 = 2;
    pub const CLOSURE: u8 = 3;
    pub const ENVIRONMENT: u8 = 4;
    pub const PROMISE: u8 = 5;
    pub const CALL: u8 = 6;
    pub const SPECIAL: u8 = 7;
    pub const BUILTIN: u8 = 8;
    pub const STRING: u8 = 9;
    pub const LOGICAL: u8 = 10;
    pub const INTEGER: u8 = 13;
    pub const REAL: u8 = 14;
    pub const COMPLEX: u8 = 15;
    pub const CHARACTER: u8 = 16;
    pub const DOTS: u8 = 17;
    pub const LIST: u8 = 19;
    pub const EXPRESSION: u8 = 20;
    pub const BYTECODE: u8 = 21;
    pub const EXTERNAL_POINTER: u8 = 22;
    pub const WEAK_REFERENCE: u8 = 23;
    pub const RAW: u8 = 24;
    pub const S4: u8 = 25;
    pub const COUNT: u8 = 32;
}

/// Bits of a node's first word.
mod bit {
    pub const HAS_CLASS: u64 = 1 << 6;
    pub const ALTREP: u64 = 1 << 7;
    pub const S4: u64 = 1 << 12;
    pub const GROWABLE: u64 = 1 << 13;
    pub const MARK: u64 = 1 << 24;
    pub const SIZE_CLASS_SHIFT: u32 = 29;
    /// The type of a scalar that a binding or a promise holds without a node.
    pub const UNBOXED_SHIFT: u32 = 48;
}

/// The file that R's interpreter is in.
pub fn library(dump: &Dump) -> Option<&Module> {
    let is_library =
        |it: &&Module| ["libR.so", "libR-"].iter().any(|name| it.name().starts_with(name));
    dump.modules.iter().find(is_library).or_else(|| dump.modules.iter().find(|it| it.name() == "R"))
}

/// A field that the core lacks reads as 0, which no node has for an address.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub address: Addr,
    header: u64,
    view: View<'a>,
}

impl<'a> Node<'a> {
    #[inline(always)]
    pub fn at(memory: &'a Memory, address: Addr) -> Option<Node<'a>> {
        Node::within(memory.around(address)?, address)
    }

    #[inline(always)]
    pub fn within(view: View<'a>, address: Addr) -> Option<Node<'a>> {
        view.slice(address, VECTOR_HEADER)?;
        Some(Node { address, header: view.u64(address)?, view })
    }

    #[inline(always)]
    pub fn field(self, offset: u64) -> u64 {
        self.view.u64(self.address.wrapping_add(offset)).unwrap_or(0)
    }

    #[inline(always)]
    pub fn kind(self) -> u8 {
        self.header as u8 % kind::COUNT
    }

    pub fn size_class(self) -> usize {
        (self.header >> bit::SIZE_CLASS_SHIFT) as usize % 8
    }

    #[inline(always)]
    pub fn has_class(self) -> bool {
        self.header & bit::HAS_CLASS != 0
    }

    /// It has two parts and a class, and no length or data of its own.
    #[inline(always)]
    pub fn is_altrep(self) -> bool {
        self.header & bit::ALTREP != 0
    }

    /// Outside a collection: whether it has survived one.
    #[inline(always)]
    pub fn is_marked(self) -> bool {
        self.header & bit::MARK != 0
    }

    pub fn is_s4(self) -> bool {
        self.header & bit::S4 != 0
    }

    #[inline(always)]
    pub fn attributes(self) -> Addr {
        self.field(offset::ATTRIBUTES)
    }

    /// The type and the bits of a scalar that stands where its first pointer would.
    #[inline(always)]
    pub fn unboxed(self) -> Option<(u8, u64)> {
        let own = (self.header >> bit::UNBOXED_SHIFT) as u8;
        (own != 0 && matches!(self.kind(), kind::PAIR | kind::PROMISE))
            .then(|| (own, self.field(offset::FIRST)))
    }

    /// A pair's value, a symbol's name, a closure's arguments or an environment's frame.
    #[inline(always)]
    pub fn first(self) -> Addr {
        if self.unboxed().is_some() { 0 } else { self.field(offset::FIRST) }
    }

    /// The next pair, a symbol's value, a closure's body or an environment's parent.
    #[inline(always)]
    pub fn second(self) -> Addr {
        self.field(offset::SECOND)
    }

    /// A pair's tag, the environment of a closure or a promise, or an environment's table.
    #[inline(always)]
    pub fn third(self) -> Addr {
        self.field(offset::THIRD)
    }

    /// `None` unless it is a vector with data of its own.
    #[inline(always)]
    pub fn element_size(self) -> Option<u64> {
        use kind::*;
        match self.kind() {
            _ if self.is_altrep() => None,
            STRING | RAW => Some(1),
            LOGICAL | INTEGER => Some(4),
            REAL | CHARACTER | LIST | EXPRESSION | WEAK_REFERENCE => Some(8),
            COMPLEX => Some(16),
            _ => None,
        }
    }

    pub fn length(self) -> Option<u64> {
        self.element_size().map(|_| self.field(offset::FIRST))
    }

    /// The bytes that R counts for a vector's data, with the room that it has to grow.
    pub fn capacity(self) -> Option<u64> {
        let length = match self.length()? {
            length if self.kind() == kind::STRING => length.checked_add(1)?,
            length if self.header & bit::GROWABLE != 0 => length.max(self.second()),
            length => length,
        };
        length.checked_mul(self.element_size()?)?.checked_next_multiple_of(CELL)
    }

    /// As much of a vector's elements as the core has.
    #[inline(always)]
    pub fn data(self) -> View<'a> {
        let bytes = self.element_size().unwrap_or(0).saturating_mul(self.field(offset::FIRST));
        self.view.clip(Span::sized(self.address + VECTOR_HEADER, bytes))
    }

    /// Those of a list, an expression, a character vector or a weak reference.
    #[inline(always)]
    pub fn elements(self) -> impl ExactSizeIterator<Item = Addr> + Clone + 'a {
        let has_pointers = self.element_size() == Some(8) && self.kind() != kind::REAL;
        let bytes = if has_pointers { self.data().bytes } else { &[] };
        bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word))
    }
}
