//! The system's glibc, against what programs themselves record.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::damage_plan::program_headers;
use crate::ledger::{Ledger, Recorder};
use crate::platform::Sample;
use crate::support::*;

pub const ALL_SHAPES: [&str; 3] = ["threads", "heaps", "sbrk"];
/// The usable sizes of a thread cache's own block, for all versions and word sizes.
const TCACHE_SIZES: [u64; 6] = [0x248, 0x288, 0x2f8, 0x14c, 0x18c, 0x1cc];
const MOST_THREADS: usize = 5;

/// The used blocks are those of the ledger and the thread caches, and nothing is amiss.
pub fn assert_exact(sample: &Sample) {
    let core = &sample.core;
    let outcome = heapcore(&[core, &"-c", &"count used"]);
    assert_eq!(outcome.stderr, "", "a healthy heap gives no warning");
    let surplus = sample.ledger.surplus(core, "used /allocator glibc");
    // A chunk is not split if the rest would be too small.
    let is_tcache =
        |(_, size): &(u64, u64)| TCACHE_SIZES.iter().any(|own| [*own, own + 16].contains(size));
    assert!(
        surplus.len() <= MOST_THREADS && surplus.iter().all(is_tcache),
        "{} used blocks are not in the ledger, such as {:x?}",
        surplus.len(),
        &surplus[..surplus.len().min(10)]
    );
    assert!(!sample.ledger.live.is_empty());
    if let Some(cached) = sample.said("cached") {
        let free = blocks(core, "free");
        assert!(holds(&free, hex(cached)), "{cached} is not free");
    }
}

fn holds(blocks: &[(u64, u64)], address: u64) -> bool {
    let after = blocks.partition_point(|(start, _)| *start <= address);
    after.checked_sub(1).is_some_and(|index| address - blocks[index].0 < blocks[index].1)
}

pub fn shapes(options: &[&str], tunables: &str, by_gcore: bool) -> Sample {
    let recorder = Recorder::build();
    let workload = Workload::compile("native/glibc_shapes.c", &["-fno-builtin"]).args(options);
    let workload = recorder.attach(workload, None).env("GLIBC_TUNABLES", tunables);
    sample(workload, "shapes", by_gcore)
}

pub fn sample(workload: Workload, name: &str, by_gcore: bool) -> Sample {
    let (cores, ledger) = if by_gcore {
        Ledger::cores(workload)
    } else {
        let cores = workload.kernel_core();
        let ledger = Ledger::of(&cores);
        (cores, ledger)
    };
    Sample::of(cores, ledger, name)
}

fn ranges(core: &Path, set: &str) -> BTreeMap<String, (u64, u64)> {
    let rows = json(core, &format!("summarize {set}"))["rows"].as_array().unwrap().clone();
    let row = |row: serde_json::Value| {
        let totals = (row["count"].as_u64().unwrap(), row["bytes"].as_u64().unwrap());
        (row["name"].as_str().unwrap().to_owned(), totals)
    };
    rows.into_iter().map(row).collect()
}

fn assert_truth(cores: &Cores, has_tcache: bool) {
    let core = cores.core("native");
    let (used, free) = (blocks(&core, "used"), blocks(&core, "free"));
    let truth = fs::read_to_string(cores.file("truth.txt")).unwrap();
    for line in truth.lines() {
        let [state, address, size] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let is_right = match state {
            "free" => holds(&free, hex(address)),
            _ => used.binary_search(&(hex(address), hex(size))).is_ok(),
        };
        assert!(is_right, "{line}");
    }
    assert!(truth.lines().count() > 5000);
    assert_eq!(count(&core, "threadcached").0 > 0, has_tcache);
}

