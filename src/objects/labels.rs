//! The table of types, and the type of every block.

use super::{Evidence, Type, TypeId};
use crate::base::{Column, Context, Result};
use crate::heap::AllocId;

/// The name of [`TypeId::UNRECOGNIZED`], and of any other type with [`Type::is_nameless`].
pub(super) const NAMELESS: &str = "unrecognized";

pub struct Labels {
    /// The [`TypeId`] of each used block. A model that writes it from many threads keeps the rule
    /// of [`Labels::offer`] itself.
    pub column: Column<u32>,
    types: Vec<Type>,
}

impl Labels {
    pub(super) fn new(context: &Context, blocks: usize) -> Result<Labels> {
        let unrecognized = Type { name: NAMELESS.into(), is_nameless: true, ..Type::default() };
        Ok(Labels { column: Column::zeroed(context, blocks)?, types: vec![unrecognized] })
    }

    pub fn add_type(&mut self, info: Type) -> TypeId {
        self.types.push(info);
        TypeId(self.types.len() as u32 - 1)
    }

    /// Indexed by [`TypeId`].
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// `None` if nothing is known of what its blocks are.
    pub fn name(&self, kind: TypeId) -> Option<&str> {
        let info = &self.types[kind.index()];
        (!info.is_nameless).then_some(&info.name)
    }

    #[inline]
    pub fn type_of(&self, id: AllocId) -> TypeId {
        TypeId(self.column[id.index()])
    }

    #[inline(always)]
    pub fn info(&self, id: AllocId) -> &Type {
        &self.types[self.type_of(id).index()]
    }

    /// Labels a block, unless the label that it has rests on evidence as good.
    #[inline]
    pub fn offer(&mut self, id: AllocId, kind: TypeId) {
        if self.types[kind.index()].evidence > self.info(id).evidence {
            self.set(id, kind);
        }
    }

    /// By [`TypeId`]: whether `evidence` would replace that label.
    pub fn open_to(&self, evidence: Evidence) -> Vec<bool> {
        self.types.iter().map(|it| it.evidence < evidence).collect()
    }

    /// For a model that corrects a label of its own.
    #[inline]
    pub fn set(&mut self, id: AllocId, kind: TypeId) {
        self.column[id.index()] = kind.0;
    }
}
