//! What Python would call things: roots, the steps of a path, and values.

mod attributes;
mod notation;
mod preview;
mod private_fields;
mod roots;
mod steps;
mod tables;

pub use notation::PYTHON;
pub use preview::Detail;
pub use steps::{FIRST_ENTRIES, KEY};
