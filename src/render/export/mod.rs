//! Files for other tools. docs/exports.md is their contract.

pub mod fleet;
mod parquet;
pub mod pprof;
pub mod schema;
pub mod torch;
