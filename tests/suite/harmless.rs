//! A capture leaves its process as it was: no larger, and with every thread running.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use goblin::elf::Elf;

use crate::capture::{capture, status, take};
use crate::support::*;

/// What a capture is denied.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Lack {
    Nothing,
    MapFiles,
    Pagemap,
}

impl Lack {
    fn capture(self, pid: u32, core: &Path) -> Command {
        let wrapped = |program: &str, arguments: &[&str]| {
            let wrapper = || {
                let mut command = Command::new(tool(program));
                command.args(arguments);
                command
            };
            require_success(wrapper().arg("true"), &format!("permission to use {program}"));
            let mut command = wrapper();
            command.arg(HEAPCORE).args(capture(pid, core).get_args());
            command
        };
        let hide = format!(r#"mount --bind /dev/null /proc/{pid}/pagemap && exec "$@""#);
        match self {
            Lack::Nothing => capture(pid, core),
            Lack::MapFiles if !may_open_map_files() => capture(pid, core),
            Lack::MapFiles => wrapped(
                "setpriv",
                &["--bounding-set", "-sys_admin,-checkpoint_restore", "--inh-caps", "-all"],
            ),
            Lack::Pagemap => wrapped("unshare", &["--mount", "sh", "-c", &hide, "sh"]),
        }
    }
}

fn may_open_map_files() -> bool {
    let mut entries = fs::read_dir("/proc/self/map_files").into_iter().flatten().flatten();
    entries.any(|entry| fs::File::open(entry.path()).is_ok())
}

/// What the fixture wrote to its file `facts`: a pid, and any addresses.
fn facts(core: &Path) -> (u32, Vec<u64>) {
    let text = fs::read_to_string(core.with_file_name("facts")).unwrap();
    let mut words = text.split(' ');
    (words.next().unwrap().parse().unwrap(), words.map(hex).collect())
}

/// In kB: private dirty memory, shared memory, and all that is resident.
fn footprint(pid: u32) -> [u64; 3] {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let dirty = rollup.split_whitespace().skip_while(|word| *word != "Private_Dirty:").nth(1);
    [dirty.unwrap(), &status(pid, "RssShmem"), &status(pid, "VmRSS")].map(|kb| kb.parse().unwrap())
}

fn has_text(core: &Path, address: u64, text: &str) -> bool {
    let bytes = fs::read(core).unwrap();
    let segments = Elf::parse(&bytes).unwrap().program_headers;
    let holder = segments.iter().find(|it| address.wrapping_sub(it.p_vaddr) < it.p_filesz);
    holder.is_some_and(|it| {
        bytes[(it.p_offset + address - it.p_vaddr) as usize..].starts_with(text.as_bytes())
    })
}

/// `is_whole` says whether the core can have the pages that the process itself never touched.
fn assert_harmless(kind: &str, lack: Lack, is_whole: bool) -> Cores {
    // The default filter leaves out shared files that have a name.
    let workload = Workload::compile("native/borrowed_pages.c", &[]).coredump_filter("0x3b");
    workload.args([kind]).cores_by(|parent, core| {
        let (pid, places) = facts(core);
        let before = [parent, pid].map(footprint);
        let outcome = Outcome::of(&mut lack.capture(pid, core));
        let after = [parent, pid].map(footprint);
        let case = format!("{kind} without {lack:?}: {before:?} to {after:?}, {outcome:?}");
        assert_eq!(outcome.status, 0, "{case}");
        let mut changes = before.as_flattened().iter().zip(after.as_flattened());
        assert!(changes.all(|(before, after)| before.abs_diff(*after) < 1000), "{case}");
        assert!(has_text(core, places[0], "mine"), "{case}");
        assert_eq!(has_text(core, places[1], "theirs"), is_whole, "{case}");
        let later = heapcore(&[&core, &"-c", &"count used"]);
        for said in [outcome.stderr, later.stderr] {
            assert_eq!(said.contains("was left out"), !is_whole, "{case}: {said}");
        }
    })
}

#[apply(trial)]
fn pages_that_a_fork_shares_stay_shared() {
    assert_harmless("forked", Lack::Nothing, true);
    assert_harmless("huge", Lack::Nothing, true);
}

#[apply(trial)]
fn what_others_wrote_is_read_through_map_files() {
    require(may_open_map_files(), "CAP_SYS_ADMIN");
    for kind in ["anonymous", "sysv", "named", "memfd", "private-memfd", "private-file"] {
        assert_harmless(kind, Lack::Nothing, true);
    }
}

#[apply(trial)]
fn what_others_wrote_is_read_by_its_name_or_descriptor() {
    for kind in ["named", "memfd", "private-memfd", "private-file"] {
        assert_harmless(kind, Lack::MapFiles, true);
    }
}

#[apply(trial)]
fn shared_memory_that_cannot_be_opened_is_left_out_and_named() {
    assert_harmless("anonymous", Lack::MapFiles, false);
    assert_harmless("sysv", Lack::MapFiles, false);
}

#[apply(trial)]
fn it_does_no_harm_without_pagemap() {
    for kind in ["forked", "named", "guarded"] {
        assert_harmless(kind, Lack::Pagemap, true);
    }
}

#[apply(trial)]
fn a_guard_region_costs_no_other_page() {
    let cores = assert_harmless("guarded", Lack::Nothing, true);
    require(!cores.output.contains("lacks guards"), "MADV_GUARD_INSTALL, of Linux 6.13");
}

/// The bytes of the runs that heapcore's note calls present, read as `docs/cores.md` says.
fn present_bytes(core: &Path) -> u64 {
    let bytes = fs::read(core).unwrap();
    let mut notes = Elf::parse(&bytes).unwrap().iter_note_headers(&bytes).unwrap().flatten();
    let mut note = notes.find(|it| (it.name, it.n_type) == ("HEAPCORE", 0x5041_4745)).unwrap().desc;
    let numbers: Vec<u64> =
        std::iter::from_fn(|| prost::encoding::decode_varint(&mut note).ok()).collect();
    assert_eq!(numbers[0], 1);
    numbers[2..].chunks(3).map(|run| run[1] * numbers[1] * (run[2] & 1)).sum()
}

#[apply(trial)]
fn the_recorded_pages_add_up_to_the_resident_size() {
    Workload::compile("native/borrowed_pages.c", &[]).args(["reserve"]).cores_by(|pid, core| {
        let outcome = Outcome::of(capture(pid, core).arg("--json"));
        assert!(outcome.json()["pause_seconds"].as_f64().unwrap() < 2.0, "{outcome:?}");
        let (recorded, resident) = (present_bytes(core) >> 10, footprint(pid)[2]);
        assert!(recorded > 6000 && recorded.abs_diff(resident) < 1000, "{recorded} of {resident}");
    });
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(20), "never: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Waits until each of the fixture's workers has done another round.
fn assert_all_go_on(core: &Path) {
    let rounds = || fs::read(core.with_file_name("rounds")).unwrap();
    let before = rounds();
    eventually("all threads go on", || {
        rounds().chunks(8).zip(before.chunks(8)).all(|(a, b)| a != b)
    });
}

#[apply(trial)]
fn threads_may_start_end_fork_and_exec_meanwhile() {
    for kind in ["churn", "relay", "fork", "spawn", "exec"] {
        Workload::compile("native/unruly.c", &[]).args([kind]).cores_by(|_, core| {
            assert_all_go_on(core);
            (0..10).for_each(|_| take(facts(core).0, core));
            assert_all_go_on(core);
        });
    }
}

#[apply(trial)]
fn a_thread_that_does_not_stop_is_released_before_heapcore_ends() {
    Workload::compile("native/unruly.c", &[]).args(["stuck"]).cores_by(|_, core| {
        let (pid, _) = facts(core);
        eventually("it waits in vfork", || status(pid, "State") == "D");
        // With no room for its message, heapcore cannot end.
        let (mut full, mut reader) = UnixStream::pair().unwrap();
        full.set_nonblocking(true).unwrap();
        while full.write(b" ").is_ok() {}
        full.set_nonblocking(false).unwrap();
        let mut child =
            capture(pid, core).stderr(std::os::fd::OwnedFd::from(full)).spawn().unwrap();
        eventually("it is seized", || status(pid, "TracerPid") != "0");
        eventually("it is released", || status(pid, "TracerPid") == "0");
        fs::write(core.with_file_name("go"), "").unwrap();
        assert_all_go_on(core);
        assert!(child.try_wait().unwrap().is_none());
        let said = std::io::read_to_string(&mut reader).unwrap();
        assert!(said.contains("did not stop"), "{}", said.trim());
        assert_eq!(child.wait().unwrap().code(), Some(2));
    });
}
