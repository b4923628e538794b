//! `heapcore capture`. Each workload checks, by ending well, that its process went on.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::platform::{Link, Platform};
use crate::support::*;

pub fn subject(mode: &str) -> Workload {
    Workload::compile("native/subject.c", &[]).args([mode])
}

pub fn capture(pid: u32, core: &Path) -> Command {
    let mut command = Command::new(HEAPCORE);
    command.args(["capture", &pid.to_string(), "-o"]).arg(core);
    command
}

pub fn take(pid: u32, core: &Path) {
    let outcome = Outcome::of(&mut capture(pid, core));
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

pub fn assert_refused(command: &mut Command, cause: &str) {
    let outcome = Outcome::of(command);
    assert_eq!((outcome.status, outcome.stderr.lines().count()), (2, 1), "{outcome:?}");
    assert!(outcome.stderr.contains(cause), "{outcome:?}");
}

pub fn status(pid: u32, key: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    value.unwrap().split_whitespace().next().unwrap().to_owned()
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

fn gdb(cores: &Cores, commands: &[String]) -> Outcome {
    let mut gdb = Command::new(tool("gdb"));
    gdb.args(["-nx", "-batch"]).arg(cores.file("program")).arg(cores.core("subject"));
    Outcome::of(gdb.args(commands.iter().flat_map(|command| ["-ex", command])))
}

fn assert_same_as_gcore(workload: Workload) {
    let gcore = tool("gcore");
    workload.cores_by(|pid, core| {
        take(pid, core);
        Outcome::of(Command::new(&gcore).arg("-o").arg(core).arg(pid.to_string()));
        let theirs = core.with_added_extension(pid.to_string());
        assert!(count(core, "used").0 > 6000);
        for set in ["used", "free", "threadcached", "leaked", "stacks", "writable"] {
            assert_eq!(count(core, set), count(&theirs, set), "{set}");
        }
        let mut ours = json(core, "summarize types")["rows"].take();
        let rows = ours.as_array_mut().unwrap().iter_mut();
        rows.for_each(|row| {
            assert!(row.as_object_mut().unwrap().shift_remove("resident").is_some())
        });
        assert_eq!(ours, json(&theirs, "summarize types")["rows"]);
    });
}

#[apply(trial)]
fn it_gives_the_same_answers_as_gcore() {
    assert_same_as_gcore(subject("idle"));
}

#[apply(trial)]
fn it_gives_the_same_answers_as_gcore_on_i386() {
    let narrow = Platform::new("bookworm-i386").compile("native/subject.c", Link::Dynamic);
    assert_same_as_gcore(narrow.args(["idle"]));
}

#[apply(trial)]
fn it_gives_the_same_answers_as_gcore_on_python() {
    assert_same_as_gcore(Workload::script(&python("debian"), "python_service.py").args(["500"]));
}

#[apply(trial)]
fn gdb_unwinds_every_thread_and_reads_every_kind_of_mapping() {
    let workload = subject("odd");
    let cores = workload.cores_by(|pid, core| {
        let (before, page_tables) = (status(pid, "RssAnon"), status(pid, "VmPTE"));
        take(pid, core);
        assert_eq!(status(pid, "RssAnon"), before);
        let growth =
            status(pid, "VmPTE").parse::<u64>().unwrap() - page_tables.parse::<u64>().unwrap();
        assert!(growth < 512, "untouched pages were read");
    });
    let file = fs::metadata(cores.core("subject")).unwrap();
    assert_eq!(file.mode() & 0o777, 0o600);
    assert!(file.len() > 576 << 20 && file.blocks() * 512 < 16 << 20, "{file:?}");

    let places = [("sparse", 300 << 20), ("shared", 1 << 20), ("protected", 0), ("secret", 0)];
    let examine = |(name, offset)| format!("x/s {:#x}", hex(cores.said(name)) + offset);
    let commands = [&["thread apply all bt".to_owned()][..], &places.map(examine)].concat();
    let seen = gdb(&cores, &commands);
    assert_eq!(seen.stdout.matches(" in idle ()").count(), 3, "{seen:?}");
    for expected in [" in main ()", "\"an island\"", "\"by a child\"", "\"protected\""] {
        assert!(seen.stdout.contains(expected), "{expected}: {seen:?}");
    }
    assert!(!seen.stdout.contains("SSS") && !seen.stderr.contains("warning: Unexpected"));
}

#[apply(trial)]
fn untouched_shared_memory_is_not_read() {
    require_root("to see which shared pages exist");
    subject("odd").cores_by(|pid, core| {
        let shared = || status(pid, "RssShmem").parse::<u64>().unwrap();
        let before = shared();
        take(pid, core);
        assert!(shared() < before + 4096);
    });
}

#[apply(trial)]
fn threads_that_come_and_go_lose_no_signal() {
    let workload = subject("restless");
    let cores = workload.cores_by(|pid, core| (0..40).for_each(|_| take(pid, core)));
    assert!(count(&cores.core("subject"), "used").0 > 6000);
}

#[apply(trial)]
fn a_process_whose_main_thread_has_ended_is_captured() {
    require_ptrace();
    let mut workload = subject("orphan");
    let mut child = workload.command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "SNAP subject"));
    while status(child.id(), "State") != "Z" {
        std::thread::yield_now();
    }
    let core = workload.command.get_current_dir().unwrap().join("core");
    take(child.id(), &core);
    child.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert!(child.wait().unwrap().success());
    assert!(count(&core, "used").0 > 6000);
}

