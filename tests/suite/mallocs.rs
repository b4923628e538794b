//! jemalloc, tcmalloc, mimalloc and musl, against ledgers and the figures of real programs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::ledger::{Ledger, Recorder, WRAP_FLAGS};
use crate::support::{
    Cores, Workload, blocks, count, fixture, heapcore, hex, json, python, text, tool, toolbox,
};

/// An allocator, and how to have a program run on it.
struct Malloc {
    name: &'static str,
    /// What to preload. musl is linked in.
    library: Option<PathBuf>,
    _folder: Option<TempDir>,
}

impl Malloc {
    const MUSL: Malloc = Malloc { name: "musl", library: None, _folder: None };

    fn debian(name: &'static str) -> Malloc {
        let file = match name {
            "jemalloc" => "libjemalloc.so.2",
            "tcmalloc" => "libtcmalloc_minimal.so.4",
            _ => "libmimalloc.so.2",
        };
        let library = tool(&format!("/usr/lib/x86_64-linux-gnu/{file}"));
        Malloc { name, library: Some(library), _folder: None }
    }

    /// conda-forge builds mimalloc so that it does not replace malloc by itself.
    fn mimalloc_behind_a_shim(library: &Path) -> Malloc {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (library, shim) = (library.canonicalize().unwrap(), folder.path().join("shim.so"));
        let mut build = Command::new(tool("cc"));
        build.args(["-O1", "-fno-builtin", "-shared", "-fPIC", "-o"]).arg(&shim);
        build.arg(fixture("native/mimalloc_override.c")).arg(&library);
        build.arg(format!("-Wl,-rpath,{}", library.parent().unwrap().display()));
        assert!(build.status().unwrap().success());
        Malloc { name: "mimalloc", library: Some(shim), _folder: Some(folder) }
    }

    fn mimalloc_3() -> Malloc {
        Malloc::mimalloc_behind_a_shim(&toolbox("allocators/mimalloc-3.4.1/lib/libmimalloc.so"))
    }

    fn compile(&self, source: &str, flags: &[&str]) -> Workload {
        let compiler = if self.library.is_some() { "cc" } else { "musl-gcc" };
        self.under(Workload::compile_with(compiler, source, flags))
    }

    fn under(&self, workload: Workload) -> Workload {
        // gcore writes reserves out in full.
        let workload = workload.env("MIMALLOC_ARENA_RESERVE", "64M");
        self.library.iter().fold(workload, |workload, library| workload.env("LD_PRELOAD", library))
    }

    fn recorded(&self, workload: Workload) -> (Cores, Ledger) {
        let compiler = if self.library.is_some() { "cc" } else { "musl-gcc" };
        let recorder = Recorder::build_with(compiler, &[]);
        Ledger::cores(recorder.attach(self.under(workload), self.library.as_deref()))
    }

    /// musl's `memalign` would call a preloaded ledger back without end, so there it is linked in.
    fn record(&self, source: &str, arguments: &[&str]) -> (Cores, Ledger) {
        if self.library.is_some() {
            return self.recorded(self.compile(source, &[]).args(arguments));
        }
        Ledger::cores(self.compile_with_ledger(source, &[]).args(arguments))
    }

    fn compile_with_ledger(&self, source: &str, flags: &[&str]) -> Workload {
        let ledger = fixture("native/ledger.c");
        self.compile(source, &[flags, &[ledger.to_str().unwrap()], &WRAP_FLAGS].concat())
    }

