//! `Python`, the model's state. The later parts add methods to it, and it uses none of them.

mod python;
mod recent_names;
mod recognition;

pub use python::Python;
pub use recent_names::{NamedReferences, RecentNames};
pub use recognition::{LOWEST_ADDRESS, largest_size};