#[apply(trial)]
fn a_stopped_process_stays_stopped() {
    let workload = subject("idle");
    workload.cores_by(|pid, core| {
        let settled = || std::iter::repeat_with(|| status(pid, "State")).find(|state| state != "R");
        signal(pid, Signal::STOP);
        while settled().unwrap() != "T" {}
        take(pid, core);
        assert_eq!(settled().unwrap(), "T");
        signal(pid, Signal::CONT);
    });
}

#[apply(trial)]
fn an_interrupted_capture_releases_the_process_and_leaves_nothing() {
    let workload = subject("large");
    workload.cores_by(|pid, core| {
        for interruption in [Signal::INT, Signal::TERM, Signal::KILL] {
            // On a busy machine the capture may be over before the signal is sent.
            let was_interrupted = |_| {
                let mut child = capture(pid, core).stderr(Stdio::null()).spawn().unwrap();
                while status(pid, "State") != "t" && child.try_wait().unwrap().is_none() {}
                let _ = kill_process(Pid::from_child(&child), interruption);
                !child.wait().unwrap().success() || fs::remove_file(core).is_err()
            };
            assert!((0..5).any(was_interrupted));
            assert_eq!(status(pid, "TracerPid"), "0");
            assert_eq!(files_in(core.parent().unwrap()), ["program"]);
        }
    });
}

#[apply(trial)]
fn a_failed_write_releases_the_process_and_keeps_the_old_file() {
    let workload = subject("idle");
    workload.cores_by(|pid, core| {
        fs::write(core, "old").unwrap();
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"ulimit -f 500; exec "$@""#, "sh", HEAPCORE]);
        assert_refused(limited.args(capture(pid, core).get_args()), "too large");
        assert_eq!(fs::read_to_string(core).unwrap(), "old");
        assert_refused(&mut capture(pid, core.parent().unwrap()), "not a regular file");
        assert_refused(&mut capture(pid, &core.with_file_name("absent/core")), "does not exist");
        assert_eq!(files_in(core.parent().unwrap()), ["program", "subject.core"]);
    });
}

#[apply(trial)]
fn a_series_is_numbered_for_diff() {
    let workload = subject("idle");
    let cores = workload.cores_by(|pid, core| {
        let series = ["--count", "10", "--interval", "10ms", "--json"];
        let outcome = Outcome::of(capture(pid, core).args(series));
        assert_eq!((outcome.status, outcome.stdout.lines().count()), (0, 10), "{outcome:?}");
    });
    let diff =
        heapcore(&[&"diff", &cores.core("subject.01"), &cores.core("subject.10"), &"--json"]);
    assert_eq!(diff.json()["steps"][0]["verdict"], "none");
}

#[apply(trial)]
fn refusals_are_explained() {
    let (workload, gdb) = (subject("idle"), tool("gdb"));
    workload.cores_by(|pid, core| {
        assert_refused(&mut capture(i32::MAX as u32, core), "there is no process");

        let mut debugger = Command::new(&gdb);
        debugger.args(["-nx", "-q", "-p", &pid.to_string()]).stdin(Stdio::piped());
        let mut debugger = debugger.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while status(pid, "TracerPid") == "0" && debugger.try_wait().unwrap().is_none() {}
        assert_refused(&mut capture(pid, core), "already traces it");
        debugger.wait().unwrap();
    });
}

#[apply(trial)]
fn another_users_process_is_refused() {
    require_root("to run heapcore as another user");
    subject("idle").cores_by(|pid, _| {
        // Another user may not be able to enter the build folder.
        let folder = tempfile::tempdir().unwrap();
        const NOBODY: u32 = 65534;
        std::os::unix::fs::chown(&folder, Some(NOBODY), None).unwrap();
        assert_eq!(Outcome::of(Command::new("cp").arg(HEAPCORE).arg(folder.path())).status, 0);
        let (pid, core) = (&*pid.to_string(), folder.path().join("core"));
        let core = core.to_str().unwrap();
        let commands: [&[&str]; 4] = [
            &["capture", pid, "-o", core],
            &["why", "--children", "--pid", pid],
            &["watch", pid],
            &["watch", pid, "--above", "1T", "-o", core],
        ];
        for words in commands {
            let mut stranger = Command::new(folder.path().join("heapcore"));
            assert_refused(stranger.args(words).uid(NOBODY), "it belongs to user 0");
        }
    });
}

#[cfg(target_arch = "x86_64")]
fn gdb_shows_both(flags: &[&str], registers: [&str; 2], numbers: &str) {
    let cores = Workload::compile("native/wide_registers.c", flags).cores_by(take);
    let seen = gdb(&cores, &registers.map(|register| format!("p ${register}")));
    assert_eq!(seen.stdout.matches(numbers).count(), 2, "{seen:?}");
    assert!(!seen.stderr.contains("xstate"), "{seen:?}");
}

#[cfg(target_arch = "x86_64")]
#[apply(trial)]
fn gdb_finds_the_wide_registers_in_their_places() {
    require(is_x86_feature_detected!("avx"), "a processor with AVX");
    gdb_shows_both(&[], ["ymm1.v4_int64", "ymm15.v4_int64"], "{1, 2, 3, 4}");
}

#[cfg(target_arch = "x86_64")]
#[apply(trial)]
#[ignore = "needs a processor with AVX-512, which CI cannot install"]
fn gdb_finds_the_avx512_registers_in_their_places() {
    require(is_x86_feature_detected!("avx512f"), "a processor with AVX-512");
    gdb_shows_both(&["-DZMM"], ["zmm1.v8_int64", "zmm31.v8_int64"], "{1, 2, 3, 4, 5, 6, 7, 8}");
}