    /// Every live block is used and ends where the ledger says; few others are, and none leaks.
    fn assert_exact(&self, core: &Path, ledger: &Ledger) {
        let set = format!("used /allocator {}", self.name);
        let mut found: BTreeMap<u64, u64> = blocks(core, &set).into_iter().collect();
        for (address, size) in &ledger.live {
            let (start, length) =
                found.range(..=address).next_back().map_or((0, 0), |(a, b)| (*a, *b));
            // mimalloc aligns a pointer within its block, and keeps no record of that.
            let starts_right = start == *address || self.name == "mimalloc";
            // The size is 0 for `malloc(0)`, and for any block until tcmalloc has finished starting.
            let ends_right = start + length == address + size || *size == 0 && start == *address;
            let is_right = starts_right && ends_right;
            assert!(is_right, "{address:x}+{size:x} is not in `{set}`; {start:x}+{length:x} is");
            found.remove(&start);
        }
        note!("{}: {} blocks as in the ledger, {} more", self.name, ledger.live.len(), found.len());
        // What the allocator, musl and the dynamic linker take for themselves passes no ledger.
        assert!(ledger.live.len() > 1000 && ledger.frees > 1000 && found.len() <= 40, "{found:x?}");
        assert_quiet(core);
    }

    fn check_native_heap(&self) {
        let (cores, ledger) = self.record("native/native_heap.c", &["20000", "3", "1"]);
        self.assert_exact(&cores.core("native"), &ledger);
        assert_leaks_are_the_true_ones(&cores);
    }

    fn check_workout(&self) {
        let (cores, ledger) = self.record("native/workout.c", &[]);
        let [before, after, emptied] = ["before", "after", "emptied"].map(|name| cores.core(name));
        self.assert_exact(&emptied, &ledger);
        assert_eq!(blocks(&emptied, "leaked"), []);
        let diff = heapcore(&[&"diff", &before, &after, &"--json"]).json();
        let step = &diff["steps"][0];
        assert_eq!(step["verdict"], "used", "{step}");
        assert_eq!(step["used"]["count"], 8001, "{step}");
        assert!(step["retainers"][0]["name"].as_str().unwrap().contains("cache"), "{step}");
        let fragmentation = json(&emptied, "summarize fragmentation");
        let rows = fragmentation["rows"].as_array().unwrap().iter();
        let rows = rows.filter(|row| row["name"].as_str().unwrap().contains(self.name));
        let free: u64 = rows.map(|row| row["bytes"].as_u64().unwrap()).sum();
        assert!(free >= 6_000_000, "{fragmentation}");
    }

    fn check_python(&self) {
        let workload = Workload::script(&python("debian"), "python_service.py").args(["2000"]);
        let (cores, ledger) = self.recorded(workload.env("PYTHONMALLOC", "malloc"));
        let core = cores.core("after");
        self.assert_exact(&core, &ledger);
        assert_eq!(blocks(&core, "leaked"), []);
        let types = json(&core, "summarize types");
        let is_session = |row: &&Value| row["name"] == "__main__.Session";
        assert_eq!(
            types["rows"].as_array().unwrap().iter().find(is_session).unwrap()["count"],
            2500
        );
    }

    fn check_churn(&self) {
        let cores = self.compile("native/workout.c", &[]).args(["churn"]).cores();
        (0..6).for_each(|number| assert_quiet(&cores.core(&number.to_string())));
    }

    fn check_all(&self) {
        self.check_native_heap();
        self.check_workout();
        self.check_churn();
        if self.library.is_some() {
            self.check_python();
        }
    }
}

/// Neither damage nor anything missing is reported.
fn assert_quiet(core: &Path) {
    let outcome = heapcore(&[&core, &"-c", &"count used"]);
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
}

fn assert_leaks_are_the_true_ones(cores: &Cores) {
    let found = blocks(&cores.core("native"), "leaked").into_iter().map(|(address, _)| address);
    let found: BTreeSet<u64> = found.collect();
    let truth = fs::read_to_string(cores.file("truth.txt")).unwrap();
    let leaked = truth.lines().filter_map(|line| line.strip_prefix("leaked ")?.split(' ').next());
    let leaked: BTreeSet<u64> = leaked.map(hex).collect();

    note!("{} of {} leaks found", found.len(), leaked.len());
    assert!(found.is_subset(&leaked), "false leaks: {:x?}", &found - &leaked);
    // A register may still hold a thread's last.
    assert!(found.len() + 4 >= leaked.len(), "missed: {:x?}", &leaked - &found);
}

