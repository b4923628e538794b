//! Captures of programs at random moments: no false alarm, and planted leaks are still found.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::capture::take;
use crate::support::*;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The program says how many blocks it lost, and each heads a group whose name has `planted`.
fn assert_only_planted_leaks(mut workload: Workload, planted: &str) {
    require_ptrace();
    let captures = std::env::var("HEAPCORE_CAPTURES").map_or(6, |text| text.parse().unwrap());
    let (mut running, mut line) = (Running(workload.command.spawn().unwrap()), String::new());
    BufReader::new(running.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let lost: u64 = line.trim().strip_prefix("GO ").unwrap().parse().unwrap();
    let core = workload.command.get_current_dir().unwrap().join("moment.core");
    let signal = |signal| kill_process(Pid::from_child(&running.0), signal).unwrap();
    let mut seen = 0;
    for round in 0..captures {
        std::thread::sleep(Duration::from_micros(3000 + round * 7919 % 9000));
        take(running.0.id(), &core);
        // It would take the processors from the check.
        signal(Signal::STOP);
        let (_, result) = check(&core, &[]);
        let context = format!("{:?}: {result}", workload.command);
        let groups = result["groups"].as_array().unwrap();
        assert!(
            groups.iter().all(|it| it["name"].as_str().unwrap().contains(planted)),
            "{context}"
        );
        seen += u64::from((lost - 3..=lost).contains(&result["leaked"]["count"].as_u64().unwrap()));
        assert_eq!(result["reliable"], true, "{context}");
        assert_says(&result["warnings"], &[], &["interpreter"]);
        signal(Signal::CONT);
    }
    // Leftover pointers hide a few leaks, and at a rare moment more.
    assert!(seen + 1 + captures / 50 >= captures, "{seen} of {captures}: {:?}", workload.command);
}

#[apply(trial)]
fn native_threads_that_allocate_move_and_fork() {
    let built = Workload::compile("cpp/busy_threads.cpp", &["-O2"]);
    let kinds = "malloc realloc stl vec memmove reverse sortsp queue churn fork system";
    for (kind, threads) in kinds.split(' ').flat_map(|kind| [(kind, "1"), (kind, "3")]) {
        let workload = Workload::new(built.command.get_program()).args([kind, threads]);
        assert_only_planted_leaks(workload, " of 6008 bytes");
    }
}

#[apply(trial)]
fn python_that_starts_threads_and_builds_and_frees_containers() {
    for version in ["3.12", "3.13"] {
        for kind in ["threads", "parse", "reshape"] {
            let workload = Workload::script(&python(version), "busy.py").args([kind, "20"]);
            assert_only_planted_leaks(workload, "__main__.Lost");
        }
    }
}
