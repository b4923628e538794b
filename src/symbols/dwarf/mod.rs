//! Reads DWARF: types as they are declared, and the variables of modules and of frames.
//!
//! It knows nothing of the heap or of any library. A type is read only when it is asked for.

mod contents;
mod go;
mod index;
mod locals;
mod names;
mod types;
mod units;

pub use contents::Contents;
pub use go::{GoField, GoType};
pub use index::Home;
pub use locals::{FrameState, Local, Storage};
pub use types::{Form, Heading, Member, Scalar};
pub use units::{Dialect, Files, Place};
use units::{Sections, Units};

self_cell::self_cell!(
    /// The DWARF of one module.
    pub struct DebugInfo {
        owner: Sections,
        #[not_covariant]
        dependent: Contents,
    }
);

impl DebugInfo {
    pub fn read(files: &Files<'_>) -> DebugInfo {
        DebugInfo::new(Sections::new(), |sections| Contents::new(Units::open(sections, files)))
    }

    pub fn with<'s, T>(&'s self, read: impl for<'a> FnOnce(&'s Contents<'a>) -> T) -> T {
        self.with_dependent(|_, contents| read(contents))
    }
}
