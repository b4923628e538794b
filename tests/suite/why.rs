//! `why`, and the summaries of retainers, types and fragmentation.

use serde_json::Value;

use crate::diff::row;
use crate::support::*;

pub fn hoard() -> Cores {
    Workload::script(&python("3.12"), "hoard.py").cores()
}

fn bytes(row: &Value) -> u64 {
    row["bytes"].as_u64().unwrap()
}

fn assert_adds_up(part: &Value) {
    let parts = part["parts"].as_array().unwrap();
    assert!(parts.is_empty() || parts.iter().map(bytes).sum::<u64>() == bytes(part), "{part}");
    parts.iter().for_each(assert_adds_up);
}

#[apply(trial)]
fn why_accounts_for_all_memory_and_names_its_holders() {
    let cores = hoard();
    let core = cores.core("full");
    let why = heapcore(&[&"why", &core, &"--json"]).json();
    assert_eq!(why["memory"], json(&core, "why")["memory"]);
    assert_adds_up(&why["memory"]);
    assert_eq!(bytes(&why["memory"]), count(&core, "writable").1);
    assert_eq!(why["ranges"], json(&core, "summarize writable")["rows"]);
    let heap = &row(&why["memory"]["parts"], "heap")["parts"];
    for set in ["leaked", "garbage"] {
        assert_eq!(bytes(row(heap, set)), count(&core, set).1);
        assert_eq!(bytes(row(&why["retainers"], &format!("({set})"))), count(&core, set).1);
    }
    assert!(why["memory"]["untouched"].as_u64().unwrap() >= 64 << 20);

    let retainers = why["retainers"].as_array().unwrap();
    let names: Vec<&str> = retainers.iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert_eq!(names[0], "__main__.images");
    assert_eq!(names[1], r"__main__.vault['hunter2\x1b[2J']");
    assert_eq!(names[2], "__main__.chain");
    assert!(!names.contains(&"__main__"));
    let (retained, used) = (retainers.iter().map(bytes).sum::<u64>(), count(&core, "used").1);
    assert!((used / 100 * 98..=used).contains(&retained), "{retained} of {used}");

    let findings = why["findings"].as_array().unwrap();
    let kinds: Vec<&str> = findings.iter().map(|found| found["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["retainer", "retainer", "garbage", "leak", "untouched"]);
    let evidence = [
        "(dict, 2,000 entries)",
        "1,200 entries",
        "(garbage)",
        "bytearray of 64 bytes",
        "for use: unknown",
    ];
    for (finding, words) in findings.iter().zip(evidence) {
        assert_says(text(&core, finding["command"].as_str().unwrap()), &[words], &[]);
    }
}

#[apply(trial)]
fn why_fits_a_screen_and_no_escape_reaches_the_terminal() {
    let cores = hoard();
    let (empty, full) = (cores.core("empty"), cores.core("full"));
    let why = heapcore(&[&"why", &full]).stdout;
    assert!(why.lines().count() <= 50, "{why}");
    let diff = heapcore(&[&"diff", &empty, &full]).stdout;
    let (class, key) = (r"__main__.\u{1b}[31mred\u{1b}]0;title\u{7}", r"vault['hunter2\x1b[2J']");
    for (output, escaped) in [
        (why, &[class, key][..]),
        (diff, &[class]),
        (text(&full, "summarize types"), &[class]),
        (text(&full, "summarize retainers"), &[key]),
    ] {
        assert_says(output, escaped, &["\x1b", "\x07"]);
    }
}

#[apply(trial)]
fn types_add_up_take_in_their_storage_and_retain_nothing_twice() {
    let cores = hoard();
    let core = cores.core("full");
    let types = &json(&core, "summarize types")["rows"];
    assert_eq!(types.as_array().unwrap().iter().map(bytes).sum::<u64>(), count(&core, "used").1);
    let (arrays, links) = (row(types, "bytearray"), row(types, "__main__.Link"));
    assert_eq!(arrays["count"], count(&core, "used bytearray").0);
    assert!(bytes(arrays) >= 4400 * 4000, "{arrays}");
    assert_eq!(links["count"], 700);
    assert!((700 * 4000..700 * 4400).contains(&links["retained"].as_u64().unwrap()), "{links}");
}

fn assert_trim_is_predicted(arguments: [&str; 3], advice: &str) {
    let program = Workload::compile("native/fragmented_heap.c", &[]);
    let cores = program.args(arguments).cores();
    let trimmable = |summary: &Value| -> u64 {
        summary["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["trimmable"].as_u64().unwrap())
            .sum()
    };
    let summary = json(&cores.core("fragmented"), "summarize fragmentation");
    let returned: u64 = cores.said("returned").parse().unwrap();
    assert!(returned > 8 << 20);
    assert!(trimmable(&summary).abs_diff(returned) < returned / 50, "{returned}: {summary}");
    assert_says(
        &json(&cores.core("fragmented"), "why")["findings"],
        &["summarize fragmentation"],
        &[],
    );
    assert!(summary["remarks"].to_string().contains(advice), "{summary}");
    assert!(trimmable(&json(&cores.core("trimmed"), "summarize fragmentation")) < returned / 50);
}

#[apply(trial)]
fn the_return_of_malloc_trim_is_predicted_among_scattered_blocks() {
    assert_trim_is_predicted(["0", "50", "1000"], "Nearly empty stretches");
}

#[apply(trial)]
fn the_return_of_malloc_trim_is_predicted_over_many_arenas() {
    assert_trim_is_predicted(["5", "20", "3000"], "MALLOC_ARENA_MAX");
}

#[apply(trial)]
fn the_return_of_malloc_trim_is_predicted_below_one_pin() {
    assert_trim_is_predicted(["0", "100000", "100000"], "shrinks only from its end");
}

#[apply(trial)]
fn the_survivors_that_pin_pymallocs_arenas_are_named() {
    let interpreter = python("3.12");
    let cores = Workload::script(&interpreter, "survivors.py").cores();
    let why = heapcore(&[&"why", &cores.core("pinned"), &"--json"]).json();
    let finding = &why["findings"][0];
    assert_eq!(finding["kind"], "pinned");
    assert!(finding["evidence"].as_str().unwrap().contains("type __main__.Record"), "{finding}");
    let path = text(&cores.core("pinned"), finding["command"].as_str().unwrap());
    assert!(path.starts_with("__main__.survivors["), "{path}");
}

#[apply(trial)]
fn memory_kept_out_of_the_core_is_not_called_zeros() {
    let workload = Workload::compile("native/withheld.c", &[]);
    let mut warnings = Vec::new();
    let cores = workload.cores_by(|pid, core| {
        let taken = heapcore(&[&"capture", &pid.to_string(), &"-o", &core]);
        warnings.push(taken.stderr.contains("67.1 MB in use is not in the core"));
    });
    assert_eq!(warnings, [false, true]);
    let diff = heapcore(&[&"diff", &cores.core("start"), &cores.core("withheld")]).stdout;
    assert!(diff.contains("67.1 MB more is not in the core"), "{diff}");
    let why = text(&cores.core("withheld"), "why");
    assert!(why.contains("MADV_DONTDUMP") && !why.contains("only zeros"), "{why}");
}

#[apply(trial)]
fn a_view_that_pins_its_base_is_a_finding() {
    let cores = Workload::script(&python("debian"), "numpy_buffers.py").cores();
    let why = text(&cores.core("buffers"), "why");
    assert!(why.contains("Views pin 16.0 MB"), "{why}");
}

/// The harness follows the command of each finding. These are the kinds that no other test has.
#[apply(trial)]
fn the_rarer_findings_suggest_commands_that_answer() {
    let dying = Workload::script(&python("3.12"), "dying.py").cores();
    let threads = Workload::compile("cpp/stacks.c", &[]).args(["120"]).cores();
    for (core, kind) in [
        (fixture("released/overrun.core.zst"), "corruption"),
        (fixture("cores/first.core.zst"), "mmap threshold"),
        (dying.core("list"), "uncertain"),
        (threads.core("stacks"), "stacks"),
    ] {
        assert_says(&json(&core, "why")["findings"], &[&format!("\"kind\":\"{kind}\"")], &[]);
    }
}
