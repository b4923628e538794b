//! The labels that this model gives, and what each says about a block.

use super::classes::{Class, Classes};
use super::fields::ReferenceKind;
use super::shapes::Shape;
use super::storage::{LibraryStorage, Storage, StorageKind};
use crate::objects::python::reading::{Reader, flag};
use crate::objects::{Evidence, Extension, Field, Keeper, Labels, Type, TypeId, TypeKind};

const CONTAINER: Option<&str> = Some("ContainerPythonObject");
const SIMPLE: Option<&str> = Some("SimplePythonObject");
const KEYS: Option<&str> = Some("PyDictKeysObject");

const DEAD: &str = "python free list";

/// The kind, its name, chap's pattern, and whether it counts to its holder.
type StorageRow = (Storage, &'static str, Option<&'static str>, bool);

/// In the order of [`Storage`].
const STORAGE: [StorageRow; 18] = [
    (Storage::Keys, "dict keys", KEYS, true),
    (Storage::SharedKeys, "shared dict keys", KEYS, true),
    (Storage::Values, "dict values", Some("PyDictValuesArray"), true),
    (Storage::ListItems, "list items", Some("PythonListItems"), true),
    (Storage::SetTable, "set table", None, true),
    (Storage::DequeBlock, "deque block", Some("PythonDequeBlock"), true),
    (Storage::OrderedDictNodes, "OrderedDict links", None, true),
    (Storage::Text, "python text buffer", None, true),
    (Storage::Bytes, "python byte buffer", None, true),
    (Storage::Scratch, "python file buffer or lock", None, true),
    (Storage::OwnDict, "dict", CONTAINER, true),
    (Storage::ModuleDict, "dict", CONTAINER, true),
    (Storage::DeadContainer, DEAD, CONTAINER, false),
    (Storage::DeadSimple, DEAD, SIMPLE, false),
    (Storage::DeadKeys, DEAD, KEYS, false),
    (Storage::Numbers, "python ints and floats", None, false),
    (Storage::Tracemalloc, "tracemalloc overhead", None, false),
    (Storage::ArenaTable, "python arena table", Some("PythonArenaStructArray"), false),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// By index in [`Classes::all`].
    Instance(usize),
    Storage(Storage),
    LibraryStorage(&'static LibraryStorage),
    /// An instance of a class of Python 2's old kind.
    OldInstance,
}

/// Labels are numbered from `first`: the kinds of storage, the classes, then the old classes.
pub struct Roles {
    first: u32,
    /// What each label of storage stands for.
    storage: Vec<Role>,
    /// Indexed by [`Storage`].
    storage_labels: [TypeId; STORAGE.len()],
    classes: u32,
    end: u32,
}

impl Roles {
    pub fn register(
        py: &Reader,
        classes: &Classes,
        library_storage: impl Iterator<Item = &'static LibraryStorage>,
        labels: &mut Labels,
    ) -> Roles {
        let first = labels.types().len() as u32;
        let mut kinds: Vec<_> = STORAGE.iter().map(runtime_storage_info).collect();
        // With the rest of what objects own, ahead of the dicts and of what nothing owns.
        let place = Storage::OwnDict as usize;
        kinds.splice(place..place, library_storage.map(library_storage_info));
        let (mut storage, mut storage_labels) = (Vec::new(), [TypeId::UNRECOGNIZED; STORAGE.len()]);
        for (role, info) in kinds {
            let label = labels.add_type(info);
            if let Role::Storage(kind) = role {
                storage_labels[kind as usize] = label;
            }
            storage.push(role);
        }
        for class in &classes.all {
            labels.add_type(Type {
                bases: classes.bases(py, class).into_iter().map(Into::into).collect(),
                ..instance_info(class, class.name.clone())
            });
        }
        Roles {
            first,
            storage,
            storage_labels,
            classes: classes.all.len() as u32,
            end: labels.types().len() as u32,
        }
    }

    pub fn add_old_class(&mut self, instance: &Class, name: String, labels: &mut Labels) -> TypeId {
        self.end += 1;
        labels.add_type(Type {
            bases: vec![instance.name.as_str().into()],
            ..instance_info(instance, name)
        })
    }

    #[inline(always)]
    pub fn of_storage(&self, storage: Storage) -> TypeId {
        self.storage_labels[storage as usize]
    }

    /// `None` for a kind that its library did not declare.
    #[inline(always)]
    pub fn of_storage_kind(&self, kind: StorageKind) -> Option<TypeId> {
        match kind {
            StorageKind::Runtime(storage) => Some(self.of_storage(storage)),
            StorageKind::Library(kind) => {
                let place =
                    self.storage.iter().position(|role| *role == Role::LibraryStorage(kind));
                Some(TypeId(self.first + place? as u32))
            }
        }
    }

    #[inline(always)]
    pub fn of_class(&self, index: usize) -> TypeId {
        TypeId(self.first + (self.storage.len() + index) as u32)
    }

    /// `None` for the labels of other models.
    #[inline(always)]
    pub fn role(&self, kind: TypeId) -> Option<Role> {
        let number = kind.0.checked_sub(self.first).filter(|_| kind.0 < self.end)? as usize;
        Some(match number.checked_sub(self.storage.len()) {
            None => self.storage[number],
            Some(index) if index < self.classes as usize => Role::Instance(index),
            Some(_) => Role::OldInstance,
        })
    }
}

fn runtime_storage_info(&(storage, name, pattern, is_storage): &StorageRow) -> (Role, Type) {
    let info = Type {
        name: name.into(),
        pattern,
        kind: if is_storage { TypeKind::Storage } else { TypeKind::Opaque },
        // Nothing that is alive vouches for a dead object.
        evidence: if storage.is_dead() { Evidence::Shape } else { Evidence::Runtime },
        is_leaf: matches!(storage, Storage::Keys | Storage::Values | Storage::ListItems),
        judges_pointers: true,
        ..Type::default()
    };
    (Role::Storage(storage), info)
}

fn library_storage_info(kind: &'static LibraryStorage) -> (Role, Type) {
    let info = Type {
        name: kind.name.into(),
        kind: TypeKind::Storage,
        evidence: Evidence::Runtime,
        judges_pointers: true,
        ..Type::default()
    };
    (Role::LibraryStorage(kind), info)
}

fn instance_info(class: &Class, name: String) -> Type {
    let pattern = if class.has(flag::HAVE_GC) { CONTAINER } else { SIMPLE };
    let is_leaf = class.is_exact && matches!(class.shape, Shape::Int | Shape::Float | Shape::Bytes);
    let is_record = class.shape == Shape::OldInstance
        || (class.shape == Shape::Plain && class.has(flag::HEAP_TYPE));
    let named =
        class.fields.iter().filter(|it| it.kind != ReferenceKind::Ignored && !it.name.is_empty());
    Type {
        kind: if is_record { TypeKind::Record } else { TypeKind::Opaque },
        evidence: Evidence::Runtime,
        size: Some(class.basic_size),
        fields: named.map(|it| Field { name: it.name.clone(), offset: it.offset }).collect(),
        pattern,
        is_leaf,
        extension: class.native_struct.map(|(destructor, size)| Extension {
            destructor,
            offset: class.prefix,
            size,
        }),
        judges_pointers: true,
        keeper: (class.shape == Shape::Exception || name == "traceback")
            .then_some(Keeper::Exception),
        name: name.into(),
        ..Type::default()
    }
}

#[test]
fn storage_is_listed_in_order() {
    assert!(STORAGE.iter().zip(0..).all(|(row, index)| row.0 as usize == index));
}
