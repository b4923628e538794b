//! The truth about a heap, from `fixtures/native/ledger.c`: a record of each malloc and free.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Cores, Workload, blocks, build, tool};

const FREED: u64 = u64::MAX;

/// For a static program: the flags that link `ledger.c` in.
pub const WRAP_FLAGS: [&str; 2] = [
    "-DLEDGER_WRAP",
    "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=memalign,\
     --wrap=posix_memalign,--wrap=aligned_alloc,--wrap=valloc",
];

/// The library to preload. It must come before any other malloc in `LD_PRELOAD`.
pub struct Recorder {
    folder: TempDir,
}

impl Recorder {
    pub fn build() -> Recorder {
        Recorder::build_with("cc", &[])
    }

    pub fn build_with(compiler: &str, flags: &[&str]) -> Recorder {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let recorder = Recorder { folder };
        let flags = [&["-fno-builtin", "-shared", "-fPIC"], flags, &["-ldl"]].concat();
        build(compiler, "native/ledger.c", &flags, &recorder.library());
        recorder
    }

    pub fn library(&self) -> PathBuf {
        self.folder.path().join("ledger.so")
    }

    /// Records the workload's calls to `malloc`, a library, or else to its libc.
    pub fn attach(&self, workload: Workload, malloc: Option<&Path>) -> Workload {
        let libraries = [self.library()].into_iter().chain(malloc.map(Path::to_owned));
        workload.env("LD_PRELOAD", std::env::join_paths(libraries).unwrap())
    }
}

pub struct Ledger {
    /// The usable size of each block in use, by its address.
    pub live: BTreeMap<u64, u64>,
    pub frees: usize,
}

impl Ledger {
    /// The ledger as the program left it, which fits a core that ended the program. For a core of
    /// a program that went on, use [`Ledger::cores`].
    pub fn of(cores: &Cores) -> Ledger {
        Ledger::read(&cores.file("ledger"))
    }

    /// Takes the workload's cores with gcore, with the ledger as it stood at the last of them.
    pub fn cores(workload: Workload) -> (Cores, Ledger) {
        let (gcore, mut ledger) = (tool("gcore"), None);
        let cores = workload.cores_by(|pid, core| {
            let taken = Command::new(&gcore).arg("-o").arg(core).arg(pid.to_string()).output();
            assert!(taken.unwrap().status.success(), "gcore failed");
            fs::rename(format!("{}.{pid}", core.display()), core).unwrap();
            ledger = Some(Ledger::read(&core.with_file_name("ledger")));
        });
        (cores, ledger.expect("the program asked for no core"))
    }

    pub fn read(path: &Path) -> Ledger {
        let mut ledger = Ledger { live: BTreeMap::new(), frees: 0 };
        for event in fs::read(path).unwrap().as_chunks::<16>().0 {
            let event = u128::from_le_bytes(*event);
            let (address, size) = (event as u64, (event >> 64) as u64);
            if size == FREED {
                ledger.frees += usize::from(ledger.live.remove(&address).is_some());
            } else {
                ledger.live.insert(address, size);
            }
        }
        ledger
    }

    /// Asserts that every live block is in `set`, such as `used /allocator glibc`, with its size.
    /// Returns the set's other blocks, which must be the allocator's own.
    pub fn surplus(&self, core: &Path, set: &str) -> Vec<(u64, u64)> {
        let mut found: BTreeMap<u64, u64> = blocks(core, set).into_iter().collect();
        let is_wrong = |(address, size): &(&u64, &u64)| found.remove(address) != Some(**size);
        let wrong: Vec<_> = self.live.iter().filter(is_wrong).collect();
        let (count, total, some) = (wrong.len(), self.live.len(), &wrong[..wrong.len().min(5)]);
        assert!(count == 0, "{count} of {total} live blocks are not in `{set}`, such as {some:x?}");
        found.into_iter().collect()
    }
}
