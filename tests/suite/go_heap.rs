//! Go's heap against `runtime.MemStats`, and against what the programs are written to hold.
//! `scripts/runtime-matrix.sh` runs all releases.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::capture::take;
use crate::support::*;

const STRIPPED: &str = "-ldflags=-s -w";
const MB: u64 = 1_000_000;

fn release(minor: u32) -> PathBuf {
    toolbox(&format!("go-1.{minor}/bin/go"))
}

fn row(core: &Path, table: &str, name: &str) -> Value {
    let rows = json(core, &format!("summarize {table} /top 0"))["rows"].take();
    let found =
        rows.as_array().unwrap().iter().find(|row| row["name"].as_str().unwrap().starts_with(name));
    found.unwrap_or_else(|| panic!("no {name} in {rows}")).clone()
}

/// What needs neither symbols nor DWARF.
fn check_service(go: &Path, flags: &[&str]) -> Cores {
    let cores = Workload::compile_go(go, "service.go", flags).cores_by(take);
    for name in ["start", "grown", "stuck", "dropped", "released"] {
        let told: Vec<u64> = cores.said(name).split(' ').map(|it| it.parse().unwrap()).collect();
        let (core, &[objects, bytes, stacks, _]) = (cores.core(name), &told[..]) else { panic!() };
        assert_eq!(count(&core, "used /allocator go"), (objects, bytes), "{name}");
        assert_eq!(count(&core, "allocations /allocator gostacks").1, stacks, "{name}");
    }
    let [grown, stuck, dropped, released] =
        ["grown", "stuck", "dropped", "released"].map(|it| cores.core(it));
    // Each was taken right after a collection.
    assert!([&grown, &stuck].iter().all(|core| count(core, "garbage").1 < 4096));
    assert_eq!(check(&stuck, &[]).0, 0);

    assert_says(
        &step(&grown, &stuck)["conclusion"],
        &["2,000 more goroutines wait in main.fetch"],
        &[],
    );
    let waiting = row(&stuck, "tasks", "goroutine in main.fetch (service.go:");
    assert_eq!(waiting["count"], 2000);
    assert!((2000 * (4096 + 2048)..20 * MB).contains(&waiting["bytes"].as_u64().unwrap()));

    // A variable still has its address, but as a number.
    assert!((40 << 20..41 << 20).contains(&count(&dropped, "garbage").1));
    assert_eq!(step(&stuck, &dropped)["verdict"], "garbage");
    assert_says(text(&dropped, "why"), &["GOGC"], &["gc.collect", "cycle", "munmap"]);
    let given_back: u64 = cores.said("released").rsplit(' ').next().unwrap().parse().unwrap();
    let found = row(&released, "writable", "Go heap, given back")["bytes"].as_u64().unwrap();
    // Each processor has up to 64 pages in a cache of its own.
    let cached = std::thread::available_parallelism().unwrap().get() as u64 * (64 << 13);
    assert!(
        given_back > 40 * MB && given_back.abs_diff(found) <= cached,
        "{found} of {given_back}"
    );
    assert_eq!(row(&grown, "types", "chan *main.Session")["count"], 1);
    cores
}

