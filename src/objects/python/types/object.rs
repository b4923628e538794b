//! An object together with its class and its block.

use super::classes::Class;
use crate::base::{Addr, Span};
use crate::dump::View;
use crate::heap::AllocId;
use crate::objects::python::reading::ReadField;

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub address: Addr,
    pub class: &'a Class,
    /// Its block.
    pub view: View<'a>,
}

impl Object<'_> {
    #[inline(always)]
    pub fn field(&self, offset: u64) -> u64 {
        self.view.field(self.address, offset)
    }

    #[inline(always)]
    pub fn span(&self, offsets: Span) -> Span {
        let span = Span::sized(self.address.saturating_add(offsets.start), offsets.len());
        span.intersect(self.view.span())
    }
}

/// With the id of its block.
pub type ObjectInBlock<'a> = (AllocId, Object<'a>);
