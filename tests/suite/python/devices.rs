//! PyTorch's real CUDA allocator on stand-ins for NVIDIA's libraries, against its own books.
//! `scripts/torch-matrix.sh` runs all releases.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use super::{ask, number, rewrite, row};
use crate::capture;
use crate::damage_plan::program_headers;
use crate::report::browse_report_of;
use crate::support::{Cores, Outcome, Workload, fixture, heapcore, hex, python, toolbox};

const NEWEST: &str = "2.16.0";
const EXPANDABLE: (&str, &str) = ("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True");
const HISTORY: (&str, &str) = ("HISTORY", "1");

fn with_torch(release: &str, script: &str) -> Workload {
    let folder = toolbox(&format!("torch-{release}"));
    let workload = Workload::new(python("3.11")).args(["-B", "-Wignore"]).args([fixture(script)]);
    let workload =
        workload.env("PYTHONPATH", env::join_paths([&folder, &fixture("python")]).unwrap());
    let workload = workload.env("LD_LIBRARY_PATH", folder.join("standins"));
    workload.env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

fn finding<'a>(why: &'a Value, kind: &str) -> &'a Value {
    let mut findings = why["findings"].as_array().unwrap().iter();
    findings
        .find(|it| it["kind"] == kind && it["device"] == "cuda:0")
        .unwrap_or_else(|| panic!("no {kind}: {}", why["findings"]))
}

/// The program goes on after its capture, and empties its cache.
fn check_books(release: &str, setting: (&str, &str)) -> Cores {
    let cores = with_torch(release, "python/cuda/books.py")
        .env(setting.0, setting.1)
        .cores_by(capture::take);
    let (core, export) = (cores.core("books"), cores.file("snapshot.pickle"));
    let books: Value =
        serde_json::from_slice(&fs::read(cores.file("books.json")).unwrap()).unwrap();

    let exported = heapcore(&[&"export", &core, &"--format", &"torch", &"-o", &export]);
    assert_eq!((exported.status, exported.stderr.as_str()), (0, ""));
    let mut reader =
        with_torch(release, "readers/compare_snapshot.py").args([export, cores.file("books.json")]);
    let compared = Outcome::of(&mut reader.command);
    assert_eq!(compared.status, 0, "{}", compared.stderr);
    note!("{release} {setting:?}: {}", compared.stdout);

    let raw = format!("describe {:x}", number(&books["raw"]));
    let commands = [
        "summarize devices",
        "count used /device cuda:1",
        "list used /allocator pinned",
        "summarize retainers /device cuda:0",
        "tree __main__.model",
        "why",
        &raw,
    ];
    let answers = ask(&core, commands);
    let [devices, second, pinned, retainers, model, why, raw] = &answers[..] else {
        unreachable!()
    };
    for index in 0..2 {
        let (found, own) = (&devices["rows"][index], &books["stats"][index]);
        assert_eq!(found["name"], format!("cuda:{index}"));
        for (key, theirs) in [
            ("allocated", "allocated_bytes.all.current"),
            ("reserved", "reserved_bytes.all.current"),
            ("peak", "allocated_bytes.all.peak"),
            ("failures", "num_ooms"),
        ] {
            assert_eq!(found[key], own[theirs], "{key}");
        }
        assert_eq!(
            number(&found["reserved"]) - number(&found["releasable"]),
            books["emptied"][index]
        );
        assert_eq!(found["leaked"], 0);
    }
    assert_eq!(second["bytes"], 100 << 20);
    let mut own: Vec<u64> = books["pinned"].as_array().unwrap().iter().map(number).collect();
    own.sort_unstable();
    let found =
        pinned["allocations"].as_array().unwrap().iter().map(|it| hex(text(&it["address"])));
    assert_eq!(found.collect::<Vec<_>>(), own);
    assert_eq!(devices["pinned"]["cached"], 4 << 20);

    assert_eq!(retainers["rows"][0]["name"], "__main__.losses");
    assert_eq!(row(retainers, "__main__.small")["bytes"], 500 * 4096);
    assert_eq!(row(retainers, "(no owner found)")["bytes"], raw["places"][0]["on_device"]["size"]);
    // Its optimizer and twenty graphs have shorter ways to the parameters and their gradients.
    let (held, parameters) = (number(&model["devices"][0]["bytes"]), number(&books["parameters"]));
    assert!(
        (2 * parameters..2 * parameters + (2 << 20)).contains(&held),
        "{held} for {parameters}"
    );
    assert!(
        text(&finding(why, "graph")["title"])
            .contains("20 autograd graphs at __main__.losses[*].grad_fn")
    );
    assert!(text(&finding(why, "out of memory")["evidence"]).contains("asked for 68.7 GB"));
    cores
}

