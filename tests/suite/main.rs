//! Runs the `heapcore` binary on real cores. One test binary, so that it is linked once.

#[macro_use(apply)]
extern crate macro_rules_attribute;

#[macro_use]
mod support;

mod architecture;
mod capture;
mod command_line;
mod containers;
mod corruption;
mod cpp;
mod damage;
mod damage_plan;
mod diff;
mod digging;
mod false_alarms;
mod families;
mod gates;
mod glibc;
mod go_heap;
mod harmless;
mod language;
mod leads;
mod ledger;
mod library;
mod limits;
mod mallocs;
mod manual;
mod matrix;
mod native_leaks;
mod native_stacks;
mod platform;
mod promises;
mod pymalloc;
mod python;
mod python_module;
mod r_heap;
mod ranges;
mod reader;
mod report;
mod restless;
mod running;
mod runtimes;
mod scale;
mod sharing;
mod snapshots;
mod symbols;
mod tasks;
mod terminal;
mod types;
mod verdicts;
mod watch;
mod why;

fn main() -> std::process::ExitCode {
    support::run_tests()
}
