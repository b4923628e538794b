//! Damaged and truncated cores give no panic, no signal and no hang.
//!
//! `HEAPCORE_DAMAGED=2000` sets the number of cases. One that fails is kept in `target/tmp`.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::capture;
use crate::damage_plan::{Aim, CHOICE_LEN, EVERY_STAGE, Victim};
use crate::support::*;

const QUICK_CASES: usize = 91;
/// 2 GB of address space and 10 s. The time is the processor's, so that a busy machine fails
/// nothing; `timeout` catches a deadlock.
const CAPS: &str = r#"ulimit -v 1953125 -t 10 -c 0; exec timeout 120 "$@""#;
/// `None` is truncation.
const DAMAGE: [Option<Aim>; 7] = [
    None,
    Some(Aim::Headers),
    Some(Aim::Notes),
    Some(Aim::PageStarts),
    Some(Aim::Pointers),
    Some(Aim::Pointees),
    Some(Aim::Pointees),
];

/// A small sound core of each allocator, and of Pythons and Gos of each layout.
fn sound_cores() -> Vec<(&'static str, Cores)> {
    let native = |compiler| Workload::compile_with(compiler, "native/native_heap.c", &[]);
    let native = |compiler, threads| native(compiler).args(["2000", threads, "1"]);
    let preloaded = |library| {
        let library = tool(&format!("/usr/lib/x86_64-linux-gnu/{library}"));
        native("cc", "0").env("LD_PRELOAD", library)
    };
    let service = |version, options: &[(&str, &str)]| {
        let workload = Workload::script(&python(version), "python_service.py").args(["100"]);
        options.iter().fold(workload, |workload, (name, value)| workload.env(name, value))
    };
    let take = |(name, workload): (&'static str, Workload)| {
        let sound = |core: &Path| core.with_file_name("sound.core");
        (name, workload.cores_by(|pid, core| capture::take(pid, &sound(core))))
    };
    let workloads = [
        ("glibc", native("cc", "2")),
        ("musl", native("musl-gcc", "0")),
        ("jemalloc", preloaded("libjemalloc.so.2")),
        ("tcmalloc", preloaded("libtcmalloc_minimal.so.4")),
        ("mimalloc", preloaded("libmimalloc.so.2")),
        ("python2.7", service("2.7", &[])),
        ("python3.8", service("3.8", &[("PYTHONTRACEMALLOC", "2")])),
        ("python3.11", service("debian", &[])),
        ("python3.13", service("3.13", &[])),
        ("python3.14t", service("3.14t", &[("MIMALLOC_ARENA_RESERVE", "0")])),
        ("r", Workload::r_script(&tool("Rscript"), "grow.R")),
        ("go", Workload::compile_go(&tool("go"), "service.go", &[]).args(["small"])),
        (
            "go1.26",
            Workload::compile_go(&toolbox("go-1.26/bin/go"), "service.go", &[]).args(["small"]),
        ),
    ];
    workloads.map(take).into()
}

fn run_capped(core: &Path) -> Vec<Output> {
    let run = |arguments: Vec<&str>| {
        let mut shell = Command::new("sh");
        shell.args(["-c", CAPS, "sh", HEAPCORE]).args(arguments).args(["--threads", "2"]);
        shell.env("RUST_BACKTRACE", "0").arg(core).output().unwrap()
    };
    [vec!["-c", EVERY_STAGE], vec!["check"]].map(run).into()
}

/// Damages `file` as the case's number says. Returns the parts to restore.
fn damage(victim: &Victim, file: &File, case: usize) -> Vec<std::ops::Range<usize>> {
    let seed: Vec<u8> = (case as u64).to_le_bytes().repeat(4);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    let Some(aim) = DAMAGE[case % DAMAGE.len()] else {
        // Cuts in the headers and notes are as likely as cuts in the memory.
        let reach = (victim.bytes.len() >> (random.next_u32() % 24).saturating_sub(11)) as u64;
        let len = random.next_u64() % reach;
        file.set_len(len).unwrap();
        return std::iter::once(len as usize..victim.bytes.len()).collect();
    };
    let doublings = if matches!(aim, Aim::Headers | Aim::Notes) { 6 } else { 12 };
    let patches = (0..1 << (random.next_u32() % doublings)).map(|_| {
        let mut choice = [0; CHOICE_LEN];
        random.fill_bytes(&mut choice);
        let patch = victim.patch(aim, &choice);
        file.write_all_at(&patch.bytes, patch.offset as u64).unwrap();
        patch.offset..patch.offset + patch.bytes.len()
    });
    patches.collect()
}

#[apply(trial)]
fn no_damage_gives_a_panic_a_signal_or_a_hang() {
    let cores = sound_cores();
    let cases = std::env::var("HEAPCORE_DAMAGED").map_or(QUICK_CASES, |n| n.parse().unwrap());
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("damage");
    fs::create_dir_all(folder.join("sound")).unwrap();
    let (kinds, mut failures, mut noticed) = (cores.len(), 0, 0);
    for (index, (name, cores)) in cores.into_iter().enumerate() {
        // It ends up sound again, and the fuzzer of the decoders starts from it.
        let path = folder.join(format!("sound/{name}.core"));
        let bytes = fs::read(cores.core("sound")).unwrap();
        fs::write(&path, &bytes).unwrap();
        let (victim, file) = (Victim::new(bytes), File::options().write(true).open(&path).unwrap());
        let sound = run_capped(&path);
        assert!(count(&path, "used").0 > 1000, "{name}: {sound:?}");
        for case in (index..cases).step_by(kinds) {
            let damaged = damage(&victim, &file, case);
            let outputs = run_capped(&path);
            noticed += usize::from(outputs != sound);
            // Running out of address space is a clean error, but no damage may lead to it.
            let has_failed = |output: &&Output| {
                !matches!(output.status.code(), Some(0..=2))
                    || String::from_utf8_lossy(&output.stderr).contains("ulimit -v")
            };
            if let Some(failed) = outputs.iter().find(has_failed) {
                let kept = folder.join(format!("{case}-{name}.core"));
                fs::copy(&path, &kept).unwrap();
                let stderr = String::from_utf8_lossy(&failed.stderr);
                let panic = stderr.lines().skip_while(|line| !line.contains("panicked")).take(2);
                let cause = panic.collect::<Vec<_>>().join(" ");
                note!("{}: {} {cause}", kept.display(), failed.status);
                failures += 1;
            }
            for part in damaged {
                file.write_all_at(&victim.bytes[part.clone()], part.start as u64).unwrap();
            }
        }
    }
    note!("{cases} cases, of which {noticed} changed an answer");
    assert_eq!(failures, 0);
    assert!(noticed * 3 >= cases, "the damage misses what heapcore reads");
}