fn check_sites(core: &Path) {
    let source = fs::read_to_string(fixture("python/cuda/books.py")).unwrap();
    let line = source.lines().position(|line| line.ends_with("# small site")).unwrap() + 1;
    let sites = &ask(core, ["summarize sites /top 0"])[0];
    let site = row(sites, &format!("books.py:{line} "));
    assert_eq!((number(&site["count"]), text(&site["device"])), (500, "cuda:0"));
}

fn check_loops(release: &str) {
    let cores = with_torch(release, "python/cuda/loops.py").cores_by(capture::take);
    let expected: [(&str, &str, &[&str]); 8] = [
        ("healthy", "none", &[]),
        ("keep_the_loss", "used", &["in __main__.losses.", "20 more autograd graphs", ".item()"]),
        ("keep_an_exception", "used", &["in __main__.errors.", "20 more saved exceptions"]),
        ("hold_a_cycle", "garbage", &["__main__.Step.callback", "gc.collect()"]),
        ("only_cache", "free", &["no leak", "empty_cache()"]),
        ("keep_the_spent_loss", "used", &["in __main__.history."]),
        ("lose_a_decref", "leaked", &["led by torch.Tensor", "Py_DECREF"]),
        ("point_into_leaks", "none", &[]),
    ];
    let names = ["start"].into_iter().chain(expected.iter().map(|it| it.0));
    let mut diff = Command::new(crate::support::HEAPCORE);
    diff.args(["diff", "--json", "--max-growth", "1G", "--max-leaked-growth", "10M"]);
    let outcome = Outcome::of(diff.args(names.map(|name| cores.core(name))));
    assert_eq!(outcome.status, 1, "{}", outcome.stderr);
    let diff: Value = serde_json::from_str(&outcome.stdout).unwrap();
    for (index, (name, verdict, words)) in expected.into_iter().enumerate() {
        let (step, said) = (&diff["steps"][index], cores.said(name));
        let (device, conclusion) = (&step["devices"][0], text(&step["conclusion"]));
        assert_eq!(
            format!("{} {}", device["allocated"]["bytes"], device["reserved"]["bytes"]),
            said
        );
        assert_eq!(device["verdict"], verdict, "{name}: {conclusion}");
        if verdict == "none" {
            assert!(!conclusion.contains("cuda"), "{conclusion}");
        } else if name != "keep_the_spent_loss" {
            assert!(
                step["verdict"] == verdict && conclusion.starts_with("On cuda:0, "),
                "{conclusion}"
            );
        }
        assert!(words.iter().all(|word| conclusion.contains(word)), "{name}: {conclusion}");
    }
    assert!(diff["steps"][7]["devices"][0]["leaked"]["count"].as_i64() < Some(0));
    // Between steps no graph is alive, and only weak pointers keep the blocks of some nodes.
    assert_eq!(
        ask(&cores.core("healthy"), ["count leaked /minsize 100 /maxsize 400"])[0]["count"],
        0
    );
    // The host keeps both budgets.
    for budget in diff["budgets"].as_array().unwrap() {
        assert_eq!(budget["passed"], budget.get("device").is_none(), "{budget}");
    }
    let check = heapcore(&[&"check", &cores.core("lose_a_decref"), &"--max-leaked", &"10M"]);
    assert!(check.status == 1 && check.stdout.contains(" on cuda:0"), "{check:?}");
}

/// Where the core has an address.
fn offset_of(headers: &[goblin::elf::ProgramHeader], address: u64) -> Option<u64> {
    let holds = |it: &&goblin::elf::ProgramHeader| {
        (it.p_vaddr..it.p_vaddr + it.p_filesz).contains(&address)
    };
    headers.iter().find(holds).map(|it| it.p_offset + address - it.p_vaddr)
}

