//! One program on every CPython, at the default filter and with its binaries gone.

use std::fs;
use std::path::Path;

use super::{ask, lose_binaries, number, rewrite, row, script};
use crate::support::{assert_says, fixture, heapcore, hex, text};

/// The two words after `key`, on each line that starts with it.
fn pairs<'a>(output: &'a str, key: &'a str) -> Vec<(&'a str, &'a str)> {
    let pair = |line: &'a str| line.strip_prefix(key)?.trim_start().split_once(' ');
    output.lines().filter_map(pair).collect()
}

pub fn check_holders(core: &Path, output: &str) {
    lose_binaries(core);
    let (paths, census) = (pairs(output, "path"), pairs(output, "census"));
    assert!(paths.len() > 30 && census.len() == 10);
    let fixed = [
        "count garbage __main__.Cyclic",
        "describe threads",
        "summarize types",
        "count leaked",
        "count overcounted",
    ];
    let commands = fixed.map(String::from).into_iter();
    let commands = commands.chain(paths.iter().map(|(address, _)| format!("path {address}")));
    let answers =
        ask(core, commands.chain(census.iter().map(|(name, _)| format!("count used {name}"))));
    let [garbage, threads, types, leaked, overcounted, rest @ ..] = &answers[..] else { panic!() };

    let wrong_paths = paths.iter().zip(rest).filter(|((_, path), answer)| answer["path"] != *path);
    let wrong_counts = census
        .iter()
        .zip(&rest[paths.len()..])
        .filter(|((_, count), answer)| number(&answer["count"]).to_string() != *count);
    let wrong: Vec<String> = wrong_paths
        .chain(wrong_counts)
        .map(|(told, answer)| format!("{told:?}: {} {}", answer["path"], answer["count"]))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(garbage["count"], 50);
    assert!(number(&leaked["count"]) <= 20, "{leaked}");
    assert!(number(&overcounted["count"]) <= 20, "{overcounted}");
    assert!(number(&row(types, "collections.deque")["bytes"]) > 1000);

    let source = fs::read_to_string(fixture("python/holders.py")).unwrap();
    let line = source.lines().position(|line| line.contains("the worker's line")).unwrap() + 1;
    let stacks = threads["threads"].as_array().unwrap().iter();
    let mut frames = stacks.flat_map(|thread| thread["python"].as_array().unwrap());
    let work = frames.find(|frame| frame["function"] == "__main__.work").expect("no frame of work");
    assert!(work["location"].as_str().unwrap().ends_with(&format!("holders.py:{line}")), "{work}");
    assert_eq!(work["locals"]["label"], "'job seven'");
}

fn check(version: &str, allocator: Option<&str>) {
    let workload = script(version, &[], "holders.py");
    let cores = workload.env("PYTHONMALLOC", allocator.unwrap_or_default()).cores();
    check_holders(&cores.core("holders"), &cores.output);
}

#[apply(trial)]
fn each_holders_path_leads_back_to_its_object() {
    let cores = script("3.12", &[], "holders.py").cores();
    let (core, paths) = (cores.core("holders"), pairs(&cores.output, "path"));
    // One that is no element's own names them all.
    let (ambiguous, paths): (Vec<_>, Vec<_>) = paths
        .into_iter()
        .partition(|(_, path)| path.contains(".<key>") || path.contains(".<member>"));
    assert!(paths.len() > 30 && !ambiguous.is_empty());
    let both = paths.iter().flat_map(|(address, path)| [address, path]);
    let answers = ask(&core, both.map(|target| format!("enumerate allocation {target}")));
    for ((_, path), pair) in paths.iter().zip(answers.chunks(2)) {
        assert_eq!(pair[0]["addresses"], pair[1]["addresses"], "{path}");
    }
    for (path, problem) in [
        ("__main__.large.<key>", "it leads to several blocks"),
        ("__main__.large.nothing['a b']", "no block is at `.nothing` in `__main__.large`"),
        ("nowhere.large", "it starts at no variable"),
    ] {
        let outcome = heapcore(&[&core, &"-c", &format!("describe {path}")]);
        assert_eq!(outcome.status, 2);
        assert_says(&outcome.stderr, &[problem], &[]);
    }
}