#[apply(trial)]
fn every_sampled_block_has_its_true_state() {
    for (threads, has_tcache, by_gcore) in
        (0..8).map(|bits| (["0", "5"][bits & 1], bits & 2 != 0, bits & 4 != 0))
    {
        let workload = Workload::compile("native/native_heap.c", &[]);
        let tunables = if has_tcache { "" } else { "glibc.malloc.tcache_count=0" };
        let workload = workload.args(["20000", threads, "1"]).env("GLIBC_TUNABLES", tunables);
        let cores = if by_gcore { workload.cores() } else { workload.kernel_core() };
        assert_truth(&cores, has_tcache);
    }
}

#[apply(trial)]
fn every_block_of_real_programs_agrees_with_the_ledger() {
    const PERL: &str = r#"$| = 1; my %h = map { $_ => ["x" x ($_ % 300), $_] } 1 .. 20000;
        delete $h{$_ * 3} for 1 .. 6000; print "SNAP real\n"; <STDIN>"#;
    const PYTHON: &str = "import argparse, decimal, json, os, sqlite3, threading\n\
        db = sqlite3.connect(':memory:', check_same_thread=False)\n\
        work = lambda: db.execute('create table t as with recursive n(i) as (select 1 union all \
        select i + 1 from n limit 20000) select i, hex(randomblob(40)) from n')\n\
        thread = threading.Thread(target=work); thread.start(); thread.join()\n\
        while len(os.listdir('/proc/self/task')) > 1: pass\n\
        os.write(1, b'SNAP real\\n'); os.read(0, 1)";
    let (recorder, perl, python) = (Recorder::build(), tool("perl"), python("debian"));
    require_module(&python, "_sqlite3");
    let programs = [
        Workload::new(perl).args(["-e", PERL]),
        Workload::new(python).args(["-c", PYTHON]).env("PYTHONMALLOC", "malloc"),
    ];
    for (workload, by_gcore) in programs.into_iter().zip([true, false]) {
        let sample = sample(recorder.attach(workload, None), "real", by_gcore);
        assert!(sample.ledger.live.len() > 20_000 && sample.ledger.frees > 10_000);
        assert_exact(&sample);
    }
}

#[apply(trial)]
fn an_arena_may_have_several_heaps() {
    let sample = shapes(&["threads", "heaps"], "", true);
    assert_exact(&sample);
    assert!(holds(&blocks(&sample.core, "threadcached"), hex(sample.said("cached").unwrap())));
    assert!(text(&sample.core, "describe arenas").contains("\n5 arenas use"));
    let (heaps, bytes) = ranges(&sample.core, "writable")["libc malloc heap"];
    assert!(heaps == 6 && bytes > 150_000_000, "{heaps} heaps of {bytes} bytes");
}

#[apply(trial)]
fn memory_from_a_foreign_sbrk_is_not_mallocs() {
    let sample = shapes(&["sbrk"], "", true);
    assert_exact(&sample);
    assert_eq!(ranges(&sample.core, "writable")["libc malloc main arena pages"].0, 5);
}

#[apply(trial)]
fn the_main_arena_may_lose_its_break() {
    for (options, by_gcore) in [(&["nobrk"][..], true), (&["nobrk", "sbrk", "threads"], false)] {
        let sample = shapes(options, "", by_gcore);
        assert_exact(&sample);
        assert!(text(&sample.core, "describe allocators").contains("scattered"));
    }
}

#[apply(trial)]
fn a_lost_mapping_between_two_of_the_main_arena_gets_a_warning() {
    let sample = shapes(&["nobrk"], "", true);
    let listed = json(&sample.core, "describe writable");
    let ranges = listed["ranges"].as_array().unwrap().iter();
    let pages: Vec<_> =
        ranges.filter(|range| range["use"] == "libc malloc main arena pages").collect();
    // The first is at the program break, and the second has the top chunk.
    assert!(pages.len() > 3, "{pages:?}");
    let (start, len) =
        (hex(pages[2]["address"].as_str().unwrap()), pages[2]["bytes"].as_u64().unwrap());
    let mut bytes = fs::read(&sample.core).unwrap();
    let segment = program_headers(&bytes)
        .into_iter()
        .find(|at| at.vm_range().contains(&(start as usize)))
        .unwrap();
    bytes[(segment.p_offset + start - segment.p_vaddr) as usize..][..len as usize].fill(0);
    fs::write(&sample.core, bytes).unwrap();
    let outcome = heapcore(&[&sample.core, &"-c", &"count used"]);
    assert!(outcome.stderr.contains(&format!("{len} bytes of glibc's heap")), "{outcome:?}");
}

