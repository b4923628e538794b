//! The library inside another program: several cores at once, and nothing of its host's touched.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use heapcore::{Cancellation, Core, Error, Options};

fn example(name: &str) -> String {
    format!("{}/tests/fixtures/cores/{name}.core.zst", env!("CARGO_MANIFEST_DIR"))
}

#[apply(trial)]
fn one_core_is_cancelled_while_another_goes_on() {
    let truth = |name| Core::open(example(name)).unwrap().query("why").unwrap();
    let cancellation = Cancellation::default();
    let cancelled = Options::new().cancellation(&cancellation).open(example("start")).unwrap();
    let (both_run, has_stopped) = (Barrier::new(2), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            both_run.wait();
            // It is at work whenever the cancellation comes, and only that ends it.
            let error = std::iter::repeat_with(|| cancelled.query("why")).find_map(Result::err);
            has_stopped.store(true, Ordering::SeqCst);
            assert!(matches!(error, Some(Error::Cancelled)), "{error:?}");
        });
        let other = Core::open(example("first")).unwrap();
        both_run.wait();
        let leaked = other.query("count leaked");
        cancellation.cancel();
        assert!(leaked.is_ok(), "{leaked:?}");
        while !has_stopped.load(Ordering::SeqCst) {
            other.query("count used").unwrap();
        }
        // Its later stages begin only now.
        assert_eq!(other.query("why").unwrap(), truth("first"));
    });
    cancellation.reset();
    assert_eq!(cancelled.query("why").unwrap(), truth("start"));
}

#[apply(trial)]
fn a_cancellation_stops_the_unpacking() {
    let cancellation = Cancellation::default();
    cancellation.cancel();
    let opened = Options::new().cancellation(&cancellation).open(example("first"));
    assert!(matches!(opened.err(), Some(Error::Cancelled)));
}

#[apply(trial)]
fn threads_share_a_core_and_each_gets_its_own_warnings() {
    let core = Options::new().memory_limit(0).open(example("first")).unwrap();
    let ask =
        |name: &str| core.query(&format!("count leaked {name}")).unwrap()["warnings"].to_string();
    thread::scope(|scope| {
        for (own, other) in [("NoSuchType", "NorThisOne"), ("NorThisOne", "NoSuchType")] {
            scope.spawn(move || {
                for warnings in (0..20).map(|_| ask(own)) {
                    assert!(warnings.contains(own) && !warnings.contains(other), "{warnings}");
                }
            });
        }
    });
}

#[apply(trial)]
fn it_installs_no_signal_handler() {
    let is_caught = |signal: i32| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() >> (signal - 1) & 1 == 1
    };
    // It unpacks the core, and spills its tables.
    Options::new().memory_limit(0).open(example("first")).unwrap().query("why").unwrap();
    assert!(is_caught(libc::SIGSEGV), "Rust's own handler shows that the mask is read rightly");
    assert!(![libc::SIGXFSZ, libc::SIGINT, libc::SIGTERM].into_iter().any(is_caught));
}
