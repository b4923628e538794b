//! Leads for blocks without names, leaks by cause, and totals at the names that a user knows.

use std::path::Path;

use serde_json::Value;

use crate::diff::row;
use crate::support::*;

fn causes(flags: &[&str]) -> (Cores, tempfile::TempDir) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let library = folder.path().join("libjobs.so");
    build("cc", "native/causes.c", &["-DLIBRARY", "-shared", "-fPIC", "-s"], &library);
    let flags = [&[library.to_str().unwrap()], flags].concat();
    (Workload::compile("native/causes.c", &flags).cores(), folder)
}

pub fn python_lead(version: &str, name: &str, arguments: &[&str]) -> Cores {
    Workload::script(&python(version), &format!("leads/{name}.py")).args(arguments).cores()
}

pub fn growth(cores: &Cores) -> Value {
    step(&cores.core("before"), &cores.core("after"))
}

pub fn why(core: &Path) -> Value {
    heapcore(&[&"why", &core, &"--json"]).json()
}

fn bytes(row: &Value) -> u64 {
    row["bytes"].as_u64().unwrap()
}

#[apply(trial)]
fn leaks_are_sorted_by_cause_and_a_stripped_library_is_named() {
    let (cores, _library) = causes(&["-s"]);
    let rows = json(&cores.core("after"), "summarize leaks")["rows"].take();
    let [once, jobs, queries, blanks] = &rows.as_array().unwrap()[..] else { panic!("{rows}") };
    assert_eq!((&once["head_count"], once.get("lead")), (&1.into(), None));
    assert_eq!(
        (&jobs["lead"], &jobs["sample"]),
        (&"libjobs.so and job_done".into(), &"\"resize-job\"".into())
    );
    assert_says(queries, &["text of", "SELECT secret FROM orders"], &["libjobs"]);
    assert_eq!(blanks["name"], "unrecognized of 72 bytes");
    // A register may still point at the last of each.
    for cause in [jobs, queries, blanks] {
        assert!((1998..=2000).contains(&cause["head_count"].as_u64().unwrap()), "{cause}");
    }
}

#[apply(trial)]
fn a_diff_is_led_by_what_grew_and_a_pool_by_its_own_name() {
    let (cores, _library) = causes(&["-s"]);
    let step = growth(&cores);
    assert_says(
        &step["conclusion"],
        &["PreparedPlan", "libjobs.so and job_done"],
        &["SELECT", "resize-job"],
    );
    assert_eq!(step["leaks"].as_array().unwrap().len(), 3, "{}", step["leaks"]);
    assert_eq!(step["retainers"][0]["lead"], "\"PreparedPlan\"");
}

#[apply(trial)]
fn samples_stay_out_of_checks_and_files_unless_asked_for() {
    let (cores, _library) = causes(&[]);
    let (before, after, page) =
        (cores.core("before"), cores.core("after"), cores.file("page.html"));
    let shown: [&[&dyn AsRef<std::ffi::OsStr>]; 3] =
        [&[&"why", &after], &[&"diff", &before, &after], &[&after, &"-c", &"summarize leaks"]];
    for arguments in shown {
        assert_says(heapcore(arguments).stdout, &["resize-job", "job_done"], &[]);
        for format in ["--quiet", "--json"] {
            let hidden = heapcore(&[arguments, &[&"--no-values", &format]].concat());
            assert_says(hidden.stdout, &["job_done"], &["resize-job", "secret"]);
        }
    }
    assert_says(check(&after, &[]).1, &["job_done"], &["resize-job", "secret"]);
    assert_says(check(&after, &["--include-values"]).1, &["resize-job", "secret"], &[]);
    heapcore(&[&"report", &before, &after, &"-o", &page]);
    assert_says(
        std::fs::read_to_string(&page).unwrap(),
        &["job_done"],
        &["resize-job", "SELECT secret"],
    );
    heapcore(&[&"report", &before, &after, &"-o", &page, &"--include-values"]);
    assert_says(std::fs::read_to_string(&page).unwrap(), &["resize-job"], &[]);
}

#[apply(trial)]
fn a_structure_is_one_row_and_fields_after_an_array_have_their_own() {
    let cores = Workload::compile("cpp/totals.cpp", &["-g"]).cores();
    let rows = why(&cores.core("full"))["retainers"].take();
    for (name, said) in [
        ("queue.first", "queue"),
        ("server->slots[*]", "slots"),
        ("server->logo", "logo"),
        ("server->cache", "cache"),
        ("table[*]", "table"),
    ] {
        assert_eq!(bytes(row(&rows, name)).to_string(), cores.said(said), "{name}");
    }
    assert_says(row(&rows, "dictionary"), &["->values"], &[]);
}

#[apply(trial)]
fn a_static_table_of_a_stripped_program_is_one_row() {
    let cores = Workload::compile("cpp/totals.cpp", &["-s"]).cores();
    let (rows, truth) = (why(&cores.core("full"))["retainers"].take(), cores.said("table"));
    let rest = bytes(row(&rows, "(static data of program)"));
    assert_eq!(rest.to_string(), truth);
}

