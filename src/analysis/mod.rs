//! Answers about a [`crate::snapshot::Snapshot`], as plain data.

pub mod annotations;
pub mod explanation;
pub mod leaks;
pub mod paths;
pub mod places;
pub mod pointers;
pub mod ranges;
pub mod runtime;
pub mod strings;
mod table;
pub mod threads;

pub use table::{Row, Table};
