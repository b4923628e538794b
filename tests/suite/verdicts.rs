//! Verdicts go by the memory that a process really has, and claim no more than the core shows.

use serde_json::Value;

use crate::capture::take;
use crate::support::*;

pub fn growth(kinds: &[&str]) -> Workload {
    Workload::compile("native/growth.c", &["-fno-builtin"]).args(kinds)
}

#[track_caller]
fn assert_verdict(cores: &Cores, verdict: &str, present: &[&str], absent: &[&str]) -> Value {
    let step = step(&cores.core("before"), &cores.core("after"));
    assert_eq!(step["verdict"], verdict, "{}", step["conclusion"]);
    assert_says(&step["conclusion"], present, absent);
    assert!(step["conclusion"].as_str().unwrap().split(". ").count() <= 4);
    step
}

#[apply(trial)]
fn address_space_is_mentioned_and_decides_nothing() {
    for cores in [growth(&["kept", "threads"]).cores(), growth(&["kept", "reserve"]).cores_by(take)]
    {
        let step = assert_verdict(
            &cores,
            "used",
            &["is 20.0 MB of live", "in kept.", "only reserved"],
            &[],
        );
        assert!((20_000_000..21_000_000).contains(&step["touched"]["bytes"].as_i64().unwrap()));
    }
    assert_verdict(
        &growth(&["reserve"]).cores_by(take),
        "none",
        &["Another 100.0 MB of address space"],
        &[],
    );
}

#[apply(trial)]
fn growth_inside_reserved_space_counts() {
    let step =
        assert_verdict(&growth(&["arena"]).cores(), "mappings", &["is 30.0 MB outside"], &[]);
    assert_eq!(step["writable"]["bytes"], 0);
}

#[apply(trial)]
fn zeros_count_unless_the_core_shows_that_they_were_never_written() {
    let doubt = "may not be resident";
    assert_verdict(
        &growth(&["zeros"]).cores(),
        "used",
        &["is 30.0 MB of live", "in zeros.", doubt],
        &[],
    );
    let captured = growth(&["zeros", "unwritten"]).cores_by(take);
    assert_verdict(&captured, "used", &["in zeros"], &[doubt, "in unwritten"]);
    let why = json(&captured.core("after"), "why");
    assert_says(&why["findings"][0]["title"], &["zeros holds"], &[]);
}

#[apply(trial)]
fn the_holes_of_a_kernels_core_are_pages_that_were_never_written() {
    let cores = growth(&["zeros", "unwritten"]).env("ONLY_AFTER", "1").kernel_core();
    let real = |core| json(core, "why")["memory"]["real"].as_u64().unwrap() / 1_000_000;
    let (core, copy) = (cores.core("after"), cores.core("copy"));
    // Huge pages may round it up.
    assert!((30..40).contains(&real(&core)));
    // A copy that makes holes of all zeros no longer tells.
    let mut cp = std::process::Command::new(tool("cp"));
    assert!(cp.arg("--sparse=always").args([&core, &copy]).status().unwrap().success());
    assert_eq!(real(&copy), 150);
}

#[apply(trial)]
fn a_conclusion_names_every_large_cause_in_order() {
    let step =
        assert_verdict(&growth(&["other", "leak", "kept"]).cores(), "used", &[], &["no leak"]);
    let conclusion = step["conclusion"].as_str().unwrap();
    let places =
        ["20.0 MB of live memory in kept", "15.0 MB more in 1,", "12.0 MB of live memory in other"]
            .map(|cause| conclusion.find(cause).unwrap_or_else(|| panic!("{conclusion}")));
    assert!(places.is_sorted(), "{conclusion}");
}

#[apply(trial)]
fn a_conclusion_holds_no_values() {
    let cores = crate::diff::python_growth("debian", "listeners", &[]);
    let step = step(&cores.core("0"), &cores.core("1"));
    assert_says(&step["conclusion"], &["__main__.bus.listeners"], &["tick"]);
}

#[apply(trial)]
fn nothing_else_holds_it_only_if_no_root_reaches_it() {
    let cores = Workload::compile("native/borrowed_cursor.c", &[]).cores();
    let findings = &json(&cores.core("held"), "why")["findings"];
    assert_says(&findings[0], &["last_logged leads to", "(thread 1, main)"], &["nothing else"]);
    assert_says(&findings[1], &["archive holds", "nothing else holds"], &[]);

    let cores = Workload::compile("native/borrowed_cursor.c", &["-g"]).cores();
    let owner = &json(&cores.core("held"), "why")["retainers"][0];
    assert!(owner["name"] == "main::queue" && owner["length"] == 5000, "{owner}");
}

#[apply(trial)]
fn formatted_numbers_have_plain_ones_beside_them() {
    let cores = crate::why::hoard();
    for (summary, text, number) in
        [("retainers", "entries", "length"), ("leaks", "heads", "head_count")]
    {
        let row = &json(&cores.core("full"), &format!("summarize {summary}"))["rows"][0];
        assert_eq!(row[text].as_str().unwrap().replace(',', ""), row[number].to_string());
    }
}
