//! The table of types, and the type of every block.

use std::ops::Range;

use super::{Evidence, Type, TypeId, TypeName};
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

    /// For one who is about to read the name of every type.
    pub fn prepare_names(&self) {
        TypeName::prepare(self.types.iter().flat_map(|it| it.bases.iter().chain([&it.name])));
    }

    /// `None` if nothing is known of what its blocks are.
    pub fn name(&self, kind: TypeId) -> Option<&str> {
        let info = &self.types[kind.index()];
        (!info.is_nameless).then_some(&info.name)
    }

    #[inline(always)]
    pub fn type_of(&self, id: AllocId) -> TypeId {
        TypeId(self.column[id.index()])
    }

    #[inline(always)]
    pub fn info(&self, id: AllocId) -> &Type {
        &self.types[self.type_of(id).index()]
    }

    /// Sets a flag for each of some blocks to what `by_type` has for its type.
    pub fn flag(&self, ids: Range<usize>, by_type: &[bool], flags: &mut [bool]) {
        if self.are_unrecognized(ids.clone()) {
            return flags.fill(by_type[0]);
        }
        for (flag, kind) in flags.iter_mut().zip(&self.column[ids]) {
            *flag = by_type[*kind as usize];
        }
    }

    #[inline(always)]
    pub fn are_unrecognized(&self, ids: Range<usize>) -> bool {
        let (kinds, mut all) = (&self.column[ids], 0);
        if kinds.first() != Some(&0) {
            return false;
        }
        for kind in kinds {
            all |= kind;
        }
        all == 0
    }

    /// The ids of the blocks whose type is wanted, in order. `wanted` is by [`TypeId`].
    pub fn ids_of(&self, wanted: Vec<bool>) -> impl Iterator<Item = usize> {
        const GLANCE: usize = 256;
        let bounds = wanted.iter().position(|it| *it).zip(wanted.iter().rposition(|it| *it));
        let (low, high) = bounds.map_or((0, 0), |(low, high)| (low as u32, high as u32));
        let kinds = if bounds.is_some() { &self.column[..] } else { &[] };
        let may_have = move |(_, kinds): &(usize, &[u32])| {
            kinds.iter().fold(false, |any, kind| any | (kind.wrapping_sub(low) <= high - low))
        };
        let parts = kinds.chunks(GLANCE).enumerate().filter(may_have);
        let ids = parts.flat_map(|(number, part)| number * GLANCE..number * GLANCE + part.len());
        ids.filter(move |id| wanted[kinds[*id] as usize])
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
