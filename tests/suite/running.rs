//! `--pid`, and memory as the kernel counts it. The truth is `smaps_rollup`, and what the fixture touched.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::capture::{assert_refused, signal, status, subject, take};
use crate::harmless::eventually;
use crate::support::*;

const MIB: u64 = 1 << 20;

fn on_pid(pid: u32, words: &[&str]) -> Command {
    let mut command = Command::new(HEAPCORE);
    command.args(words).args(["--pid", &pid.to_string()]);
    command
}

fn assert_adds_up(part: &Value) {
    let parts = part["parts"].as_array().unwrap();
    for key in ["rss", "pss", "private", "swap"].into_iter().filter(|_| !parts.is_empty()) {
        let sum: u64 = parts.iter().map(|it| it[key].as_u64().unwrap()).sum();
        assert_eq!(part[key], sum, "{key} of {}", part["name"]);
    }
    parts.iter().for_each(assert_adds_up);
}

/// Returns the result of `why --pid`. Other tests change how many share the libraries, so it may ask again.
fn assert_agrees_with_the_kernel(pid: u32) -> Value {
    let keys: [(&str, &[&str]); 3] =
        [("rss", &["Rss"]), ("pss", &["Pss"]), ("private", &["Private_Clean", "Private_Dirty"])];
    let ask = |_| {
        let truth = keys.map(|(_, theirs)| theirs.iter().map(|it| rollup(pid, it)).sum::<u64>());
        let why = Outcome::of(&mut on_pid(pid, &["why", "--json"])).json();
        let ours = keys.map(|(key, _)| why["resident"][key].as_u64().unwrap());
        note!("{ours:?} against {truth:?}");
        ours.into_iter()
            .zip(truth)
            .all(|(ours, truth)| ours.abs_diff(truth) <= truth / 100)
            .then_some(why)
    };
    let why = (0..5).find_map(ask).expect("never within 1%");
    let tree = &why["resident"]["tree"];
    keys.iter().for_each(|(key, _)| assert_eq!(tree[key], why["resident"][key]));
    assert_adds_up(tree);
    why
}

#[apply(trial)]
fn the_tree_begins_from_rss_and_has_every_kind_of_page() {
    Workload::compile("native/resident.c", &[]).cores_by(|pid, core| {
        let why = assert_agrees_with_the_kernel(pid);
        let at = |path: &[&str]| {
            let below =
                |part, name: &&str| having(Value::get(part, "parts").unwrap(), "name", *name);
            path.iter().fold(&why["resident"]["tree"], below)["rss"].clone()
        };
        assert_near(&at(&["heap", "live"]), 16 * MIB, 1);
        assert_near(&at(&["heap", "leaked"]), 8 * MIB, 2);
        assert_near(&at(&["mapped files"]), 12 * MIB, 1);
        assert_near(&at(&["other mappings", "shared memory"]), 10 * MIB, 1);
        assert_near(&at(&["marked MADV_DONTDUMP"]), 6 * MIB, 1);
        assert_says(having(&why["findings"], "kind", "files"), &["table.bin has 12.6 MB"], &[]);

        take(pid, core);
        let rows = [
            having(&why["retainers"], "name", "sparse").clone(),
            why["types"][0].clone(),
            json(core, "summarize retainers")["rows"][0].take(),
            json(core, "summarize writable")["rows"][0].take(),
            json(core, "tree sparse"),
        ];
        for row in rows {
            assert_near(&row["bytes"], 48 * MIB, 1);
            assert_near(&row["resident"], 16 * MIB, 1);
        }
        let screen = heapcore(&[&"why", &core]).stdout;
        assert_says(screen, &["resident (RSS)", "is code and mapped files", "table.bin"], &[]);
    });
}

#[apply(trial)]
fn python_agrees_with_the_kernel_too() {
    Workload::script(&python("3.12"), "python_service.py").args(["60000"]).cores_by(|pid, _| {
        let why = assert_agrees_with_the_kernel(pid);
        assert_eq!(why["retainers"][0]["name"], "__main__.registry.sessions");
    });
}

#[apply(trial)]
fn every_command_reads_a_pid_as_it_would_its_core_and_leaves_nothing() {
    Workload::compile("native/resident.c", &[]).cores_by(|pid, core| {
        let (temporary, page) = (tempfile::tempdir().unwrap(), core.with_extension("html"));
        let run = |words: &[&str]| Outcome::of(on_pid(pid, words).env("TMPDIR", temporary.path()));
        take(pid, core);
        for options in [&[][..], &["--threads", "1"], &["--memory-limit", "10M"]] {
            let counted = run(&[&["-c", "summarize leaks"], options].concat());
            assert_eq!(counted.stdout, text(core, "summarize leaks"), "{counted:?}");
        }
        let checked = run(&["check", "--json"]);
        assert_eq!((checked.status, &checked.json()["leaked"]), (1, &check(core, &[]).1["leaked"]));
        assert_eq!(run(&["report", "-o", page.to_str().unwrap()]).status, 0);
        assert!(fs::read_to_string(page).unwrap().contains("sparse"));
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
        assert_eq!(run(&["why", core.to_str().unwrap()]).status, 2);
    });
}

