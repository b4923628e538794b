//! The entries of the table of types, and values.

use std::borrow::Cow;

use super::TypeName;
use crate::base::Addr;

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

/// Something in the process that has a type. It may be a block, lie inside one, or lie in none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub address: Addr,
    pub type_id: TypeId,
}

#[derive(Clone, Debug, Default)]
pub struct Type {
    /// As `summarize types` shows it, such as `__main__.Session`. Types may share a name.
    pub name: TypeName,
    /// Nothing is known of its blocks, but perhaps their references.
    pub is_nameless: bool,
    pub kind: TypeKind,
    /// Why its blocks are believed to have it. One type with two grounds is two entries.
    pub evidence: Evidence,
    /// The bytes of one value, less any that vary in number.
    pub size: Option<u64>,
    /// The pointers that every value has, by name.
    pub fields: Vec<Field>,
    /// The names of all its base classes, direct or not.
    pub bases: Vec<TypeName>,
    /// chap's pattern, without its `%`.
    pub pattern: Option<&'static str>,
    /// The first word of its instances, if that is what identifies them.
    pub signature: Option<Signature>,
    /// Its blocks have no references, or their owner reports them, so the graph does not read them.
    pub is_leaf: bool,
    /// Whether blind pointers to it go through [`super::ObjectModel::judge`].
    pub judges_pointers: bool,
    pub owners: Owners,
    /// Its blocks may lead to more of their kind, by [`super::ObjectModel::is_link`].
    pub is_linked: bool,
    /// Its fields are known, so naming a step from one of its blocks does not search that block.
    pub is_from_debug_info: bool,
    /// If its blocks are parts of a container: that container's type, which a row shows instead.
    pub container: Option<String>,
    pub extension: Option<Extension>,
    pub keeper: Option<Keeper>,
    /// It is the inside of something that the program takes for one thing, so no row ends at it.
    pub is_inner: bool,
}

impl Type {
    pub fn is_a(&self, class: &str) -> bool {
        self.name == *class || self.bases.iter().any(|base| base == class)
    }
}

/// Something that keeps much alive, though its holder seldom means it to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Keeper {
    /// An autograd graph, with what it saved for the backward pass.
    Graph,
    /// An exception or its traceback, with the variables of every frame.
    Exception,
}

/// A class of a runtime's whose instances are a native struct with members that the runtime cannot name.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    /// The address of the function that frees one.
    pub destructor: Addr,
    /// The struct's place in a block, and its size.
    pub offset: u64,
    pub size: u64,
}

/// What a declaration says of the pointers that keep a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Owners {
    #[default]
    Unknown,
    /// One container or smart pointer.
    Sole,
    /// Smart pointers that count, and that no collector looks after.
    Counted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TypeKind {
    /// Its model alone knows what is inside, if anything does.
    #[default]
    Opaque,
    /// Named members, which `describe` lists.
    Record,
    /// A block of nothing but values of its `size`, side by side.
    Array,
    /// The private part of another object, such as a dict's keys. It counts towards its holder.
    Storage,
}

/// A better ground replaces a worse one. See [`super::Labels::offer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Evidence {
    #[default]
    None,
    /// A hint that many types could give, such as a first word that points at constant memory.
    Guess,
    /// Its words, and those around it, agree with the type's layout.
    Shape,
    /// A symbol or debug information says so.
    Declared,
    /// The runtime itself goes by it: an object's class, a vtable, or an owner's own pointer.
    Runtime,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Cow<'static, str>,
    /// From the value's address.
    pub offset: u64,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub address: Addr,
    pub name: Option<TypeName>,
    pub source: SignatureSource,
}

impl Signature {
    /// Its name as chap spells it: one word, so that a command can name it.
    pub fn spelling(&self) -> Option<String> {
        let name = self.name.as_ref()?.replace("(anonymous namespace)", "(anonymous)");
        Some(name.replace(", ", ",").replace(" (", "(").replace(' ', "_"))
    }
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
