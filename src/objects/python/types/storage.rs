//! The kinds of block that hold something other than an instance of a class.

/// A block of CPython's own that is not simply an instance of its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Storage {
    Keys,
    /// The keys that the instances of a class share. They hold their strings themselves.
    SharedKeys,
    Values,
    ListItems,
    SetTable,
    DequeBlock,
    /// The nodes of an `OrderedDict`, and its index of them.
    OrderedDictNodes,
    Text,
    Bytes,
    Scratch,
    /// The dict of an instance or a class.
    OwnDict,
    ModuleDict,
    DeadContainer,
    DeadSimple,
    DeadKeys,
    /// Python 2 allocates ints and floats a few dozen at a time.
    Numbers,
    Tracemalloc,
    ArenaTable,
}

impl Storage {
    pub fn is_dead(self) -> bool {
        matches!(self, Storage::DeadContainer | Storage::DeadSimple | Storage::DeadKeys)
    }
}

/// A kind of block that belongs to the objects of a library.
#[derive(Debug, PartialEq, Eq)]
pub struct LibraryStorage {
    /// As `summarize types` shows it. Kinds may share a name.
    pub name: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageKind {
    Runtime(Storage),
    Library(&'static LibraryStorage),
}

impl From<Storage> for StorageKind {
    #[inline]
    fn from(storage: Storage) -> StorageKind {
        StorageKind::Runtime(storage)
    }
}
