//! The labels that this model gives, and what each says about a block.

use super::classes::{Class, Classes};
use super::reader::{Reader, flag};
use super::shapes::Shape;
use crate::objects::{Labels, TypeId, TypeInfo};

const CONTAINER: Option<&str> = Some("ContainerPythonObject");
const SIMPLE: Option<&str> = Some("SimplePythonObject");
const KEYS: Option<&str> = Some("PyDictKeysObject");

/// A block that is not simply an instance of its class.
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
    Links,
    Text,
    Bytes,
    Scratch,
    ArrayShape,
    ArrayData,
    TensorData,
    /// Data that C++ objects hold too, which only blind pointers show.
    SharedTensorData,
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

const DEAD: &str = "python free list";

/// In the order of [`Storage`]: the name, chap's pattern, and whether it counts to its holder.
const STORAGE: [(Storage, &str, Option<&str>, bool); 22] = [
    (Storage::Keys, "dict keys", KEYS, true),
    (Storage::SharedKeys, "shared dict keys", KEYS, true),
    (Storage::Values, "dict values", Some("PyDictValuesArray"), true),
    (Storage::ListItems, "list items", Some("PythonListItems"), true),
    (Storage::SetTable, "set table", None, true),
    (Storage::DequeBlock, "deque block", Some("PythonDequeBlock"), true),
    (Storage::Links, "OrderedDict links", None, true),
    (Storage::Text, "python text buffer", None, true),
    (Storage::Bytes, "python byte buffer", None, true),
    (Storage::Scratch, "python file buffer or lock", None, true),
    (Storage::ArrayShape, "ndarray shape", None, true),
    (Storage::ArrayData, "ndarray data", None, true),
    (Storage::TensorData, "tensor data", None, true),
    (Storage::SharedTensorData, "tensor data", None, true),
    (Storage::OwnDict, "dict", CONTAINER, true),
    (Storage::ModuleDict, "dict", CONTAINER, true),
    (Storage::DeadContainer, DEAD, CONTAINER, false),
    (Storage::DeadSimple, DEAD, SIMPLE, false),
    (Storage::DeadKeys, DEAD, KEYS, false),
    (Storage::Numbers, "python ints and floats", None, false),
    (Storage::Tracemalloc, "tracemalloc overhead", None, false),
    (Storage::ArenaTable, "python arena table", Some("PythonArenaStructArray"), false),
];

impl Storage {
    pub fn is_dead(self) -> bool {
        matches!(self, Storage::DeadContainer | Storage::DeadSimple | Storage::DeadKeys)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// By index in [`Classes::all`].
    Instance(usize),
    Storage(Storage),
    /// An instance of a class of Python 2's old kind.
    OldInstance,
}

/// Labels are numbered from `first`: the kinds of storage, the classes, then the old classes.
#[derive(Clone, Copy)]
pub struct Roles {
    first: u32,
    classes: u32,
    end: u32,
}

impl Roles {
    pub fn register(py: &Reader, classes: &Classes, labels: &mut Labels) -> Roles {
        let first = labels.types().len() as u32;
        for (storage, name, pattern, is_storage) in STORAGE {
            let judges_pointers = storage != Storage::SharedTensorData;
            labels.add_type(TypeInfo {
                name: name.into(),
                pattern,
                is_storage,
                is_leaf: matches!(storage, Storage::Keys | Storage::Values | Storage::ListItems),
                judges_pointers,
                ..TypeInfo::default()
            });
        }
        for class in &classes.all {
            labels.add_type(TypeInfo {
                bases: classes.bases(py, class),
                ..instance_info(class, class.name.clone())
            });
        }
        Roles { first, classes: classes.all.len() as u32, end: labels.types().len() as u32 }
    }

    pub fn add_old_class(&mut self, instance: &Class, name: String, labels: &mut Labels) -> TypeId {
        self.end += 1;
        labels.add_type(TypeInfo {
            bases: vec![instance.name.clone()],
            ..instance_info(instance, name)
        })
    }

    #[inline]
    pub fn of_storage(self, storage: Storage) -> TypeId {
        TypeId(self.first + storage as u32)
    }

    #[inline]
    pub fn of_class(self, index: usize) -> TypeId {
        TypeId(self.first + (STORAGE.len() + index) as u32)
    }

    /// `None` for the labels of other models.
    #[inline]
    pub fn role(self, kind: TypeId) -> Option<Role> {
        let number = kind.0.checked_sub(self.first).filter(|_| kind.0 < self.end)? as usize;
        Some(match number.checked_sub(STORAGE.len()) {
            None => Role::Storage(STORAGE[number].0),
            Some(index) if index < self.classes as usize => Role::Instance(index),
            Some(_) => Role::OldInstance,
        })
    }
}

fn instance_info(class: &Class, name: String) -> TypeInfo {
    let pattern = if class.has(flag::HAVE_GC) { CONTAINER } else { SIMPLE };
    let is_leaf = class.is_exact && matches!(class.shape, Shape::Int | Shape::Float | Shape::Bytes);
    TypeInfo { name, pattern, is_leaf, judges_pointers: true, ..TypeInfo::default() }
}

#[test]
fn storage_is_listed_in_order() {
    assert!(STORAGE.iter().zip(0..).all(|(row, index)| row.0 as usize == index));
}
