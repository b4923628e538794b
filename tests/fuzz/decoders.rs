//! The input picks one of the cores in `sound/` and lists damage to it. Then every stage runs.
//!
//! With `KEEP=FILE` the damaged core is also written there, to reproduce a find with `heapcore`.
#![no_main]

#[expect(dead_code, reason = "the reader's target damages headers and notes")]
#[path = "../suite/damage_plan.rs"]
mod damage_plan;

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use damage_plan::{Aim, CHOICE_LEN, EVERY_STAGE, Victim};
use heapcore::fuzzing::Core;

const AIMS: [Aim; 4] = [Aim::PageStarts, Aim::Pointers, Aim::Pointees, Aim::Pointees];

static VICTIMS: OnceLock<Vec<(Victim, File)>> = OnceLock::new();

fn load() -> Vec<(Victim, File)> {
    let mut paths: Vec<_> = fs::read_dir("sound").unwrap().map(|e| e.unwrap().path()).collect();
    paths.sort();
    let load = |path| {
        let (bytes, copy) = (fs::read(path).unwrap(), tempfile::tempfile().unwrap());
        copy.write_all_at(&bytes, 0).unwrap();
        (Victim::new(bytes), copy)
    };
    paths.iter().map(load).collect()
}

libfuzzer_sys::fuzz_target!(init: VICTIMS.get_or_init(load), |input: &[u8]| {
    let (Some(victims), [pick, choices @ ..]) = (VICTIMS.get(), input) else { return };
    let (victim, file) = &victims[usize::from(*pick) % victims.len()];
    let patches: Vec<_> = choices
        .chunks_exact(1 + CHOICE_LEN)
        .map(|choice| victim.patch(AIMS[usize::from(choice[0]) % AIMS.len()], &choice[1..]))
        .collect();
    for patch in &patches {
        file.write_all_at(&patch.bytes, patch.offset as u64).unwrap();
    }
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    if let Some(keep) = std::env::var_os("KEEP") {
        fs::copy(&path, keep).unwrap();
    }
    if let Some(core) = Core::open(path.as_ref()) {
        core.run(EVERY_STAGE.as_bytes(), false);
        core.check();
    }
    for patch in patches {
        let sound = &victim.bytes[patch.offset..][..patch.bytes.len()];
        file.write_all_at(sound, patch.offset as u64).unwrap();
    }
});