#[apply(trial)]
fn jemalloc_agrees_with_the_ledger() {
    Malloc::debian("jemalloc").check_all();
}

const JEMALLOC_OPTIONS: [&str; 7] = [
    "retain:false",
    "hpa:true",
    "san_guard_small:4,san_guard_large:1",
    "dirty_decay_ms:0,muzzy_decay_ms:60000",
    "tcache:false,narenas:1",
    "percpu_arena:percpu,metadata_thp:always,oversize_threshold:65536",
    "dss:primary",
];

#[apply(trial)]
fn jemalloc_agrees_with_the_ledger_under_its_options() {
    let malloc = Malloc::debian("jemalloc");
    for options in JEMALLOC_OPTIONS {
        note!("{options}");
        let workload = malloc.compile("native/workout.c", &[]).env("MALLOC_CONF", options);
        let (cores, ledger) = malloc.recorded(workload);
        malloc.assert_exact(&cores.core("emptied"), &ledger);
        assert_eq!(blocks(&cores.core("emptied"), "leaked"), [], "{options}");
    }
}

/// Each of `rounds` captures must show the blocks that the program lost, and no others.
fn assert_only_lost_blocks_leak(mode: &str, options: &str, rounds: usize) {
    let workload = Malloc::debian("jemalloc").compile("native/jemalloc_busy.c", &[]);
    let mut found = Vec::new();
    let cores = workload.env("MALLOC_CONF", options).args([mode]).cores_by(|pid, core| {
        for _ in 0..rounds {
            crate::capture::take(pid, core);
            assert_quiet(core);
            found.push(blocks(core, "leaked").iter().map(|it| it.0).collect::<BTreeSet<u64>>());
        }
    });
    let lost: BTreeSet<u64> =
        cores.output.lines().filter_map(|line| line.strip_prefix("leaked ")).map(hex).collect();
    for found in found {
        assert!(found.is_subset(&lost), "{mode} {options}: false leaks: {:x?}", &found - &lost);
        // A stale pointer may hide a few.
        assert!(found.len() + 5 >= lost.len(), "{mode} {options}: missed {:x?}", &lost - &found);
    }
}

#[apply(trial)]
fn jemalloc_is_decoded_after_most_slabs_were_freed() {
    assert_only_lost_blocks_leak("emptied", "", 1);
    assert_only_lost_blocks_leak("emptied", "retain:false,dirty_decay_ms:0", 1);
}

#[apply(trial)]
fn the_keys_of_jemallocs_tree_hide_no_leak() {
    // Each block has the first address of some leaf.
    let workload = Malloc::debian("jemalloc").compile("native/many_blocks.c", &[]);
    let cores = workload.args(["8", "1073741824", "1000"]).cores_by(crate::capture::take);
    let (found, _) = count(&cores.core("many"), "leaked");
    assert!((7..=8).contains(&found), "{found}");
}

#[apply(trial)]
fn threads_inside_jemalloc_cause_no_false_leak() {
    for options in
        ["narenas:1,background_thread:true", "tcache:false", "retain:false,dirty_decay_ms:0"]
    {
        assert_only_lost_blocks_leak("busy", options, 5);
    }
    assert_only_lost_blocks_leak("explicit", "", 5);
}

#[apply(trial)]
fn tcmalloc_agrees_with_the_ledger() {
    Malloc::debian("tcmalloc").check_all();
}

#[apply(trial)]
fn mimalloc_2_agrees_with_the_ledger() {
    Malloc::debian("mimalloc").check_all();
}

#[apply(trial)]
fn mimalloc_3_agrees_with_the_ledger() {
    Malloc::mimalloc_3().check_all();
}

#[apply(trial)]
fn musl_agrees_with_the_ledger() {
    Malloc::MUSL.check_all();
}

