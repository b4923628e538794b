//! What a path means, kept so that the next step starts from there and not from the root.

mod elements;
mod facts;
mod handle;
mod referrers;
mod steps;

pub use elements::Key;
pub use facts::Outline;
pub use handle::Variable;