/// Overwrites words of the first device's allocator, and of what that points at. Each answer must be
/// the true one, or none and a warning.
fn check_damage(core: &Path) {
    let sound = ask(core, ["describe allocators", "count allocations /device cuda:0"]);
    let line = sound[0]["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .find(|it| it.contains("for cuda:0"))
        .unwrap();
    let allocator = hex(line.split(" at ").nth(1).unwrap().split(',').next().unwrap());
    let (bytes, file) = (fs::read(core).unwrap(), File::options().write(true).open(core).unwrap());
    let headers = program_headers(&bytes);
    let word = |offset: u64| u64::from_le_bytes(bytes[offset as usize..][..8].try_into().unwrap());
    let (mut random, mut refused) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]), 0);
    for _ in 0..24 {
        let mut patches = Vec::new();
        for _ in 0..8 {
            let mut offset = offset_of(&headers, allocator + random.next_u64() % 220 * 8).unwrap();
            while let Some(next) =
                offset_of(&headers, word(offset)).filter(|_| !random.next_u32().is_multiple_of(4))
            {
                offset = next + random.next_u64() % 16 * 8;
            }
            let values = [0, u64::MAX, allocator, word(offset) ^ 1 << (random.next_u32() % 64)];
            file.write_all_at(&values[random.next_u32() as usize % 4].to_le_bytes(), offset)
                .unwrap();
            patches.push(offset);
        }
        let outcome = heapcore(&[&core, &"--json", &"-c", &"count allocations /device cuda:0"]);
        if outcome.status == 0 {
            assert_eq!(outcome.json()["bytes"], sound[1]["bytes"]);
        } else {
            assert!(
                outcome.status == 2 && outcome.stderr.contains("no device `cuda:0`"),
                "{outcome:?}"
            );
            refused += 1;
        }
        patches.into_iter().for_each(|at| file.write_all_at(&word(at).to_le_bytes(), at).unwrap());
    }
    assert!((1..24).contains(&refused), "{refused}");

    // As if its statistics had another layout.
    file.write_all_at(&[0xff; 512], offset_of(&headers, allocator).unwrap()).unwrap();
    let why = heapcore(&[&"why", &core, &"--json"]);
    assert!(why.stderr.contains("whose allocator or layout is not known"), "{}", why.stderr);
    assert!(why.json()["devices"].as_array().unwrap().iter().all(|it| it["name"] != "cuda:0"));
}

#[apply(trial)]
fn every_block_agrees_with_pytorch_and_damage_gives_no_false_figure() {
    let cores = check_books(NEWEST, HISTORY);
    check_sites(&cores.core("books"));
    check_damage(&cores.core("books"));
}

#[apply(trial)]
fn expandable_segments_agree_too_and_need_no_binaries() {
    let cores = check_books(NEWEST, EXPANDABLE);
    rewrite(&cores.core("books"), &[(b"/torch/lib/", b"/torch/lob/")]);
    let buffers = &ask(&cores.core("books"), ["summarize buffers /device cuda:0"])[0];
    assert_eq!(row(buffers, "__main__.losses[10].grad_fn.<Node>")["bytes"], 512 * 4096 * 4);
    browse_report_of("gpus", &cores, &["books"], &cores.output);
}

#[apply(trial)]
fn each_fault_of_a_training_loop_gets_its_verdict_device_and_variable() {
    check_loops(NEWEST);
}

#[apply(trial)]
#[ignore = "scripts/torch-matrix.sh"]
fn the_report_charts_the_growth_on_a_device() {
    let cores = with_torch(NEWEST, "python/cuda/hoarder.py").cores_by(capture::take);
    browse_report_of("growing gpu", &cores, &["before", "after"], &cores.output);
}

fn check_release(release: &str) {
    check_sites(&check_books(release, HISTORY).core("books"));
    check_books(release, EXPANDABLE);
    check_loops(release);
}

#[apply(trial)]
#[ignore = "scripts/torch-matrix.sh"]
fn torch_2_0() {
    check_books("2.0.1", HISTORY);
    check_loops("2.0.1");
}

#[apply(trial)]
#[ignore = "scripts/torch-matrix.sh"]
fn torch_2_4() {
    check_release("2.4.1");
}

#[apply(trial)]
#[ignore = "scripts/torch-matrix.sh"]
fn torch_2_8() {
    check_release("2.8.0");
}

#[apply(trial)]
#[ignore = "scripts/torch-matrix.sh"]
fn torch_2_12() {
    check_release("2.12.1");
}