#[apply(trial)]
#[ignore = "scripts/allocator-matrix.sh installs its libraries and runs it"]
fn every_release_in_the_matrix() {
    let libraries = fs::read_dir(toolbox("allocators/matrix")).unwrap();
    for library in libraries.map(|entry| entry.unwrap().path()).collect::<BTreeSet<_>>() {
        let file = library.file_name().unwrap().to_str().unwrap();
        note!("{file}");
        let malloc = match ["jemalloc", "tcmalloc"].into_iter().find(|name| file.starts_with(name))
        {
            Some(name) => Malloc { name, library: library.canonicalize().ok(), _folder: None },
            None => Malloc::mimalloc_behind_a_shim(&library),
        };
        malloc.check_all();
    }
}

#[apply(trial)]
fn a_stripped_static_musl_program_is_exact_in_a_kernel_core() {
    let workload = Malloc::MUSL.compile_with_ledger("native/native_heap.c", &["-static", "-s"]);
    let cores = workload.args(["20000", "0", "2"]).kernel_core();
    let (core, ledger) = (cores.core("native"), Ledger::of(&cores));
    Malloc::MUSL.assert_exact(&core, &ledger);
    assert_leaks_are_the_true_ones(&cores);
}

#[apply(trial)]
fn cmake_on_musl_agrees_with_the_ledger() {
    let cmake = toolbox("allocators/cmake-musl/cmake/data/bin/cmake");
    let workload = Workload::new(cmake).args([Path::new("-P"), &fixture("native/table.cmake")]);
    let (cores, ledger) = Malloc::MUSL.recorded(workload);
    Malloc::MUSL.assert_exact(&cores.core("after"), &ledger);
    // musl's dynamic linker gives up a block of its own when it sees the ledger replace `malloc`.
    let leaks = blocks(&cores.core("after"), "leaked");
    assert!(
        leaks.len() <= 1 && leaks.iter().all(|(at, _)| !ledger.live.contains_key(at)),
        "{leaks:x?}"
    );
}

fn assert_within(percent: u64, found: u64, reported: &str) {
    let reported: u64 = reported.parse().unwrap();
    note!("found {found} bytes, reported {reported}");
    assert!(reported > 10 << 20 && found.abs_diff(reported) * 100 <= reported * percent);
}

#[apply(trial)]
fn redis_is_as_large_as_it_says() {
    let (python, redis) = (python("debian"), toolbox("allocators/redis-server"));
    let cores = Workload::script(&python, "redis_keys.py").args([redis]).cores();
    let core = cores.core("redis");
    let bytes = |set| count(&core, &format!("{set} /allocator jemalloc")).1;
    assert_within(2, bytes("used") + bytes("threadcached"), cores.said("allocator_allocated"));
    assert_quiet(&core);
}

#[apply(trial)]
fn arrows_pool_stands_beside_glibc_and_pymalloc() {
    let (python, arrow) = (python("3.11"), toolbox("allocators/pyarrow-27.0.0"));
    for backend in ["mimalloc", "jemalloc"] {
        let workload = Workload::script(&python, "arrow_pool.py")
            .env("PYTHONPATH", &arrow)
            .env("ARROW_DEFAULT_MEMORY_POOL", backend)
            .env("MIMALLOC_ARENA_RESERVE", "128M");
        let cores = workload.cores();
        let core = cores.core("arrow");
        let bytes = |allocator| count(&core, &format!("used /allocator {allocator}")).1;
        assert_eq!(cores.said("backend"), backend);
        // The default is mimalloc. jemalloc's size class alone adds 4.9% to a million numbers.
        assert_within(
            if backend == "mimalloc" { 5 } else { 6 },
            bytes(backend),
            cores.said("allocated"),
        );
        let used = blocks(&core, &format!("used /allocator {backend}"));
        let buffers: Vec<u64> = cores.said("buffers").split(' ').map(hex).collect();
        let holds_one = |(start, size): &&(u64, u64)| {
            buffers.iter().any(|at| (*start..start + size).contains(at))
        };
        assert_eq!(used.iter().filter(holds_one).count(), buffers.len());
        assert!(used.len() <= buffers.len() + 8, "{used:x?}");
        assert!(bytes("glibc") > 1 << 20 && bytes("pymalloc") > 1 << 20);
        assert_eq!(count(&core, &format!("leaked /allocator {backend}")), (0, 0));
        assert_quiet(&core);
    }
}

