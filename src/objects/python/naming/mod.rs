//! What Python would call things: roots, the steps of a path, and values.

mod preview;
mod roots;
mod steps;
