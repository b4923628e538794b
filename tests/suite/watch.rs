//! `heapcore watch`, on a real server under load.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::capture::{assert_refused, signal, status};
use crate::support::*;

const REQUESTS_A_SECOND: u32 = 100;
/// What `/leak` keeps: a hundred times a query of 20 characters, as a `str` in a list.
const LEAKED_BY_A_REQUEST: u64 = 2064;

struct Run {
    steps: Vec<Value>,
    outlook: Value,
    /// heapcore's own after each step: its anonymous memory in kB, and the files that it has open.
    costs: Vec<(u64, usize)>,
}

/// Watches while each request has another query. None may fail.
fn under_load(server: &Server, path: &str, mut watch: Command) -> Run {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            let started = Instant::now();
            (0..).take_while(|_| !is_done.load(Ordering::Relaxed)).all(|number| {
                thread::sleep(
                    (Duration::from_secs(1) * number / REQUESTS_A_SECOND)
                        .saturating_sub(started.elapsed()),
                );
                server.get(&format!("{path}?{number:020}")).is_some()
            })
        });
        let mut child = watch.arg("--json").stdout(Stdio::piped()).spawn().unwrap();
        let (mut steps, mut costs) = (Vec::<Value>::new(), Vec::new());
        for line in BufReader::new(child.stdout.take().unwrap()).lines() {
            steps.extend(serde_json::from_str(&line.unwrap()).ok());
            let memory =
                fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let memory = memory.split_whitespace().skip_while(|it| *it != "RssAnon:").nth(1);
            let files = fs::read_dir(format!("/proc/{}/fd", child.id())).map_or(0, Iterator::count);
            costs.extend(memory.and_then(|it| it.parse().ok()).map(|it| (it, files)));
        }
        is_done.store(true, Ordering::Relaxed);
        assert!(child.wait().unwrap().success() && load.join().unwrap());
        let outlook = steps.pop().unwrap();
        note!("{}\nheapcore's memory and files: {costs:?}", outlook["conclusion"]);
        Run { steps, outlook, costs }
    })
}

/// `HEAPCORE_STEPS` sets it.
fn steps() -> usize {
    std::env::var("HEAPCORE_STEPS").map_or(15, |it| it.parse().unwrap())
}

fn watching(mut command: Command, pid: u32) -> Command {
    command.args(["watch", &pid.to_string(), "-i", "1s", "-n", &steps().to_string()]);
    command
}

#[apply(trial)]
fn a_leak_is_steady_with_its_rate_its_variable_and_the_time_left() {
    const ROOM: u64 = 500_000_000;
    let server = Server::start(1, &[]);
    let cgroup = format!(
        "mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory
         echo {limit} | tee memory.max > memory/memory.limit_in_bytes
         echo {ROOM} | tee memory.current > memory/memory.usage_in_bytes",
        limit = 2 * ROOM
    );
    let Run { steps: seen, outlook, costs } =
        under_load(&server, "/leak", watching(after_mounting(&cgroup), server.workers()[0]));
    assert_eq!(seen.len(), steps());
    assert_eq!([&outlook["trend"], &outlook["variable"]], ["steady", "app.history"]);
    let rate = LEAKED_BY_A_REQUEST * u64::from(REQUESTS_A_SECOND);
    let rounded = |key: &str| Value::from(outlook[key].as_f64().unwrap() as u64);
    assert_near(&rounded("bytes_per_second"), rate, 15);
    assert_near(&rounded("seconds_left"), ROOM / rate, 25);
    assert_says(&outlook["conclusion"], &["app.history", "limit of 1.0 GB"], &[]);

    // The least of several steps, since the next may have begun when they were measured.
    let least = |part: &[(u64, usize)]| {
        (part.iter().map(|it| it.0).min().unwrap(), part.iter().map(|it| it.1).min().unwrap())
    };
    let (early, late) = (least(&costs[4..7]), least(&costs[steps() - 4..steps() - 1]));
    // A digest takes about 10 MB, and the free memory between those varies by two of them.
    assert!(late.0 < early.0 + 35_000 && late.1 <= early.1 + 3, "{early:?} to {late:?}");
}

#[apply(trial)]
fn a_cache_that_fills_is_a_warm_up() {
    // It is full a third of the way through.
    let entries = (steps() * REQUESTS_A_SECOND as usize / 3).to_string();
    let server = Server::start(1, &[("CACHE", &entries)]);
    let mut watch = watching(Command::new(HEAPCORE), server.pid());
    watch.arg("--children");
    let Run { outlook, .. } = under_load(&server, "/cache", watch);
    assert_eq!(outlook["trend"], "warm-up");
    assert_says(&outlook["variable"], &["app.page"], &[]);
    assert!(outlook["seconds_left"].is_null());
}

#[apply(trial)]
fn it_ends_with_the_trend_at_ctrl_c_and_when_the_process_ends() {
    for is_interrupted in [true, false] {
        let server = Server::start(1, &[]);
        let mut watch = Command::new(HEAPCORE);
        watch.args(["watch", &server.pid().to_string(), "-i", "0.1", "--quiet"]);
        let mut child = watch.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_says(lines.nth(5).unwrap(), &["none"], &[]);
        signal(
            if is_interrupted { child.id() } else { server.pid() },
            if is_interrupted { Signal::INT } else { Signal::KILL },
        );
        assert_says(lines.last().unwrap(), &["Trend: flat."], &[]);
        assert!(child.wait().unwrap().success());
    }
}

#[apply(trial)]
fn a_core_is_taken_once_rss_passes_a_threshold() {
    let (workload, mut watcher) =
        (Workload::compile("native/resident.c", &[]).args(["grow"]), None);
    let cores = workload.cores_by(|pid, core| {
        let ambush = |size: &str, output: &str| {
            let mut command = Command::new(HEAPCORE);
            command.args(["watch", &pid.to_string(), "--above", size, "-o"]);
            command.arg(core.with_file_name(output)).stdout(Stdio::null());
            command
        };
        match watcher.take() {
            None => {
                assert_refused(&mut ambush("1T", "absent/core"), "does not exist");
                let (switches, child) =
                    (status(pid, "voluntary_ctxt_switches"), ambush("100M", "large.core").spawn());
                thread::sleep(Duration::from_millis(500));
                assert_eq!(status(pid, "voluntary_ctxt_switches"), switches, "it was paused");
                watcher = child.ok();
            }
            Some(mut child) => assert!(child.wait().unwrap().success()),
        }
    });
    let why = json(&cores.core("large"), "why");
    assert!(why["resident"]["rss"].as_u64() > Some(99_000_000), "{}", why["resident"]);
    assert_says(&why["retainers"], &["grown"], &[]);
}
