//! What a walk over an object's references reports, and to whom.

use super::types::{ReferenceKind, StorageKind};
use crate::base::{Addr, Span};

/// What Python calls a reference, in a form that costs nothing until it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceName {
    /// A path needs no word for it.
    Silent,
    /// The dict of an instance, a class or a module.
    OwnDict,
    Fixed(&'static str),
    /// One of a dict's keys.
    Key,
    /// One of a set's members.
    Member,
    /// An index in the fields of the holder's class.
    Field(usize),
    Index(u64),
    /// An item of an array of several dimensions, by its index in `.flat`.
    Flat(u64),
    /// The attribute whose name is this string.
    Attribute(Addr),
    /// The value of this key.
    Item(Addr),
    /// The variable whose name is this string.
    Local(Addr),
    /// An unexplained word at this offset.
    Offset(u64),
}

/// Each pass over the heap has its own, and the walk is compiled for each.
pub trait Visitor {
    /// Whether it wants more than an object's storage and its own dict.
    const WANTS_CONTENTS: bool = true;

    /// `target` is never 0.
    fn reference(&mut self, target: Addr, kind: ReferenceKind, name: ReferenceName);

    /// Memory that belongs to the object, whose contents the object reports as its own.
    fn storage(&mut self, address: Addr, kind: StorageKind);

    /// Words that may or may not be pointers.
    fn opaque(&mut self, span: Span);

    #[inline(always)]
    fn counted(&mut self, target: Addr, name: ReferenceName) {
        if target != 0 {
            self.reference(target, ReferenceKind::Counted, name);
        }
    }

    #[inline(always)]
    fn owns(&mut self, address: Addr, kind: impl Into<StorageKind>) {
        if address != 0 {
            self.storage(address, kind.into());
        }
    }
}

/// Gathers the references of a frame or an object.
#[derive(Default)]
pub struct ReferenceList(pub Vec<(Addr, ReferenceKind, ReferenceName)>);

impl Visitor for ReferenceList {
    fn reference(&mut self, target: Addr, kind: ReferenceKind, name: ReferenceName) {
        self.0.push((target, kind, name));
    }

    fn storage(&mut self, _: Addr, _: StorageKind) {}

    fn opaque(&mut self, _: Span) {}
}
