//! Awkward heaps get right answers, whatever the number of threads or the memory allowed.

use std::process::Command;

use crate::support::*;

fn shape(name: &str, size: u64) -> Workload {
    Workload::compile("native/shapes.c", &[]).args([name, &size.to_string()])
}

#[apply(trial)]
fn a_list_of_ten_million_nodes_overflows_no_stack() {
    let cores = shape("list", 10_000_000).cores();
    let script =
        format!("count leaked\npath {}\nsummarize retainers /top 1", cores.said("address"));
    let outcome = heapcore(&[&cores.core("shape"), &"--json", &"-c", &script]);
    let answers: Vec<serde_json::Value> =
        outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(answers[0]["count"], 0);
    assert!(answers[1]["path"].as_str().unwrap().contains("steps..."), "{}", answers[1]);
    assert_eq!(answers[2]["rows"][0]["name"], "root");
    assert_eq!(answers[2]["rows"][0]["count"], 10_000_001);
}

#[apply(trial)]
fn all_referrers_of_a_popular_block_are_found() {
    let cores = shape("referrers", 300_000).cores();
    let core = cores.core("shape");
    assert_eq!(count(&core, &format!("incoming {}", cores.said("address"))).0, 300_000);
    assert_eq!(blocks(&core, "used /minincoming 300000")[0].0, hex(cores.said("address")));
}

#[apply(trial)]
fn answers_depend_on_neither_threads_nor_spilling_nor_the_processor() {
    const QUESTIONS: &str = "why\nlist leaked\nsummarize types";
    let qemu = tool("qemu-x86_64");
    let workload = Workload::compile("native/native_heap.c", &[]);
    let cores = workload.args(["200000", "0", "7"]).cores();
    let run = |options: &[&str], spill_folder: &str| {
        let mut command = Command::new(HEAPCORE);
        command.arg(cores.core("native")).args(["-c", QUESTIONS]).args(options);
        Outcome::of(command.env("TMPDIR", cores.file(spill_folder)))
    };
    let plain = run(&["--threads", "1"], "");
    assert_eq!(plain.status, 0);
    assert_eq!(run(&["--threads", "5"], "").stdout, plain.stdout);
    assert_eq!(run(&["--memory-limit", "1M"], "").stdout, plain.stdout);

    // This processor has neither wide vectors nor an instruction that counts bits.
    let mut emulated = Command::new(qemu);
    emulated.args(["-cpu", "qemu64", HEAPCORE]).arg(cores.core("native")).args(["-c", QUESTIONS]);
    assert_eq!(Outcome::of(&mut emulated).stdout, plain.stdout);

    let refused = run(&["--memory-limit", "1M"], "no such folder");
    assert_eq!(refused.status, 2);
    assert!(
        refused.stderr.contains("cannot spill") && refused.stderr.contains("TMPDIR"),
        "{refused:?}"
    );
}
