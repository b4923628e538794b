//! What is spelled as a program or a command spells it, as data: paths, arrays and sizes.

mod array;
mod calls;
mod language;
mod parse;
mod segment;
pub mod sizes;
mod step;

pub use array::ArraySummary;
pub use calls::{ENVIRONMENT, PARENT, extend_path, without_calls};
pub use language::{Language, NATIVE};
pub use parse::{parenthesis_len, parse, segment_starts, subscript_len};
pub use segment::{Literal, Segment};
pub use step::Step;