macro_rules! on_each {
    ($($name:ident: $version:literal, $allocator:expr;)*) => {$(
        #[apply(trial)]
        fn $name() {
            check($version, $allocator);
        }
    )*};
}

on_each! {
    holders_on_2_7: "2.7", None;
    holders_on_3_6: "3.6", None;
    holders_on_3_7: "3.7", None;
    holders_on_3_8: "3.8", None;
    holders_on_3_9: "3.9", None;
    holders_on_3_10: "3.10", None;
    holders_on_3_11: "3.11", None;
    holders_on_3_12: "3.12", None;
    holders_on_3_13: "3.13", None;
    holders_on_3_14: "3.14", None;
    holders_on_3_15: "3.15", None;
    holders_on_3_13t: "3.13t", None;
    holders_on_3_14t: "3.14t", None;
    holders_on_debians_python: "debian", None;
    holders_on_a_debug_build: "debug", None;
    holders_straight_from_malloc: "3.12", Some("malloc");
    holders_under_debug_hooks: "3.14", Some("debug");
    holders_under_the_old_debug_hooks: "3.7", Some("malloc_debug");
}

#[apply(trial)]
fn a_subinterpreter_has_its_own_modules_and_classes() {
    for version in ["3.9", "3.13"] {
        let cores = script(version, &[], "subinterpreter.py").cores();
        let commands =
            ["count used __main__.Guest".into(), format!("path {}", cores.said("guest"))];
        let answers = ask(&cores.core("two"), commands);
        assert_eq!(answers[0]["count"], 123);
        assert_eq!(answers[1]["path"], "<interpreter 1>.__main__.guests[5]");
    }
}

#[apply(trial)]
fn an_unknown_version_gets_a_warning_and_block_counts() {
    let cores = script("3.10", &[], "idle.py").cores();
    let core = cores.core("idle");
    let known = ask(&core, ["count used", "count leaked"]);
    assert!(number(&known[1]["count"]) <= 20, "{}", known[1]);
    rewrite(&core, &[(b"3.10.", b"3.99.")]);
    let outcome = heapcore(&[&core, &"--json", &"-c", &"summarize types"]);
    assert!(outcome.stderr.contains("CPython 3.99."), "{outcome:?}");
    assert_eq!(ask(&core, ["count used"])[0]["count"], known[0]["count"]);
}

#[apply(trial)]
fn strings_are_previewed_compared_and_audited() {
    let cores = script("3.11", &[], "repeats.py").cores();
    let core = cores.core("repeats");
    let duplicates = &ask(&core, ["summarize duplicates"])[0];
    assert_eq!(row(duplicates, "'repeatedrepeated")["count"], 300);
    assert_eq!(row(duplicates, r"b'\xff\xff")["count"], 50);
    assert!((299 * 800..299 * 900).contains(&number(&duplicates["rows"][0]["bytes"])));

    let described = text(&core, &format!("describe {}", cores.said("hostile")));
    assert!(described.contains(r"100004: '\x1b[2Jéé") && described.len() < 1000, "{described}");
    let explained = text(&core, &format!("explain {}", cores.said("shared")));
    assert!(
        explained.contains("Reference count 4, references found 4.")
            && explained.contains("as __main__.holders[2]['key']"),
        "{explained}"
    );
}

#[apply(trial)]
fn a_damaged_object_is_unreadable_and_stops_nothing() {
    let cores = script("3.11", &[], "repeats.py").cores();
    let (core, list) = (cores.core("repeats"), cores.said("shared"));
    let header = &ask(&core, [format!("dump {list} 20")])[0]["words"];
    let words = header.as_array().unwrap().iter().map(|word| hex(word.as_str().unwrap()));
    let intact: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
    let mut damaged = intact.clone();
    damaged[16..24].fill(0x7f);
    let describe = || text(&core, &format!("describe {list}"));
    assert_says(describe(), &["[1.5]"], &["unreadable"]);
    rewrite(&core, &[(&intact, &damaged)]);
    assert_says(describe(), &["unreadable"], &["[1.5]"]);
    assert_eq!(ask(&core, [format!("path {list}")])[0]["path"], "__main__.shared");
}
