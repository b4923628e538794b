//! Forked workers. The truth for copied bytes is the rise in `Private_Dirty`.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::capture::{assert_refused, capture, signal, take};
use crate::harmless::eventually;
use crate::support::*;

fn take_all(pid: u32, folder: &Path) {
    let outcome = Outcome::of(capture(pid, folder).arg("--children"));
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

pub fn workers(version: &str, mode: &str) -> Cores {
    Workload::script(&python(version), "forks/workers.py").args([mode]).cores_by(take_all)
}

fn why(folder: &Path) -> Value {
    heapcore(&[&"why", &folder, &"--json"]).json()
}

fn why_running(pid: u32) -> Value {
    let words = ["why", "--json", "--children", "--pid", &pid.to_string()];
    Outcome::of(Command::new(HEAPCORE).args(words)).json()
}

fn said(cores: &Cores, key: &str) -> u64 {
    cores.said(key).parse().unwrap()
}

fn sum(rows: &Value, key: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row[key].as_u64().unwrap()).sum()
}

/// Those of the findings, but for the retainers of the parent.
fn kinds(why: &Value) -> Vec<&str> {
    let findings = why["findings"].as_array().unwrap().iter();
    let told = findings.filter(|it| it["kind"] != "retainer" || !it["pid"].is_null());
    told.map(|it| it["kind"].as_str().unwrap()).collect()
}

#[apply(trial)]
fn each_cause_is_told_with_advice_that_fits() {
    let cases = [
        ("3.12", "refcounts", "__main__.table", "numpy"),
        ("3.12", "collector", "__main__.graph", "gc.freeze()"),
        ("3.12", "writes", "__main__.pixels", "before the fork"),
        ("3.14t", "refcounts", "__main__.table", "numpy"),
    ];
    for (version, cause, variable, advice) in cases {
        let cores = workers(version, cause);
        let (why, step) =
            (why(&cores.core("after")), step(&cores.core("before"), &cores.core("after")));
        for result in [&why, &step] {
            let first = &result["copied"][0];
            assert_eq!([&first["name"], &first["cause"]], [variable, cause], "{version}");
            assert_near(&first["bytes"], said(&cores, "rise"), 20);
            assert_near(&sum(&result["copied"], "bytes").into(), said(&cores, "rise"), 5);
        }
        assert_eq!((kinds(&why), &step["verdict"]), (vec!["copied"], &"copied".into()));
        let unfit: &[&str] = if cause == "collector" { &[] } else { &["gc.freeze"] };
        assert_says(&why["findings"][0], &[variable, advice], unfit);
        assert_says(&step["conclusion"], &[variable, advice], unfit);
    }
}

#[apply(trial)]
fn what_stays_shared_or_was_never_shared_is_no_copy() {
    for (mode, findings, verdict) in [
        ("frozen", vec![], "none"),
        ("own", vec!["retainer"], "used"),
        ("alike", vec!["retainer"], "used"),
    ] {
        let cores = workers("3.12", mode);
        let why = why(&cores.core("after"));
        assert!(sum(&why["copied"], "bytes") < 4_000_000, "{mode}: {}", why["copied"]);
        assert_eq!(kinds(&why), findings, "{mode}");
        let step = step(&cores.core("before"), &cores.core("after"));
        assert_eq!(step["verdict"], verdict, "{mode}");
        if mode != "frozen" {
            assert_says(&why["findings"][0], &["the largest of 3 alike", "__main__.cache"], &[]);
            assert_says(&step["conclusion"], &["__main__.cache", "grew likewise"], &["shared"]);
        }
    }
}

#[apply(trial)]
fn copies_are_named_in_c_and_in_r() {
    let cores = Workload::compile("native/forked.c", &[]).cores_by(take_all);
    let copied = why(&cores.core("after"))["copied"].take();
    for (variable, each) in [("counters", 6 << 20), ("head", 4 << 20)] {
        assert_near(&having(&copied, "name", variable)["writes"], 2 * each, 2);
    }
    let cores = Workload::r_script(&tool("Rscript"), "forked.R").cores_by(take_all);
    let why = why(&cores.core("after"));
    // A vector of two doubles has 64 bytes.
    assert_near(&having(&why["copied"], "name", "pairs")["collector"], 2 * 200_000 * 64, 10);
}