fn check_names(cores: &Cores) {
    let (start, grown) = (cores.core("start"), cores.core("grown"));
    let step = step(&start, &grown);
    assert_eq!(
        (&step["verdict"], &step["retainers"][0]["name"]),
        (&"used".into(), &"main.registry.sessions".into())
    );
    for (name, count) in [("main.Session", 33_000), ("main.Page", 3000), ("list.Element", 300)] {
        assert_eq!(row(&grown, "types", name)["count"], count, "{name}");
    }
    let typed = json(&grown, "why")["typed"].take();
    assert!(typed["bytes"].as_u64().unwrap() > count(&grown, "used").1 / 20 * 19, "{typed}");
    let session = r#"main.registry.sessions["user-12345"]"#;
    assert_eq!(text(&grown, &format!("print {session}.id")).trim(), "12345");
    assert_says(
        text(&grown, &format!("print {session}")),
        &[r#"user: "user-12345""#, "&main.Token{"],
        &[],
    );
    let body = blocks(&grown, &format!("used /under {session} /minsize 400"));
    assert_says(text(&grown, &format!("path {:x}", body[0].0)), &[&format!("{session}.body")], &[]);
    assert_says(text(&grown, "tree main.registry"), &["main.registry.sessions[*].body"], &[]);
    assert_exports_have(&grown, "main.registry.sessions");
    assert_eq!(count(&grown, "used /under main.pages"), (3000, 3000 * 896));
}

fn check_stripped(go: &Path, has_headers: bool) {
    let cores = check_service(go, &[STRIPPED]);
    let grown = cores.core("grown");
    // These are in interfaces.
    assert!(row(&grown, "types", "main.Token")["count"].as_u64().unwrap() >= 30_000);
    if has_headers {
        assert_eq!(row(&grown, "types", "main.Page")["count"], 3000);
        let first = &json(&grown, "why")["retainers"][0];
        assert_eq!(
            (&first["type"], &first["length"]),
            (&"map[string]*main.Session".into(), &30_000.into()),
            "{first}"
        );
    }
}

#[apply(trial)]
fn the_systems_go() {
    check_names(&check_service(&tool("go"), &[]));
}

#[apply(trial)]
fn the_newest_go() {
    check_names(&check_service(&release(26), &["-buildmode=pie", "-trimpath"]));
}

#[apply(trial)]
fn a_stripped_program() {
    check_stripped(&release(26), true);
}

#[apply(trial)]
#[ignore = "scripts/runtime-matrix.sh installs the releases"]
fn every_release() {
    for minor in 19..=26 {
        note!("1.{minor}");
        check_names(&check_service(&release(minor), &[]));
        check_stripped(&release(minor), minor >= 22);
    }
}

#[apply(trial)]
fn without_the_binary_the_counts_are_exact_and_the_lack_is_told() {
    let cores =
        Workload::compile_go(&release(26), "service.go", &[]).args(["small"]).cores_by(take);
    let (core, garbage) = (cores.core("small"), count(&cores.core("small"), "garbage"));
    fs::remove_file(cores.file("program")).unwrap();
    let (objects, bytes) = count(&core, "used /allocator go");
    assert!(cores.said("small").starts_with(&format!("{objects} {bytes} ")));
    assert_says(heapcore(&[&"why", &core]).stderr, &["without the program's binary"], &[]);
    assert!(count(&core, "garbage") <= garbage);
    assert_eq!(count(&core, "leaked"), (0, 0));
}

#[apply(trial)]
fn with_cgo_both_heaps_are_one_graph() {
    let cores = Workload::compile_go(&tool("go"), "bridge.go", &[]).cores_by(take);
    let [held, dropped, lost] = ["held", "dropped", "lost"].map(|name| cores.core(name));
    assert_eq!(count(&held, "leaked /minsize 1000"), (0, 0));
    assert_eq!(count(&held, "used /allocator glibc /under main.images").0, 100);
    assert_eq!(count(&held, "used /allocator glibc /under main.handles").0, 100);
    assert_eq!(count(&dropped, "garbage /allocator glibc").0, 200);
    assert_says(text(&dropped, "why"), &["led by main.Image", "is C's", "finalizer"], &[]);
    assert_eq!(step(&dropped, &lost)["verdict"], "leaked");
    // A dead frame may still have the last.
    assert!((2998..=3000).contains(&count(&lost, "leaked /minsize 1000").0));
}

#[apply(trial)]
fn a_collection_in_progress_is_told_and_frees_nothing_live() {
    let rounds = env::var("HEAPCORE_CAPTURES").map_or(12, |it| it.parse().unwrap());
    let busy = Workload::compile_go(&release(26), "busy.go", &[]).args([rounds.to_string()]);
    let (mut told, busy) = (0, busy.env("GOGC", "1"));
    busy.cores_while_running(|pid, core| {
        take(pid, core);
        let answer =
            heapcore(&[&core, &"-c", &"count used /under main.tree", &"-c", &"count leaked"]);
        assert_says(&answer.stdout, &["131071 allocations", "0 allocations use 0x0 "], &[]);
        assert_says(&answer.stderr, &[], &["unreliable"]);
        told += usize::from(answer.stderr.contains("middle of a collection"));
        fs::remove_file(core).unwrap();
    });
    note!("{told} of {rounds} were in a collection");
    assert!(told > 0);
}