#[apply(trial)]
fn polars_own_jemalloc_is_read_with_its_thread_caches() {
    let (python, polars) = (python("3.11"), toolbox("allocators/polars-2.2.0"));
    // `metadata_thp` puts the caches in the metadata, where a missed one would look leaked.
    for options in ["", "metadata_thp:always", "cache_oblivious:false"] {
        let workload = Workload::script(&python, "polars_frames.py")
            .env("PYTHONPATH", std::env::join_paths([&polars, &fixture("python")]).unwrap());
        let workload = workload.env("_RJEM_MALLOC_CONF", options).env("POLARS_MAX_THREADS", "2");
        let cores = workload.cores_by(crate::capture::take);
        let core = cores.core("polars");
        let totals = |set| count(&core, &format!("{set} /allocator jemalloc"));
        assert_within(5, totals("used").1, cores.said("allocated"));
        assert!(totals("threadcached").0 > 100);
        // PyO3 really loses the table of members of each class that has one.
        assert!(totals("leaked").1 < 2000, "{:?}", totals("leaked"));
        assert_quiet(&core);
    }
}

#[apply(trial)]
fn damage_is_reported_at_its_address() {
    let lists = ["write after free", "double free"];
    let cases = [
        (Malloc::debian("tcmalloc"), &lists[..]),
        (Malloc::debian("mimalloc"), &lists),
        (Malloc::mimalloc_3(), &lists),
        (Malloc::MUSL, &["overflow"]),
    ];
    for (malloc, kinds) in &cases {
        for kind in *kinds {
            let workload = malloc.compile("native/broken_malloc.c", &["-fno-builtin"]);
            let cores = workload.args([kind]).cores();
            let outcome = heapcore(&[&"check", &cores.core("broken"), &"--json"]);
            let found = &outcome.json()["corruption"];
            assert_eq!(found.as_array().unwrap().len(), 1, "{}: {outcome:?}", malloc.name);
            assert_eq!(found[0]["kind"], *kind);
            assert_eq!(hex(found[0]["address"].as_str().unwrap()), hex(cores.said("victim")));
        }
    }
}

#[apply(trial)]
fn an_unknown_layout_is_named_and_left_as_roots() {
    let malloc = Malloc::debian("mimalloc");
    let workload = malloc.compile("native/broken_malloc.c", &[]);
    let cores = workload.args(["layout"]).cores();
    let outcome = heapcore(&[&cores.core("broken"), &"-c", &"count used"]);
    assert!(outcome.stderr.contains("mimalloc is not decoded"), "{outcome:?}");
    let ranges = text(&cores.core("broken"), "summarize writable");
    assert!(ranges.contains("mimalloc memory, not decoded"), "{ranges}");
}

#[apply(trial)]
fn free_threaded_python_keeps_its_objects_in_mimalloc() {
    for interpreter in ["3.13t", "3.14t"].map(python) {
        let workload = Workload::script(&interpreter, "pymalloc_stats.py");
        let cores = workload.env("MIMALLOC_ARENA_RESERVE", "32M").cores();
        let reported: u64 = cores.said("blocks").parse().unwrap();
        let (found, _) = count(&cores.core("stats"), "used /allocator mimalloc");
        assert!(found.abs_diff(reported) <= 4, "{found} blocks, and {reported} reported");
        assert_quiet(&cores.core("stats"));
    }
}
