//! Runs the tests, builds fixture programs, takes their cores and runs heapcore on them.

#[macro_use]
mod harness;
pub mod imports;
mod machine;
mod run;
mod server;
mod tools;
mod workload;

pub use harness::*;
pub use machine::*;
pub use run::*;
pub use server::*;
pub use tools::*;
pub use workload::*;
