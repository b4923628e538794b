//! How a library's type is to be read, where its members alone do not say. Numbers are offsets.

use bytemuck::{Pod, Zeroable};

/// An index in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Ty(pub u32);

impl Ty {
    pub const VOID: Ty = Ty(0);
}

#[derive(Clone, Debug)]
pub enum Shape {
    /// As it is declared.
    Plain,
    Handle(Handle),
    Container(Container),
    /// `std::optional` and `std::variant`: a tag of so many bytes, and what each of its values selects.
    Choice {
        tag: (u64, u64),
        options: Vec<(u64, Field)>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: u64,
    pub ty: Ty,
}

/// A pointer, plain or smart.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    pub pointer: u64,
    /// The value, from where the pointer points: Rust's counts come first.
    pub target: Field,
    pub strength: Strength,
    pub extra: Extra,
}

/// The firmest claim on a block comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    Weak,
    /// A plain pointer or a reference, which may or may not own.
    Plain,
    Counted,
    Unique,
}

/// A handle's other word.
#[derive(Clone, Copy, Debug)]
pub enum Extra {
    None,
    Length(u64),
    /// The length of a `str`.
    Text(u64),
    Vtable(u64),
    /// The control block of a `shared_ptr`.
    Counts(u64),
}

#[derive(Clone, Debug)]
pub struct Container {
    pub item: Item,
    pub storage: Storage,
}

/// An element, or a map's key with its value.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub key: Option<Field>,
    pub value: Field,
    pub size: u64,
}

/// A word that gives a number of items.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Count(u64),
    /// A pointer past the last.
    End(u64),
}

/// `item` is the offset of the item in a node.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Vector {
        pointer: u64,
        len: Extent,
        capacity: Extent,
        is_text: bool,
    },
    GnuString,
    LlvmString,
    Ring {
        pointer: u64,
        head: u64,
        len: u64,
        capacity: u64,
    },
    GnuDeque {
        map: u64,
    },
    LlvmDeque,
    /// It ends at null, or back in its header.
    List {
        first: u64,
        next: u64,
        len: Option<u64>,
        item: u64,
    },
    Tree {
        root: u64,
        len: u64,
        left: u64,
        item: u64,
    },
    /// The buckets' address and number, the first node, and the length, in four words.
    Chained {
        table: u64,
        item: u64,
    },
    /// hashbrown's: the items lie before the control bytes, last first.
    Swiss {
        control: u64,
        mask: u64,
        len: u64,
    },
    Abseil {
        control: u64,
        slots: u64,
        capacity: u64,
        has_nodes: bool,
    },
    BTree(BTree),
}

/// In its nodes the keys are one array, and the values another, at the offsets in its [`Item`].
#[derive(Clone, Copy, Debug)]
pub struct BTree {
    pub root: u64,
    pub height: u64,
    pub len: u64,
    /// In a node: the number of its keys, which is at most `capacity`, and an inner node's children.
    pub count: u64,
    pub capacity: u64,
    pub edges: u64,
}

impl Storage {
    pub fn is_text(self) -> bool {
        matches!(
            self,
            Storage::Vector { is_text: true, .. } | Storage::GnuString | Storage::LlvmString
        )
    }
}
