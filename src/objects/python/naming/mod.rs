//! What Python would call things: roots, the steps of a path, and values.

mod notation;
mod preview;
mod roots;
mod steps;

pub use notation::PYTHON;
