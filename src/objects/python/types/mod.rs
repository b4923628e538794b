//! The classes of the process, and the labels that stand for them and for their storage.

mod classes;
mod fields;
mod object;
mod roles;
mod shapes;
mod storage;
mod type_names;
mod type_objects;

pub use classes::{Attributes, Class, Classes};
pub use fields::{MODULE_STATE, ReferenceKind};
pub use object::{Object, ObjectInBlock};
pub use roles::{Role, Roles};
pub use shapes::{LibraryClass, LibraryId, Shape, TypeClue};
pub use storage::{LibraryStorage, Storage, StorageKind};
pub use type_names::qualified;
pub use type_objects::TypeObjects;
