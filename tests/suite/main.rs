//! Runs the `heapcore` binary on real cores. One test binary, so that it is linked once.

mod architecture;
mod command_line;
mod cpp;
mod language;
mod ledger;
mod native_leaks;
mod native_stacks;
mod python;
mod support;
mod symbols;
mod architecture;
mod command_line;
mod language;
mod ledger;
mod ranges;
mod scale;
mod support;
mod symbols;
mod terminal;
