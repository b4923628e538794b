//! The type of every block.

use crate::base::{Addr, Column, Context, Result};
use crate::heap::AllocId;

/// An index in the table of types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub u32);

impl TypeId {
    pub const UNRECOGNIZED: TypeId = TypeId(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct TypeInfo {
    /// As `summarize types` shows it, such as `__main__.Session`. Types may share a name.
    pub name: String,
    /// chap's pattern, without its `%`.
    pub pattern: Option<&'static str>,
    /// The first word of its instances, if that is what identifies them.
    pub signature: Option<Signature>,
    /// The names of all its base classes, direct or not.
    pub bases: Vec<String>,
    /// Private storage, such as a dict's keys, counts towards the object that holds it.
    pub is_storage: bool,
    /// Its blocks have no references, or their owner reports them, so the graph does not read them.
    pub is_leaf: bool,
    /// Whether blind pointers to it go through [`super::ObjectModel::judge`].
    pub judges_pointers: bool,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub address: Addr,
    /// As chap spells it, with `_` for spaces.
    pub name: Option<String>,
    pub source: SignatureSource,
}

/// What a signature points at and where its name came from, for `summarize signatures`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignatureSource {
    UnwritableUnnamed,
    UnwritableMissingFromSymdefs,
    VtableFromSymdefs,
    UnwritableFromSymdefs,
    VtableFromCore,
    WritableVtableFromCore,
    VtableFromBinary,
}

pub struct Labels {
    /// The [`TypeId`] of each block. A model labels only used blocks that have none yet.
    pub column: Column<u32>,
    types: Vec<TypeInfo>,
}

impl Labels {
    pub(super) fn new(context: &Context, blocks: usize) -> Result<Labels> {
        let unrecognized = TypeInfo { name: "unrecognized".into(), ..TypeInfo::default() };
        Ok(Labels { column: Column::zeroed(context, blocks)?, types: vec![unrecognized] })
    }

    pub fn add_type(&mut self, info: TypeInfo) -> TypeId {
        self.types.push(info);
        TypeId(self.types.len() as u32 - 1)
    }

    /// Indexed by [`TypeId`].
    pub fn types(&self) -> &[TypeInfo] {
        &self.types
    }

    #[inline]
    pub fn type_of(&self, id: AllocId) -> TypeId {
        TypeId(self.column[id.index()])
    }

    #[inline]
    pub fn info(&self, id: AllocId) -> &TypeInfo {
        &self.types[self.type_of(id).index()]
    }

    #[inline]
    pub fn set(&mut self, id: AllocId, kind: TypeId) {
        self.column[id.index()] = kind.0;
    }
}
