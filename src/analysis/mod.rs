//! Answers about a [`crate::snapshot::Snapshot`], as typed data. Words and layout are `render`'s.

pub mod annotations;
pub mod diff;
pub mod dig;
pub mod digest;
pub mod explanation;
pub mod finding;
pub mod footprint;
pub mod fragmentation;
pub mod gate;
pub mod leads;
pub mod leaks;
mod lost;
pub mod mappings;
pub mod owned;
pub mod paths;
pub mod places;
pub mod pointers;
pub mod portrait;
pub mod printing;
pub mod ranges;
pub mod retainers;
pub mod runtime;
pub mod share;
mod station;
pub mod strings;
mod table;
pub mod tasks;
pub mod threads;
pub mod typed_share;
pub mod types;
pub mod values;
pub mod why;

pub use station::Station;
pub use table::{ArenaName, Remark, Row, Subject, Table, Topic, Trim};