#[apply(trial)]
fn mmapped_chunks_need_no_arena_in_use() {
    let sample = shapes(&["mmaponly"], "", false);
    assert_exact(&sample);
    assert_eq!(ranges(&sample.core, "writable")["libc malloc mmapped allocation"].0, 2);
}

#[apply(trial)]
fn an_empty_bin_before_a_full_one_ends_no_second_arena() {
    let sample = shapes(&["lastbins"], "", true);
    assert_exact(&sample);
}

#[apply(trial)]
fn a_walk_that_is_split_among_threads_is_exact() {
    let sample = shapes(&["dense"], "", false);
    assert_exact(&sample);
}

#[apply(trial)]
fn huge_pages_change_the_size_of_heaps() {
    let sample = shapes(&ALL_SHAPES, "glibc.malloc.hugetlb=2", false);
    assert_exact(&sample);
}

#[apply(trial)]
fn a_truncated_core_never_calls_a_block_by_the_wrong_state() {
    for by_gcore in [false, true] {
        let sample = shapes(&["threads", "dense"], "", by_gcore);
        let (core, live) = (&sample.core, &sample.ledger.live);
        let whole = blocks(core, "used");
        let file = fs::File::options().write(true).open(core).unwrap();
        let len = file.metadata().unwrap().len();
        // The main heap comes first in the file, and the main arena among the last.
        for (cut, least_percent) in [(len - (1 << 20), 95), (28 << 20, 90), (10 << 20, 30)] {
            file.set_len(cut.min(file.metadata().unwrap().len())).unwrap();
            let outcome = heapcore(&[core, &"-c", &"count used"]);
            assert!(outcome.stderr.contains("truncated"), "{outcome:?}");
            let (all, free) = (blocks(core, "allocations"), blocks(core, "free"));
            let found =
                all.iter().filter(|(address, size)| live.get(address) == Some(size)).count();
            assert!(
                found * 100 >= whole.len() * least_percent,
                "{found} of {} at {cut}",
                whole.len()
            );
            assert!(
                free.len() > 1000 && free.iter().all(|(address, _)| !live.contains_key(address))
            );
            let verdict = heapcore(&[&"check", core, &"--json"]).json();
            assert_eq!(verdict["corruption"], serde_json::json!([]), "cut at {cut}");
        }
    }
}

#[apply(trial)]
#[ignore = "needs chap on PATH"]
fn without_thread_caches_the_blocks_are_chaps() {
    let (chap, python) = (tool("chap"), python("3.11"));
    let native = Workload::compile("native/native_heap.c", &[]);
    let programs = [
        (native.args(["20000", "5", "1"]), "native"),
        (Workload::script(&python, "python_service.py").args(["2000"]), "after"),
    ];
    for (workload, name) in programs {
        let workload = workload.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        let cores = workload.cores();
        for command in ["count used", "count free", "list used"] {
            fs::write(cores.file("script"), format!("{command}\n")).unwrap();
            let mut peer = std::process::Command::new(&chap);
            peer.arg(cores.core(name)).stdin(fs::File::open(cores.file("script")).unwrap());
            let (theirs, ours) = (peer.output().unwrap().stdout, text(&cores.core(name), command));
            let lines = |text: &str| -> Vec<String> {
                let figures = text.lines().filter(|line| line.contains("allocation"));
                figures.map(str::to_owned).collect()
            };
            let (theirs, ours) = (lines(&String::from_utf8_lossy(&theirs)), lines(&ours));
            assert!(
                !ours.is_empty() && theirs == ours,
                "{command}: {:?} {:?}",
                theirs.last(),
                ours.last()
            );
        }
    }
}
