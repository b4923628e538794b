//! Answers about a [`crate::snapshot::Snapshot`], as plain data.

pub mod advice;
pub mod annotations;
pub mod diff;
pub mod digest;
pub mod explanation;
pub mod footprint;
pub mod fragmentation;
pub mod gate;
pub mod leaks;
pub mod paths;
pub mod places;
pub mod pointers;
pub mod portrait;
pub mod ranges;
pub mod retainers;
pub mod runtime;
pub mod share;
pub mod sizes;
pub mod strings;
mod table;
pub mod threads;
pub mod types;
pub mod why;

pub use table::{Row, Table};
