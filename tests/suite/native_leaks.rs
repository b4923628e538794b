//! Leaks in C and C++, against a program's own ledger and against valgrind.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use crate::support::*;

#[apply(trial)]
fn a_churned_heap_has_no_false_leak_and_nearly_all_true_ones() {
    let built = Workload::compile("native/native_heap.c", &[]);
    for arguments in [["40000", "3", "1"], ["40000", "0", "2"]] {
        let cores = Workload::new(built.command.get_program()).args(arguments).cores();
        let ledger = fs::read_to_string(cores.file("truth.txt")).unwrap();
        let leaks =
            ledger.lines().filter_map(|line| line.strip_prefix("leaked ")?.split(' ').next());
        let truth: BTreeSet<u64> = leaks.map(hex).collect();
        let found: BTreeSet<u64> =
            blocks(&cores.core("native"), "leaked").iter().map(|block| block.0).collect();
        assert_eq!(&found - &truth, BTreeSet::new());
        assert!(
            !truth.is_empty() && found.len() * 100 >= truth.len() * 98,
            "{} of {}",
            found.len(),
            truth.len()
        );
    }
}

fn compare_with_valgrind(source: &str, flags: &[&str]) {
    let cores = Workload::compile(source, flags).cores();
    let mut valgrind = Command::new(tool("valgrind"));
    valgrind.args([
        "--leak-check=summary",
        "--vgdb=no",
        // At its usual low addresses, a counter may pass for a pointer into a large block.
        "--aspace-minaddr=0x200000000",
        "--run-libc-freeres=no",
        "--run-cxx-freeres=no",
    ]);
    let report =
        Outcome::of(valgrind.arg(cores.file("program")).env_clear().stdin(Stdio::null())).stderr;
    // Such as `definitely lost: 1,024 bytes in 3 blocks`.
    let lost = |kind: &str| {
        let line =
            report.lines().find(|line| line.contains(kind)).unwrap_or_else(|| panic!("{report}"));
        line.rsplit(' ').nth(1).unwrap().replace(',', "").parse::<u64>().unwrap()
    };
    let expected = lost("definitely lost") + lost("indirectly lost");
    assert!(expected > 50, "{report}");
    assert_eq!(count(&cores.core("leaks"), "leaked").0, expected, "{report}");
}

#[apply(trial)]
fn c_leaks_agree_with_valgrind() {
    compare_with_valgrind("cpp/leaks.c", &[]);
}

#[apply(trial)]
fn cpp_leaks_agree_with_valgrind() {
    compare_with_valgrind("cpp/leaks.cpp", &[]);
}

#[apply(trial)]
fn cpp_leaks_agree_with_valgrind_under_the_old_abi() {
    compare_with_valgrind("cpp/leaks.cpp", &["-D_GLIBCXX_USE_CXX11_ABI=0"]);
}