#[apply(trial)]
fn a_process_in_a_container_is_read_with_its_own_binaries() {
    require_success(
        Command::new(tool("unshare")).args(["--mount", "true"]),
        "permission to use unshare",
    );
    let built = Workload::compile("native/resident.c", &[]);
    let script = r#"mkdir inside; mount -t tmpfs none inside; cp "$0" inside/app; exec inside/app"#;
    let contained = Workload::new(tool("unshare")).env("PATH", "/usr/bin:/bin");
    contained.args(["--mount", "sh", "-ec", script]).args([built.command.get_program()]).cores_by(
        |pid, core| {
            let live = Outcome::of(&mut on_pid(pid, &["why", "--json"])).json();
            assert_eq!(live["retainers"][0]["name"], "sparse");
            take(pid, core);
            assert_says(&json(core, "why")["retainers"][0]["name"], &["app+0x"], &[]);
        },
    );
}

#[apply(trial)]
fn too_little_room_is_refused_before_the_process_is_paused() {
    subject("large").cores_by(|pid, core| {
        let (folder, pid_text) = (tempfile::tempdir().unwrap(), pid.to_string());
        let cramped = || {
            let mut command = after_mounting(r#"mount -t tmpfs -o size=8m none "$TMPDIR""#);
            command.env("TMPDIR", folder.path());
            command
        };
        let switches = status(pid, "voluntary_ctxt_switches");
        assert_refused(cramped().args(["why", "--pid", &pid_text]), "set TMPDIR");
        let output = folder.path().join("core");
        assert_refused(cramped().args(["capture", &pid_text, "-o"]).arg(output), "needs about 27");
        assert_eq!(status(pid, "voluntary_ctxt_switches"), switches);
        take(pid, core);
        assert_ne!(status(pid, "voluntary_ctxt_switches"), switches);
    });
}

/// Whether no thread is stopped or traced.
fn runs_freely(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let mut texts = threads.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    texts.all(|text| text.contains("TracerPid:\t0") && !text.to_lowercase().contains("state:\tt"))
}

/// `HEAPCORE_KILLS` sets their number.
#[apply(trial)]
fn a_kill_at_any_moment_leaves_no_process_stopped_and_no_file() {
    let kills: u64 = std::env::var("HEAPCORE_KILLS").map_or(24, |it| it.parse().unwrap());
    let server = Server::start(2, &[("DATA", "list")]);
    let (pid, folder) = (server.pid().to_string(), tempfile::tempdir().unwrap());
    let commands: [&[&str]; 4] = [
        &["why", "--pid", &pid, "--children"],
        &["capture", &pid, "--children", "-n", "1000", "-i", "0", "-o", "family"],
        &["watch", &pid, "-i", "0"],
        &["check", "--pid", &pid],
    ];
    let family = [server.workers(), vec![server.pid()]].concat();
    let (mut random, mut while_stopped) = (1u64, 0);
    for kill in 0..kills {
        let mut command = Command::new(HEAPCORE);
        command.args(commands[kill as usize % 4]).current_dir(&folder).env("TMPDIR", folder.path());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // A pause is short, so every other round waits for one.
        let is_aimed = kill / 4 % 2 == 0;
        while is_aimed && runs_freely(server.pid()) && child.try_wait().unwrap().is_none() {}
        std::thread::sleep(Duration::from_micros(
            (random >> 33) % if is_aimed { 10_000 } else { 400_000 },
        ));
        while_stopped += u64::from(!family.iter().all(|pid| runs_freely(*pid)));
        let _ = kill_process(Pid::from_child(&child), Signal::KILL);
        child.wait().unwrap();
        eventually("all go on", || family.iter().all(|pid| runs_freely(*pid)));
        assert!(server.get("/").is_some());
        // Only a capture that was done may have left anything, and that is whole.
        for name in files_in(folder.path()) {
            assert!(name.starts_with("family."), "{name}");
            let done = folder.path().join(name);
            for core in files_in(&done) {
                assert_eq!(heapcore(&[&"-t", &done.join(core)]).status, 0);
            }
            fs::remove_dir_all(done).unwrap();
        }
    }
    note!("{while_stopped} of {kills} kills came while a process was stopped");
    assert!(while_stopped > 0);
}

#[apply(trial)]
fn ctrl_z_never_suspends_heapcore_while_the_process_is_stopped() {
    subject("large").cores_by(|pid, _| {
        let mut child = on_pid(pid, &["why"]).stdout(Stdio::null()).spawn().unwrap();
        let started = Instant::now();
        while runs_freely(pid) && child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < Duration::from_secs(60));
        }
        let _ = kill_process(Pid::from_child(&child), Signal::TSTP);
        eventually("it goes on", || runs_freely(pid));
        while child.try_wait().unwrap().is_none() {
            signal(child.id(), Signal::CONT);
            std::thread::sleep(Duration::from_millis(10));
        }
        assert!(child.wait().unwrap().success());
    });
}
