//! Answers about a [`crate::snapshot::Snapshot`], as plain data.

pub mod paths;
mod table;

pub use table::{Row, Table};
