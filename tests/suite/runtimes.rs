//! Runtimes whose heaps are not decoded are named, and nothing false is said of them.

use std::process::Command;

use serde_json::Value;

use crate::capture::take;
use crate::support::*;

fn script(interpreter: &str, name: &str) -> Workload {
    Workload::new(tool(interpreter)).args([fixture("runtimes").join(name)])
}

/// The program has grown by at least 10 MB inside its runtime.
fn assert_named(workload: Workload, runtime: &str, tool: &str) -> Cores {
    let cores = workload.cores_by(take);
    let (before, after) = (cores.core("before"), cores.core("after"));
    assert_says(&step(&before, &after)["conclusion"], &[runtime, tool], &["stack"]);
    let why = json(&after, "why");
    assert_says(&why["conclusion"], &[&format!("belongs to {runtime}")], &["Nothing is leaked"]);
    assert_says(&why["findings"], &[tool, "cannot be seen"], &["munmap", "pool of threads"]);
    assert_eq!(why["findings"][0]["kind"], "runtime");
    assert!(why["findings"][0]["bytes"].as_u64().unwrap() > 10_000_000);
    let is_string = |row: &&Value| row["name"].as_str().unwrap().contains("std::string");
    let mut strings = why["types"].as_array().unwrap().iter().filter(is_string);
    assert!(
        strings.all(|row| row["bytes"].as_u64().unwrap() < 2_000_000),
        "buffers are no strings"
    );
    // Some of them lose a few bytes as they start.
    let (status, result) = check(&after, &["--max-leaked", "1K"]);
    assert_eq!((status, &result["reliable"]), (0, &true.into()), "{result}");
    assert_says(&result["warnings"], &[&format!("heap of {runtime}")], &[]);
    cores
}

#[apply(trial)]
fn perl() {
    assert_named(script("perl", "grow.pl"), "Perl", "Devel::MAT");
}

#[apply(trial)]
fn ruby() {
    assert_named(script("ruby", "grow.rb"), "Ruby", "ObjectSpace");
}

#[apply(trial)]
fn an_r_of_an_older_layout() {
    let workload = Workload::r_script(&toolbox("r-3.4/bin/Rscript"), "grow.R");
    let cores = assert_named(workload, "R", "lobstr");
    assert_says(&check(&cores.core("after"), &[]).1["warnings"], &["R 3.4.", "not known"], &[]);
}

#[apply(trial)]
fn v8() {
    assert_named(script("node", "grow.js"), "V8", "heap snapshot");
}

#[apply(trial)]
fn v8_in_a_program_of_another_name() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let renamed = folder.path().join("service");
    // In a process of its own, since a file that any process has open for writing cannot be run.
    assert!(Command::new("cp").arg(tool("node")).arg(&renamed).status().unwrap().success());
    require_success(Command::new(&renamed).arg("--version"), "a node that runs from anywhere");
    assert_named(Workload::new(renamed).args([fixture("runtimes/grow.js")]), "V8", "heap snapshot");
}

#[apply(trial)]
fn the_jvm() {
    let java = tool("javac").canonicalize().unwrap().with_file_name("java");
    let workload = Workload::new(java).args(["-Xmx200m", "-XX:-UsePerfData"]);
    assert_named(workload.args([fixture("runtimes/Grow.java")]), "the JVM", "heap dump");
}

#[apply(trial)]
fn a_go_of_an_unknown_release() {
    let (go, release) = (tool("go"), "-ldflags=-X runtime.buildVersion=go1.99.2");
    let cores = assert_named(Workload::compile_go(&go, "grow.go", &[release]), "Go", "pprof");
    assert_says(&check(&cores.core("after"), &[]).1["warnings"], &["Go 1.99.2", "not known"], &[]);
}
