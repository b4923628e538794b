//! From a block to its path, and from a path back to its block.

mod follow;
mod path;
mod resolve;
mod trace;

pub use path::{Hop, Path, Tip};
pub use resolve::{Meaning, Resolver, resolve};
pub use trace::{CONTEXT, Paths, step};
