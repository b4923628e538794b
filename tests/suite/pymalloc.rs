//! CPython's pymalloc, against its own statistics.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Cores, Workload, blocks, count, heapcore, hex, python, text, tool};

const USED: &str = "used /allocator pymalloc";

fn stats_core(interpreter: &std::path::Path, mode: &str) -> Cores {
    Workload::script(interpreter, "pymalloc_stats.py").args([mode]).cores()
}

/// The blocks in use by size, from all tables that `sys._debugmallocstats()` wrote.
fn reported(cores: &Cores) -> BTreeMap<u64, u64> {
    let mut sizes = BTreeMap::new();
    for line in fs::read_to_string(cores.file("stats.txt")).unwrap().lines() {
        let numbers: Result<Vec<u64>, _> = line.split_whitespace().map(str::parse).collect();
        if let Ok([_class, size, _pools, used, _available]) = numbers.as_deref() {
            *sizes.entry(*size).or_default() += used;
        }
    }
    sizes
}

/// Asserts that all but `slack` blocks agree, size by size.
fn assert_agrees(cores: &Cores, slack: u64, what: &str) {
    let mut difference: BTreeMap<u64, i64> =
        reported(cores).into_iter().map(|(size, used)| (size, -(used as i64))).collect();
    assert!(difference.len() >= 20, "{what} wrote no statistics");
    for (_, size) in blocks(&cores.core("stats"), USED) {
        *difference.entry(size).or_default() += 1;
    }
    difference.retain(|_, more| *more != 0);
    let apart: u64 = difference.values().map(|more| more.unsigned_abs()).sum();
    note!("{what}: {apart} blocks apart");
    assert!(apart <= slack, "{what}: more blocks than reported, by size: {difference:?}");
}

#[apply(trial)]
fn used_blocks_agree_with_the_interpreters_statistics() {
    let versions =
        ["3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "debian"];
    for interpreter in versions.map(python).into_iter().chain([tool("python3-dbg")]) {
        let cores = stats_core(&interpreter, "plain");
        assert_agrees(&cores, 2, &interpreter.display().to_string());
    }
}

#[apply(trial)]
fn each_string_of_python_2_is_a_used_block() {
    let cores = stats_core(&python("2.7"), "plain");
    let used: BTreeMap<u64, u64> = blocks(&cores.core("stats"), USED).into_iter().collect();
    let kept: Vec<u64> = cores.said("kept").split(' ').map(hex).collect();
    assert_eq!(kept.iter().filter(|address| used.contains_key(address)).count(), 200);
    assert!(count(&cores.core("stats"), "free /allocator pymalloc").0 > 3000);
}

#[apply(trial)]
fn arenas_from_malloc_are_not_counted_twice() {
    for interpreter in ["3.8", "3.13"].map(python) {
        let cores = stats_core(&interpreter, "malloc");
        assert_agrees(&cores, 2, "arenas from malloc");
        let core = cores.core("stats");
        let all = blocks(&core, "allocations");
        assert!(all.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
        assert!(text(&core, "summarize writable").contains("libc malloc mmapped allocation"));
    }
}

#[apply(trial)]
fn subinterpreters_have_heaps_of_their_own() {
    for interpreter in ["3.12", "3.13", "3.14"].map(python) {
        let cores = stats_core(&interpreter, "subinterpreters");
        // Each of them frees the code that printed its statistics.
        assert_agrees(&cores, 40, "subinterpreters");
    }
}

#[apply(trial)]
fn damage_is_reported_at_its_address_and_spares_the_other_pools() {
    let interpreter = python("3.11");
    for kind in ["broken pymalloc pool", "write after free", "double free"] {
        let workload = Workload::script(&interpreter, "pymalloc_damage.py").args([kind]);
        let cores = workload.cores();
        let outcome = heapcore(&[&"check", &cores.core("broken"), &"--json"]);
        let found = outcome.json()["corruption"].as_array().unwrap().clone();
        assert_eq!((outcome.status, found.len()), (1, 1), "{outcome:?}");
        assert_eq!(found[0]["kind"], kind);
        assert_eq!(hex(found[0]["address"].as_str().unwrap()), hex(cores.said("victim")));
        if kind == "broken pymalloc pool" {
            assert_eq!(hex(found[0]["suspect"].as_str().unwrap()), hex(cores.said("suspect")));
        }
        let spared = count(&cores.core("broken"), &format!("{USED} /size 1f0")).0;
        assert!(spared >= 1000 - 33, "{kind}: {spared} blocks are left");
    }
}

#[apply(trial)]
fn a_thread_inside_pymalloc_is_no_corruption() {
    let interpreter = python("3.12");
    let workload = Workload::script(&interpreter, "pymalloc_damage.py").args(["churn"]);
    let cores = workload.cores();
    for core in (0..8).map(|number| cores.core(&number.to_string())) {
        let outcome = heapcore(&[&core, &"-c", &format!("count {USED}")]);
        assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    }
}
