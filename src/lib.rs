//! Says where a Linux process's memory is, whether it leaks and which variable holds it.

mod allocators;
mod analysis;
mod base;
mod cli;
mod dump;
mod graph;
mod heap;
mod objects;
mod query;
mod render;
mod repl;
mod runtimes;
mod snapshot;
mod symbols;

#[doc(hidden)]
pub use cli::main;
