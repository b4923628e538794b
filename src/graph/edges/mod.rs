//! The edges out of every live block, as compressed rows in shards of equal numbers of ids.

mod row;
mod scan;
mod shard;
mod table;

pub use row::{Edge, Row};
pub(super) use row::{Mark, Marks};
pub use table::Edges;
