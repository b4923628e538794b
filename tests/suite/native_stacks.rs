//! Native stacks, against the calls that the program is known to be in.

use std::fs;
use std::path::Path;

use crate::support::*;

const FUNCTIONS: [&str; 8] =
    ["main", "hold_block", "snap", "work", "recurse", "wait_here", "interrupted", "on_signal"];

/// The program's own functions on each stack, innermost first.
fn stacks(core: &Path) -> Vec<String> {
    let description = text(core, "describe threads");
    let own = |thread: &str| {
        let words = thread.split_whitespace().filter(|word| FUNCTIONS.contains(word));
        words.collect::<Vec<_>>().join(" ")
    };
    let mut stacks: Vec<_> = description.split("Thread ").skip(1).map(own).collect();
    stacks.sort();
    stacks
}

fn check_stacks(core: &Path, threads: usize) {
    let mut expected = vec!["snap hold_block main", "wait_here on_signal interrupted"];
    expected.extend(vec!["wait_here recurse recurse recurse work"; threads]);
    assert_eq!(stacks(core), expected, "{}", text(core, "describe threads"));
}

fn workload(compiler: &str, flags: &[&str], threads: usize) -> Workload {
    Workload::compile_with(compiler, "cpp/stacks.c", flags).args([threads.to_string()])
}

#[apply(trial)]
fn stacks_unwind_through_signal_handlers_and_name_roots() {
    let cores = workload("cc", &[], 3).cores();
    check_stacks(&cores.core("stacks"), 3);
    let path = json(&cores.core("stacks"), &format!("path {}", cores.said("held")));
    assert_eq!(path["path"], "(thread 1, hold_block)");
}

#[apply(trial)]
fn code_without_eh_frame_unwinds_by_debug_frame_or_frame_pointers() {
    for flag in ["-g", "-fno-omit-frame-pointer"] {
        let flags = ["-fno-asynchronous-unwind-tables", flag];
        let cores = workload("cc", &flags, 3).cores();
        check_stacks(&cores.core("stacks"), 3);
    }
}

#[apply(trial)]
fn static_i386_stacks_unwind_through_the_vdso() {
    for threads in [2, 3] {
        let cores = workload("i686-linux-gnu-gcc", &["-static"], threads).cores();
        check_stacks(&cores.core("stacks"), threads);
    }
}

#[apply(trial)]
fn aarch64_stacks_unwind() {
    let flags = ["-static", "-mbranch-protection=standard", "-DABORT"];
    let built = workload("aarch64-linux-gnu-gcc", &flags, 3);
    let qemu = tool("qemu-aarch64");
    require_unlimited_cores();
    let program = Path::new(built.command.get_program());
    let folder = program.parent().unwrap();
    // The emulator writes the guest's core itself. The filter keeps its own core small.
    let script =
        "ulimit -c unlimited; echo 0 >/proc/self/coredump_filter; exec \"$0\" \"$1\" \"$2\"";
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", script]).arg(qemu).arg(program).arg("3");
    shell.env_clear().current_dir(folder).output().unwrap();
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let core = files.into_iter().find(|path| path.extension().is_some_and(|end| end == "core"));
    check_stacks(&core.expect("the emulator wrote no core"), 3);
}
