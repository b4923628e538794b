//! Carries declared types from the variables along pointers, through the whole heap.
//!
//! It changes no edge of the graph, only which of them own and what they are called, so a wrong type
//! cannot make a false leak.

mod claims;
mod inference;
mod lookup;
mod lost;
mod placing;
mod print;
mod seeds;
mod steps;
mod walk;

pub use claims::Typing;
pub use seeds::{Seed, carry_types};
