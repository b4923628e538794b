//! Answers for `describe` and `summarize`.

mod buffers;
mod describe;
mod duplicates;
mod inspector;
mod setup;
mod sites;
mod tasks;
mod values;

pub use inspector::Inspection;
