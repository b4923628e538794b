//! Threads, asyncio's tasks and greenlets, by where they wait.

use std::env;

use serde_json::Value;

use crate::leads::{growth, python_lead, why};
use crate::support::*;

/// The number of tasks in a function, and the bytes for each.
fn waiting_in(rows: &Value, function: &str) -> (u64, u64) {
    let is_there =
        |row: &&Value| row["name"].as_str().unwrap().contains(&format!(" in {function}"));
    let rows: Vec<_> = rows.as_array().unwrap().iter().filter(is_there).collect();
    let sum = |key: &str| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>();
    (sum("count"), sum("bytes") / sum("count").max(1))
}

#[apply(trial)]
fn tasks_are_counted_where_they_wait_with_what_they_hold() {
    for version in ["3.8", "3.10", "3.11", "3.13", "3.14"] {
        let cores = python_lead(version, "pile_up", &[]);
        let rows = json(&cores.core("after"), "summarize tasks")["rows"].take();
        let [readers, pollers, watchers] =
            ["read_reply", "poll", "watch"].map(|it| waiting_in(&rows, &format!("__main__.{it}")));
        assert_eq!([readers.0, pollers.0, watchers.0], [2100, 2100, 3], "{version}: {rows}");
        assert!(
            (4000..6500).contains(&readers.1) && (1000..3500).contains(&pollers.1),
            "{version}: {rows}"
        );
        // A coroutine that another awaits is no task, nor is the one that is running.
        assert_eq!(
            rows.as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum::<u64>(),
            4268
        );
    }
}

#[apply(trial)]
fn a_pile_up_is_a_finding_and_a_cause() {
    let cores = python_lead("3.12", "pile_up", &[]);
    let causes =
        ["2,000 more tasks wait in __main__.read_reply", "2,000 more tasks wait in __main__.poll"];
    assert_says(&growth(&cores)["conclusion"], &causes, &["watch"]);
    assert_says(
        &why(&cores.core("after"))["findings"],
        &["2,100 tasks wait in __main__.read_reply."],
        &[],
    );
    assert_says(&why(&cores.core("before"))["findings"], &[], &["wait in"]);
}

#[apply(trial)]
fn greenlets_hold_their_locals() {
    for (version, package) in [("3.9", "greenlet-1.1.3"), ("3.12", "greenlet-3.2.4")] {
        let path = env::join_paths([fixture("python"), toolbox(package)]).unwrap();
        let cores = Workload::script(&python(version), "leads/greenlets.py")
            .env("PYTHONPATH", path)
            .cores();
        let rows = json(&cores.core("after"), "summarize tasks")["rows"].take();
        let (count, each) = waiting_in(&rows, "__main__.worker");
        assert!(count == 520 && (8000..16000).contains(&each), "{version}: {rows}");
        assert_says(
            &growth(&cores)["conclusion"],
            &["500 more greenlets wait in __main__.worker"],
            &["unknown memory"],
        );
    }
}

#[apply(trial)]
fn native_threads_go_by_their_own_innermost_function() {
    let cores = Workload::compile("cpp/stacks.c", &[]).args(["7"]).cores();
    let rows = json(&cores.core("stacks"), "summarize tasks")["rows"].take();
    assert_eq!(
        ["wait_here", "snap"].map(|function| waiting_in(&rows, function).0),
        [8, 1],
        "{rows}"
    );
}
