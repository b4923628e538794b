//! Builds fixture programs, takes their cores and runs heapcore on them.

mod run;
mod tools;
mod workload;

pub use run::*;
pub use tools::*;
pub use workload::*;
