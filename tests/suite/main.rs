//! Runs the `heapcore` binary on real cores. One test binary, so that it is linked once.

mod architecture;
mod capture;
mod command_line;
mod containers;
mod corruption;
mod cpp;
mod damage;
mod damage_plan;
mod glibc;
mod language;
mod ledger;
mod mallocs;
mod matrix;
mod native_leaks;
mod native_stacks;
mod platform;
mod pymalloc;
mod python;
mod ranges;
mod reader;
mod scale;
mod support;
mod symbols;
mod terminal;