#[apply(trial)]
fn a_cycle_that_the_collector_cannot_see_is_spelled_out() {
    let cores = python_lead("debian", "hidden_cycle", &[]);
    let cycle =
        "__main__.Grid.children -> ndarray[*] -> Grid.parent -> Grid, hidden by numpy.ndarray";
    let other =
        "__main__.Grid.parent -> Grid.children -> ndarray[*] -> Grid, hidden by numpy.ndarray";
    let step = growth(&cores);
    assert!([cycle, other].contains(&step["leaks"][0]["cycle"].as_str().unwrap()), "{step}");
    assert_says(&step["conclusion"], &["cycles that the collector cannot see"], &[]);
    assert_says(&why(&cores.core("after"))["findings"][0], &["weak"], &["Py_DECREF"]);
}

#[apply(trial)]
fn a_cycle_with_a_reference_too_many_is_a_missing_decref() {
    for version in ["3.8", "3.13"] {
        let cores = python_lead(version, "extra_reference", &[]);
        let finding = why(&cores.core("after"))["findings"][0].take();
        assert_says(finding, &["counts are too high", "Py_DECREF", "customer "], &["cycle"]);
    }
}

#[apply(trial)]
fn what_only_leaks_own_is_no_live_memory_though_weak_references_lead_to_it() {
    let cores = python_lead("3.12", "extra_reference", &["weak", "tuple"]);
    let step = growth(&cores);
    assert_eq!(
        (&step["verdict"], &step["retainers"][0]["name"]),
        (&"leaked".into(), &"(held by leaks)".into())
    );
    assert!(bytes(&step["retainers"][0]) > 3000 * 4000, "{step}");
    assert_says(&why(&cores.core("after"))["findings"][0], &["led by tuple", "keep another"], &[]);
}

#[apply(trial)]
fn a_missing_decref_is_told_of_objects_that_only_weak_references_lead_to() {
    let cores = python_lead("3.12", "extra_reference", &["weak"]);
    assert_says(
        &growth(&cores)["conclusion"],
        &["only weak or stale references lead to, led by __main__.Order"],
        &[],
    );
    assert_says(&why(&cores.core("after"))["findings"][0], &["has no owner", "Py_DECREF"], &[]);
}

#[apply(trial)]
fn a_leak_that_points_at_nothing_gets_a_guess_and_is_said_to_be_one() {
    let (cores, _library) = causes(&["-DOWNERS"]);
    let rows = json(&cores.core("after"), "summarize leaks /top 1")["rows"].take();
    assert_eq!((&rows[0]["guess"], rows[0].get("lead")), (&"libjobs.so".into(), None), "{rows}");
    assert_says(
        &why(&cores.core("after"))["findings"][0],
        &["libjobs.so, but that is a guess"],
        &[],
    );
}

#[apply(trial)]
fn mappings_have_owners_or_else_a_lead() {
    let cores = python_lead("debian", "mapped", &[]);
    let step = growth(&cores);
    assert_says(
        &step["conclusion"],
        &["that __main__.shared[*] holds", "that __main__.private[*] holds"],
        &[],
    );
    let rows = json(&cores.core("after"), "summarize mappings")["rows"].take();
    assert_eq!(bytes(row(&rows, "__main__.shared[*]  (shared memory)")), 20 << 20);
    assert_eq!(bytes(row(&rows, "__main__.private[*]  (unknown)")), 10 << 20);
    assert_says(
        &why(&cores.core("after"))["findings"][0],
        &["__main__.shared[*] holds"],
        &["munmap"],
    );

    let step = crate::support::step(&cores.core("after"), &cores.core("lost"));
    assert_says(&step["conclusion"], &["in pieces of 32768 bytes"], &["holds."]);
    assert_eq!(step["owners"][0]["sample"], "\"frame of the codec\"");
}

#[apply(trial)]
fn an_array_over_a_file_owns_its_mapping() {
    let workload = Workload::script(&python("debian"), "leads/mapped.py");
    let cores = workload.coredump_filter("0x3b").cores();
    let rows = json(&cores.core("after"), "summarize mappings")["rows"].take();
    let mut all = rows.as_array().unwrap().iter();
    let array = all.find(|row| row["name"].as_str().unwrap().starts_with("__main__.arrays[*]"));
    assert_eq!(array.map(bytes), Some(3 << 20), "{rows}");
}

#[apply(trial)]
fn tables_of_the_runtime_and_a_history_are_called_what_they_are() {
    let cores = python_lead("3.12", "tables", &[]);
    let rows = why(&cores.core("full"))["retainers"].take();
    assert_says(row(&rows, "(interned strings)"), &["sensor/"], &[]);
    assert!((4_000_000..4_100_000).contains(&bytes(row(&rows, "__main__.Out"))));
    assert!((3_000_000..3_100_000).contains(&bytes(row(&rows, "(atexit callbacks)"))));
}

#[apply(trial)]
fn private_fields_of_futures_and_trees_have_names() {
    for version in ["3.7", "3.9", "3.10", "3.12", "3.14"] {
        let cores = python_lead(version, "tables", &[]);
        let (paths, addresses): (Vec<_>, Vec<_>) =
            cores.output.lines().filter_map(|line| line.split_once(' ')).unzip();
        let commands: Vec<_> = addresses.iter().map(|address| format!("path {address}")).collect();
        let expected: Vec<_> = paths.iter().map(|path| format!("__main__.{path}")).collect();
        assert_eq!(expected.len(), 4);
        assert_eq!(
            text(&cores.core("full"), &commands.join("\n")).lines().collect::<Vec<_>>(),
            expected,
            "{version}"
        );
    }
}
