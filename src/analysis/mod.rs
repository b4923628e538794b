//! Answers about a [`crate::snapshot::Snapshot`], as typed data. Words and layout are `render`'s.

pub mod annotations;
pub mod diff;
pub mod digest;
pub mod explanation;
pub mod finding;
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
pub mod strings;
mod table;
pub mod threads;
pub mod types;
pub mod values;
pub mod why;

pub use table::{ArenaName, Remark, Row, Subject, Table, Topic, Trim};
