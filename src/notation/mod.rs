//! The steps of a path as data, and how each language writes and reads them.

mod language;
mod parse;
mod segment;
mod step;

pub use language::{Language, NATIVE};
pub use parse::{parse, subscript_len};
pub use segment::{Literal, Segment};
pub use step::Step;
