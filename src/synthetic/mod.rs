//! Small cores built in memory, so that the stages can be tested with no tool installed.
//!
//! A test tells a [`SyntheticProcess`] what a program did, and gets a real x86-64 core of it.

mod area;
mod arena;
mod core_file;
mod elf;
mod graph_tests;
mod process;
mod process_tests;
mod thread;

pub use process::SyntheticProcess;
