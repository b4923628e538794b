//! What is spelled as a program or a command spells it, as data: paths, arrays and sizes.

mod array;
mod language;
mod parse;
mod segment;
pub mod sizes;
mod step;

pub use array::ArraySummary;
pub use language::{Language, NATIVE};
pub use parse::{parenthesis_len, parse, segment_starts, subscript_len};
pub use segment::{Literal, Segment};
pub use step::Step;