#[apply(trial)]
fn shared_memory_counts_once() {
    let cores = workers("3.12", "shared");
    let why = why(&cores.core("after"));
    assert_near(&having(&why["family"]["parts"], "name", "shared memory")["bytes"], 30 << 20, 1);
    assert_eq!(kinds(&why), ["mappings"]);
    assert_near(&having(&why["findings"], "kind", "mappings")["bytes"], 30 << 20, 1);
    let step = step(&cores.core("before"), &cores.core("after"));
    assert_eq!(step["verdict"], "mappings");
    assert_says(&step["conclusion"], &["is 10.5 MB", "__main__.pool", "by 21.0 MB in all"], &[]);
}

#[apply(trial)]
fn the_parents_own_copies_are_not_the_childrens() {
    let cores = workers("3.12", "parent");
    let why = why(&cores.core("after"));
    assert!(sum(&why["copied"], "bytes") < 2_000_000);
    assert_eq!(why["copied_by_parents"][0]["name"], "__main__.table");
    assert_near(&why["copied_by_parents"][0]["bytes"], said(&cores, "parent"), 5);
}

#[apply(trial)]
fn workers_that_look_alike_are_merged_and_the_odd_one_is_named() {
    for (mode, number, cause, verdict) in
        [("odd", 1, "__main__.cache", "used"), ("leak", 2, "leaked", "leaked")]
    {
        let cores = workers("3.12", mode);
        let (before, after) = (cores.core("before"), cores.core("after"));
        let odd: u32 = cores.said("workers").split(' ').nth(number).unwrap().parse().unwrap();
        let why = why(&after);
        assert_eq!(why["groups"].as_array().unwrap().len(), 3);
        assert_eq!(having(&why["groups"], "odd", true)["pids"], Value::from([odd]));
        assert_says(
            having(&why["findings"], "kind", "odd one out"),
            &[&odd.to_string(), cause],
            &[],
        );
        assert_says(heapcore(&[&"why", &after]).stdout, &[&format!("{odd}, the odd one out")], &[]);

        let gate = heapcore(&[&"diff", &before, &after, &"--json", &"--max-growth", &"5M"]);
        let (result, step) = (gate.json(), &gate.json()["steps"][0]);
        assert_eq!(
            (gate.status, &having(&result["budgets"], "passed", false)["pid"]),
            (1, &odd.into())
        );
        assert_eq!(
            [&step["verdict"], &having(&step["processes"], "pid", odd)["verdict"]],
            [verdict; 2]
        );
        assert_says(&step["conclusion"], &[&format!("In process {odd}")], &["likewise"]);
    }
}

#[apply(trial)]
fn two_captures_of_one_process_show_what_it_copied() {
    let reader = || Workload::script(&python("3.11"), "forks/reader.py");
    let cores = reader().cores_by(take);
    let copied = step(&cores.core("before"), &cores.core("after"));
    assert_eq!([&copied["verdict"], &copied["copied"][0]["name"]], ["copied", "__main__.table"]);
    assert_near(&copied["copied"][0]["bytes"], said(&cores, "rise"), 5);
    assert_says(&copied["conclusion"], &["__main__.table", "reference counts"], &[]);

    let cores = reader().args(["ends"]).cores_by(take);
    let ended = step(&cores.core("before"), &cores.core("after"));
    assert!(said(&cores, "rise") > 30_000_000 && ended["verdict"] == "none", "{ended}");
    assert_says(&ended["conclusion"], &["has ended"], &[]);
}

#[apply(trial)]
fn gunicorns_workers_copy_a_list_and_not_an_array() {
    for data in ["list", "array"] {
        let server = Server::start(4, &[("DATA", data)]);
        let dirty =
            || server.workers().iter().map(|pid| rollup(*pid, "Private_Dirty")).sum::<u64>();
        let before = dirty();
        server.ask_each("/scan", 4);
        let (rise, why) = (dirty() - before, why_running(server.pid()));
        note!("{data}: a rise of {rise}; {} of {}", why["copied"][0], sum(&why["copied"], "bytes"));
        for pid in server.workers() {
            assert_near(&having(&why["processes"], "pid", pid)["rss"], rollup(pid, "Rss"), 1);
        }
        assert_eq!(why["family"]["pss"], sum(&why["processes"], "pss"));
        assert_eq!(why["family"]["pss"], sum(&why["family"]["parts"], "bytes"));
        assert_eq!(why["groups"][1]["pids"].as_array().unwrap().len(), 4);
        if data == "list" {
            assert_eq!(
                (kinds(&why), &why["copied"][0]["name"]),
                (vec!["copied"], &"app.catalog".into())
            );
            assert_near(&why["copied"][0]["bytes"], rise, 10);
        } else {
            assert!(kinds(&why).is_empty() && why["copied"][0]["bytes"].as_u64() < Some(3_000_000));
        }
    }
}

