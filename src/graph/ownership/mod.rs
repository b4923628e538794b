//! A tree of shortest owning paths to every live block, grown from the most telling roots first.
//!
//! A block belongs to the first tier that reaches it. So a stale stack slot takes nothing away
//! from the variable that really holds the block.

mod growth;
mod tiers;
mod tree;

pub use tree::{Node, Ownership};
