//! Says where a Linux process's memory is, whether it leaks and which variable holds it.
//!
//! This is the library behind the `heapcore` program. Open a [`Core`], then go through its
//! allocations, query it in the program's command language, or compare it with a later one.
//!
//! ```
//! use heapcore::Core;
//!
//! let before = Core::open("tests/fixtures/cores/start.core.zst")?;
//! let after = Core::open("tests/fixtures/cores/first.core.zst")?;
//! assert_eq!(before.diff(&after)?["steps"][0]["verdict"], "free");
//! assert!(after.query("count free")?["bytes"].as_u64() > Some(4_000_000));
//! # Ok::<(), heapcore::Error>(())
//! ```

#![cfg_attr(not(feature = "embedding"), warn(missing_docs))]
// Some code serves only `embedding`. The lints run with that, and so find what is really dead.
#![cfg_attr(not(feature = "embedding"), allow(dead_code, unused_imports))]

mod allocators;
mod analysis;
mod api;
mod base;
mod capture;
mod cli;
mod declared;
mod devices;
mod dump;
#[cfg(feature = "embedding")]
#[doc(hidden)]
pub mod embedding;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod heap;
mod notation;
mod objects;
mod query;
mod render;
mod repl;
mod runtimes;
#[cfg(test)]
mod scenarios;
mod snapshot;
mod subject;
mod symbols;
#[cfg(test)]
mod synthetic;

pub use api::{Allocation, Core, Options};
#[doc(hidden)]
pub use base::address_space::{out_of_memory, prepare as prepare_address_space};
pub use base::{Cancellation, Error, Result};
#[doc(hidden)]
pub use cli::main;
