//! Damage to glibc's heap is reported at the right block, and unfinished work is not.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::ledger::Recorder;
use crate::platform::{Link, Platform, Sample};
use crate::support::*;

const OVERFLOW: &str = "overflow into header";
const DOUBLE_FREE: &str = "double free";
const TCACHE: &str = "write after free into tcache link";
const BIN: &str = "write after free into bin link";

const ERRORS: [(&str, &str); 18] = [
    ("overflow-odd", OVERFLOW),
    ("overflow-even", OVERFLOW),
    ("overflow-zeros", OVERFLOW),
    ("overflow-nul", OVERFLOW),
    ("overflow-shrinks", OVERFLOW),
    ("overflow-grows", OVERFLOW),
    ("overflow-long", OVERFLOW),
    ("overflow-cached", OVERFLOW),
    ("overflow-binned", OVERFLOW),
    ("overflow-top", OVERFLOW),
    ("tcache-link", TCACHE),
    ("tcache-zero", TCACHE),
    ("tcache-key", TCACHE),
    ("tcache-double", DOUBLE_FREE),
    ("bin-forward", BIN),
    ("bin-backward", BIN),
    ("bin-zero", BIN),
    ("bin-footer", "write after free into footer"),
];
const FASTBIN_ERRORS: [(&str, &str); 2] =
    [("fastbin-link", "write after free into fastbin link"), ("fastbin-double", DOUBLE_FREE)];

fn check(core: &Path) -> (Outcome, Vec<Value>) {
    let outcome = heapcore(&[&"check", &core, &"--json"]);
    let reports = outcome.json()["corruption"].as_array().unwrap().clone();
    (outcome, reports)
}

/// Returns the only report.
fn assert_reported(core: &Path, victim: &str, kind: &str) -> Value {
    let (outcome, reports) = check(core);
    let [report] = &reports[..] else { panic!("expected {kind} at {victim}: {outcome:?}") };
    assert_eq!((report["address"].as_str(), report["kind"].as_str()), (Some(victim), Some(kind)));
    assert_eq!(outcome.status, 1);
    report.clone()
}

fn assert_diagnosed(sample: &Sample, kind: &str) {
    let report = assert_reported(&sample.core, sample.said("victim").unwrap(), kind);
    assert_eq!(report["suspect"].as_str(), sample.said("culprit"));
    let (used, live) = (blocks(&sample.core, "used"), &sample.ledger.live);
    let found = used.iter().filter(|(address, size)| live.get(address) == Some(size)).count();
    // The longest overflow runs over three headers.
    assert!(live.len() > 3000 && live.len() - found <= 3, "{found} of {} blocks", live.len());
}

fn each_error<'a>(sysroot: &str, errors: impl Iterator<Item = &'a (&'a str, &'a str)>) {
    let platform = Platform::new(sysroot);
    let built = platform.compile("native/glibc_damage.c", Link::Static);
    for (index, (error, kind)) in errors.enumerate() {
        note!("{error}");
        let workload = Workload::new(built.command.get_program()).args([error]);
        let workload = workload.args((index % 2 == 1).then_some("thread"));
        assert_diagnosed(&platform.sample(workload, "damage"), kind);
    }
}

#[apply(trial)]
fn each_error_is_found_in_the_systems_glibc() {
    let version = Outcome::of(Command::new(tool("getconf")).arg("GNU_LIBC_VERSION")).stdout;
    let minor = version.split('.').nth(1).and_then(|minor| minor.trim().parse::<u32>().ok());
    require(minor.is_some_and(|minor| minor < 43), "a system glibc with fastbins");
    let (recorder, built) =
        (Recorder::build(), Workload::compile("native/glibc_damage.c", &["-fno-builtin"]));
    for (error, kind) in ERRORS.iter().chain(&FASTBIN_ERRORS) {
        for place in [None, Some("thread")] {
            note!("{error} {place:?}");
            let workload = Workload::new(built.command.get_program()).args([error]).args(place);
            let sample = crate::glibc::sample(recorder.attach(workload, None), "damage", false);
            assert_diagnosed(&sample, kind);
        }
    }
}

#[apply(trial)]
fn each_error_is_found_on_i386() {
    each_error("bookworm-i386", ERRORS.iter().chain(&FASTBIN_ERRORS));
}

#[apply(trial)]
fn each_error_is_found_in_a_glibc_without_fastbins() {
    each_error("sid-amd64", ERRORS.iter());
}

#[apply(trial)]
fn each_error_is_found_in_a_glibc_without_thread_caches() {
    let errors = ERRORS.iter().chain(&FASTBIN_ERRORS);
    each_error("redhat-2.17-amd64", errors.filter(|(error, _)| !error.contains("cache")));
}

#[apply(trial)]
fn an_abort_shows_glibcs_message_and_the_block_freed_twice() {
    require_kernel_cores();
    let cases = [
        ("tcache-double-refused", "free(): double free detected in tcache 2"),
        ("bin-double-refused", "double free or corruption"),
    ];
    for ((error, message), place) in
        cases.into_iter().flat_map(|case| [(case, None), (case, Some("thread"))])
    {
        let workload = Workload::compile("native/glibc_damage.c", &["-fno-builtin"]);
        let mut workload = workload.args([error]).args(place);
        let said = String::from_utf8(workload.command.output().unwrap().stdout).unwrap();
        let files = fs::read_dir(workload.command.get_current_dir().unwrap()).unwrap();
        let mut cores = files.map(Result::unwrap).filter(|file| file.file_name() != "program");
        let core = cores.next().expect("no core was dumped").path();
        assert_reported(&core, said.trim().strip_prefix("victim ").unwrap(), DOUBLE_FREE);
        let outcome = heapcore(&[&core, &"-c", &"count used"]);
        assert!(outcome.stderr.contains(message), "{outcome:?}");
    }
}

/// gdb steps the first thread through malloc, and dumps a core after each of its stores.
fn assert_churn_is_healthy(threads: &str, rounds: usize) {
    let gdb = tool("gdb");
    require_success(
        Command::new(&gdb).args(["-nx", "-batch", "-ex", "python 0"]),
        "gdb with Python",
    );
    require_ptrace();
    let workload = Workload::compile("native/glibc_churn.c", &["-fno-builtin"]).args([threads]);
    // gcore writes out the reserve of every heap, so there are few.
    let mut workload = workload.env("GLIBC_TUNABLES", "glibc.malloc.arena_max=2");
    let mut child = workload.command.spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let folder = workload.command.get_current_dir().unwrap();
    let mut debugger = Command::new(gdb);
    debugger
        .args(["-nx", "-batch", "--readnever", "-p", &child.id().to_string()])
        .current_dir(folder);
    debugger
        .args(["-ex", &format!("set $cores = {rounds}"), "-x"])
        .arg(fixture("native/step_stores.py"));
    let stepped = debugger.output();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(stepped.unwrap().status.success());
    for round in 0..rounds {
        let (outcome, reports) = check(&folder.join(format!("{round}.core")));
        assert!(reports.is_empty(), "{outcome:?}");
    }
}

#[apply(trial)]
fn a_lone_thread_inside_malloc_is_no_corruption() {
    assert_churn_is_healthy("0", 80);
}

#[apply(trial)]
fn threads_inside_malloc_are_no_corruption() {
    assert_churn_is_healthy("3", 6);
}