fn loader(data: &str) -> (Value, u64) {
    let (science, mut why) = (toolbox("python/science/bin/python"), Value::Null);
    let workload = Workload::script_with(&science, &["-W", "ignore"], "forks/loader.py");
    let cores =
        workload.args([data]).env("OMP_NUM_THREADS", "1").cores_by(|pid, _| why = why_running(pid));
    note!(
        "a rise of {}; {} of {}",
        cores.said("rise"),
        why["copied"][0],
        sum(&why["copied"], "bytes")
    );
    (why, said(&cores, "rise"))
}

#[apply(trial)]
fn a_dataloaders_workers_copy_a_list_of_strings() {
    let (why, rise) = loader("list");
    assert_eq!(kinds(&why), ["copied"]);
    assert_eq!(
        [&why["copied"][0]["name"], &why["copied"][0]["cause"]],
        ["__main__.dataset.paths", "refcounts"]
    );
    assert_near(&why["copied"][0]["bytes"], rise, 10);
}

#[apply(trial)]
#[ignore = "takes half a minute, and gunicorn's test has the same case"]
fn a_dataloaders_workers_share_an_array() {
    let (why, _) = loader("array");
    assert!(kinds(&why).is_empty() && why["copied"][0]["bytes"].as_u64() < Some(4_000_000));
}

#[apply(trial)]
fn workers_that_come_and_go_are_noted() {
    let (server, folder) = (Server::start(2, &[]), tempfile::tempdir().unwrap());
    let ([before, after], first) =
        (["before", "after"].map(|it| folder.path().join(it)), server.workers()[0]);
    take_all(server.pid(), &before);
    signal(first, Signal::KILL);
    eventually("it is replaced", || {
        server.workers().len() == 2 && !server.workers().contains(&first)
    });
    server.ask_each("/", 2);
    take_all(server.pid(), &after);
    let step = step(&before, &after);
    assert_eq!(having(&step["processes"], "state", "ended")["pid"], first);
    assert_says(&step["conclusion"], &["1 process started", "1 process ended"], &[]);

    // This shell has another child every few milliseconds.
    let script =
        "echo SNAP restless; exec 3<&0; (while :; do sleep 0.01; done) & read x <&3; kill $!";
    Workload::new(tool("sh")).env("PATH", "/usr/bin:/bin").args(["-c", script]).cores_by(
        |pid, _| {
            let has_noted = |_| {
                let why = why_running(pid);
                assert!(why["processes"].as_array().is_some_and(|it| it.len() >= 2), "{why}");
                why["warnings"].to_string().contains("ended before its turn")
            };
            assert!((0..20).any(has_noted));
        },
    );
}

#[apply(trial)]
fn a_folder_that_is_no_family_is_refused_with_the_reason() {
    let cores = workers("3.12", "frozen");
    let (before, after) = (cores.core("before"), cores.core("after"));
    let run = |words: &[&Path]| {
        let mut command = Command::new(HEAPCORE);
        command.args(words);
        command
    };
    let worker = format!("{}.core", cores.said("workers").split(' ').next().unwrap());
    assert_eq!(json(&after, "cores")["cores"].as_array().unwrap().len(), 4);
    assert_refused(capture(std::process::id(), &after).arg("--children"), "has cores already");
    assert_refused(&mut run(&["diff".as_ref(), &before, &after.join(&worker)]), "only folders");

    fs::rename(after.join(&worker), before.join("again.core")).unwrap();
    assert_says(&why(&after)["warnings"], &["has no core"], &[]);
    assert_refused(&mut run(&["why".as_ref(), &before]), "same process");
    fs::copy(fixture("released/after.core.zst"), after.join("old.core.zst")).unwrap();
    assert_refused(&mut run(&["why".as_ref(), &after]), "name it alone");
}
