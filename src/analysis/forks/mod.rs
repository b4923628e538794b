//! What a fork really costs: which pages stopped being shared, whose they are and what wrote to them.

mod inheritance;
mod likeness;
mod pages;
mod prints;

pub use inheritance::{Inheritance, Origin};
pub use pages::CopiedPages;
pub use prints::Prints;
