//! Readers for the objects of extension libraries. [`Library`] says how to write one.

mod library;
mod ndarray;

pub use library::{Inspector, Library, LibraryPreview, LibraryReader};

use crate::objects::python::types::{LibraryClass, LibraryId, LibraryStorage};

/// Declares each library's file, and lists its reader. `cargo fmt` does not look inside a macro,
/// so `scripts/lint.sh` gives rustfmt every file by name.
macro_rules! libraries {
    ($($file:ident::$reader:ident,)*) => {
        $(mod $file;)*
        const LIBRARIES: &[&dyn Library] = &[$(&$file::$reader),*];
    };
}

// Where two show the same memory, the earlier one names it.
libraries! {
    numpy::Numpy,
    torch::Torch,
    pillow::Pillow,
    pandas::Pandas,
    polars::Polars,
}

pub fn library_of(id: LibraryId) -> &'static dyn Library {
    LIBRARIES[usize::from(id.0)]
}

pub fn all() -> impl Iterator<Item = &'static dyn Library> {
    LIBRARIES.iter().copied()
}

pub fn classes() -> impl Iterator<Item = (LibraryId, &'static LibraryClass)> {
    let numbered = LIBRARIES.iter().zip(0..);
    numbered
        .flat_map(|(library, id)| library.classes().iter().map(move |class| (LibraryId(id), class)))
}

pub fn storage() -> impl Iterator<Item = &'static LibraryStorage> {
    LIBRARIES.iter().flat_map(|library| library.storage())
}
