//! Says where a Linux process's memory is, whether it leaks and which variable holds it.

mod allocators;
mod analysis;
mod base;
mod dump;
mod graph;
mod heap;
mod objects;
mod snapshot;
mod symbols;
