//! Healthy programs that are easily taken for leaky or corrupt.

use std::path::Path;

use crate::capture::take;
use crate::platform::{Link, Platform};
use crate::support::*;

fn assert_healthy(core: &Path) -> serde_json::Value {
    let (status, result) = check(core, &[]);
    assert_eq!((status, &result["reliable"]), (0, &true.into()), "{core:?}: {result}");
    result
}

/// Only the program's three true leaks are found. Returns how many blocks are uncertain.
fn odd_roots(kind: &str) -> u64 {
    let cores = Workload::compile("native/odd_roots.c", &["-Wl,-z,now"]).args([kind]).cores();
    let (status, result) = check(&cores.core("odd"), &[]);
    assert_eq!((status, &result["reliable"]), (1, &true.into()), "{result}");
    assert_eq!(result["leaked"], serde_json::json!({"count": 3, "bytes": 21000}), "{kind}");
    let uncertain = count(&cores.core("odd"), "uncertain").0;
    assert_eq!(result["uncertain"]["count"], uncertain);
    uncertain
}

#[apply(trial)]
fn frames_below_a_nested_stack_are_uncertain() {
    for kind in ["handler", "coroutine", "thread"] {
        assert!((45..=50).contains(&odd_roots(kind)), "{kind}");
    }
}

#[apply(trial)]
fn parked_coroutines_and_protected_pages_are_roots() {
    for kind in ["pool", "read-only", "sealed-static"] {
        assert_eq!(odd_roots(kind), 0, "{kind}");
    }
}

#[apply(trial)]
fn what_generated_code_points_at_is_uncertain() {
    assert!((45..=50).contains(&odd_roots("code")));
}

#[apply(trial)]
fn a_heap_that_gcore_wrote_in_part_is_not_corrupt() {
    let cores = Workload::compile("native/growth.c", &[]).args(["split"]).cores();
    let core = cores.core("after");
    assert_healthy(&core);
    let why = heapcore(&[&"why", &core, &"--json"]).json();
    assert_eq!(why["memory"]["bytes"], count(&core, "writable").1);
}

#[apply(trial)]
fn merged_stacks_hide_no_leak_and_blank_ones_get_a_warning() {
    let program = Platform::new("sid-amd64").compile("native/merged_stacks.c", Link::Dynamic);
    let cores = program.cores_by(take);
    let core = cores.core("merged");
    let (status, result) = check(&core, &[]);
    assert_eq!((status, &result["leaked"]["count"]), (1, &4.into()), "{result}");
    assert_eq!(count(&core, "stacks").0, 9);

    // gcore before gdb 18 writes zeros for all of a mapping after its first guard.
    let stacks = json(&core, "list stacks");
    let stacks = stacks["stacks"].as_array().unwrap().iter().filter(|it| it["use"] != "main stack");
    for stack in stacks {
        erase(&core, hex(stack["address"].as_str().unwrap()), stack["bytes"].as_u64().unwrap());
    }
    let (status, result) = check(&core, &[]);
    assert_eq!((status, &result["reliable"]), (2, &false.into()), "{result}");
    assert_says(&result["warnings"], &["only zeros for the stacks of 4 threads"], &[]);
}

#[apply(trial)]
fn a_container_that_is_being_freed_leaks_nothing() {
    for version in ["3.11", "3.13", "3.14"] {
        let cores = Workload::script(&python(version), "dying.py").cores_by(take);
        for name in ["list", "tuple", "dict", "small_dict", "set", "instance", "nested"] {
            assert_healthy(&cores.core(name));
        }
    }
}

#[apply(trial)]
fn what_only_resembles_pythons_own_is_not_leaked() {
    for version in ["3.10", "3.12", "3.14"] {
        let cores = Workload::script(&python(version), "lookalikes.py").cores_by(take);
        assert_healthy(&cores.core("alike"));
    }
}

#[apply(trial)]
fn no_object_is_taken_for_a_node_of_pymallocs_radix_tree() {
    for version in ["3.10", "3.11"] {
        let cores = Workload::script(&python(version), "aligned_arena.py").cores_by(take);
        let core = cores.core("aligned");
        assert_eq!(count(&core, "externalanchorpoints /allocator pymalloc").0, 0);
        assert!(count(&core, "externalanchorpoints /minsize 800").0 >= 2);
        assert_healthy(&core);
    }
}

#[apply(trial)]
fn frozen_cycles_and_deferred_counts_are_no_leaks() {
    for version in ["3.12", "3.14t"] {
        let cores = Workload::script(&python(version), "frozen.py").cores_by(take);
        let core = cores.core("frozen");
        assert_healthy(&core);
        assert!((2_000_000..2_900_000).contains(&count(&core, "garbage").1), "{version}");
        let why = json(&core, "why");
        let frozen = crate::diff::row(&why["retainers"], "(frozen by gc.freeze)");
        assert!((700_000..900_000).contains(&frozen["bytes"].as_u64().unwrap()), "{frozen}");
        assert_says(&why["findings"], &["gc.freeze() keeps"], &["Py_DECREF"]);
    }
}
