//! The values of C, C++ and Rust, as debug information declares them.
//!
//! It says what one value is, where its pointers lie and what they should lead to. Carrying that
//! through the heap is the work of `objects/typed/`.

mod catalog;
mod containers;
mod fields;
mod libraries;
mod names;
mod plausibility;
mod shape;
mod slots;
mod state;
mod values;
mod variables;

pub use catalog::{Slot, Ty};
pub use containers::{Part, Piece};
pub use plausibility::{Fit, fit};
pub use shape::{Container, Shape, Storage, Strength};
pub use slots::Found;
pub use state::{Declarations, REGISTERS, Typed};
pub use values::Link;
