//! Types from debug information: against each program's ledger, and on the first screen.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::diff::row;
use crate::leads::{growth, why};
use crate::support::*;

const LIBCXX: &str = "-stdlib=libc++";
const ABSEIL: [&str; 5] =
    ["-DABSEIL", "-labsl_hash", "-labsl_raw_hash_set", "-labsl_city", "-labsl_low_level_hash"];

fn store(flags: &[&str]) -> Cores {
    Workload::compile("types/store.c", flags).cores()
}

fn shop(flags: &[&str]) -> Cores {
    let compiler = if flags.contains(&LIBCXX) { "clang++" } else { "c++" };
    Workload::compile_with(compiler, "types/shop.cpp", &[&["-std=c++17"], flags].concat()).cores()
}

fn service(level: u8) -> Cores {
    Workload::compile_rust("types/service.rs", &["-g", &format!("-Copt-level={level}")]).cores()
}

/// The used blocks by address, each with its size and its type.
fn typed_blocks(core: &Path) -> BTreeMap<u64, (u64, String)> {
    let all = json(core, "describe anchored")["allocations"].take();
    let block = |it: &Value| {
        let name = it["type"].as_str().filter(|name| !name.starts_with("unrecognized"));
        let size = it["size"].as_u64().unwrap();
        (hex(it["address"].as_str().unwrap()), (size, name.unwrap_or_default().to_owned()))
    };
    all.as_array().unwrap().iter().map(block).collect()
}

/// Live bytes that the ledger leaves out count as not right.
#[track_caller]
fn assert_typed_as_in_the_ledger(cores: &Cores) {
    let blocks = typed_blocks(&cores.core("after"));
    let mut truth = BTreeMap::new();
    let ledger = fs::read_to_string(cores.file("ledger.txt")).unwrap();
    for (address, name) in ledger.lines().map(|line| line.split_once(' ').unwrap()) {
        let around = blocks.range(..=hex(address)).next_back();
        truth.extend(around.filter(|(at, it)| hex(address) < *at + it.0).map(|it| (*it.0, name)));
    }
    let (mut right, mut wrong) = (0, 0);
    for (address, name) in truth {
        match &blocks[&address] {
            (size, given) if given == name => right += size,
            (_, given) if given.is_empty() => {}
            (size, given) => {
                note!("{address:x} is {name}, not {given}");
                wrong += size;
            }
        }
    }
    let live: u64 = blocks.values().map(|(size, _)| size).sum();
    note!("{right} bytes right and {wrong} wrong, of {live}");
    assert!(right * 100 >= live * 95 && wrong * 1000 <= live);
}

fn printed(cores: &Cores, path: &str) -> String {
    text(&cores.core("after"), &format!("print {path}")).trim().to_owned()
}

#[apply(trial)]
fn blocks_of_c_have_the_ledgers_types() {
    for level in ["-O0", "-O2"] {
        let cores = store(&["-g", level]);
        assert_typed_as_in_the_ledger(&cores);
        let impostor = &typed_blocks(&cores.core("after"))[&hex(cores.said("impostor"))];
        assert_eq!(impostor.1, "", "its bytes contradict its pointer's type");
    }
}

#[apply(trial)]
fn blocks_of_libstdcxx_and_abseil_have_the_ledgers_types() {
    tool("/usr/include/absl");
    for level in ["-O0", "-O2"] {
        assert_typed_as_in_the_ledger(&shop(&[&["-g", level][..], &ABSEIL].concat()));
    }
}

#[apply(trial)]
fn blocks_of_libcxx_have_the_ledgers_types() {
    for level in ["-O0", "-O2"] {
        assert_typed_as_in_the_ledger(&shop(&["-g", level, LIBCXX]));
    }
}

#[apply(trial)]
fn blocks_of_rust_have_the_ledgers_types() {
    for level in [0, 2] {
        assert_typed_as_in_the_ledger(&service(level));
    }
}

#[apply(trial)]
fn split_dwarf_and_type_units_give_the_same_types() {
    for flags in [
        &["-gdwarf-4", "-gsplit-dwarf"][..],
        &["-gdwarf-5", "-gsplit-dwarf"],
        &["-gdwarf-4", "-fdebug-types-section"],
        &["-gdwarf-5", "-fdebug-types-section", "-gz=zlib"],
    ] {
        note!("{flags:?}");
        assert_typed_as_in_the_ledger(&shop(flags));
    }
}

#[apply(trial)]
fn a_package_stands_for_split_units_and_missing_ones_are_named() {
    let cores = store(&["-gdwarf-4", "-g3", "-gsplit-dwarf"]);
    let mut pack = Command::new(tool("dwp"));
    assert_eq!(Outcome::of(pack.args(["-e", "program"]).current_dir(cores.file(""))).status, 0);
    fs::remove_file(cores.file("program-store.dwo")).unwrap();
    assert_typed_as_in_the_ledger(&cores);

    fs::remove_file(cores.file("program.dwp")).unwrap();
    assert_says(heapcore(&[&"why", &cores.core("after")]).stderr, &["program-store.dwo"], &[]);
}

#[apply(trial)]
fn paths_and_values_of_c_are_in_the_programs_own_words() {
    let cores = store(&["-g", "-O2"]);
    assert_eq!(growth(&cores)["retainers"][0]["name"], "server->table[*]->pending");
    let rows = json(&cores.core("after"), "summarize retainers")["rows"].take();
    assert_eq!(row(&rows, "serve::backlog")["length"], 1000, "it is in a register");
    assert_eq!(row(&rows, "server->timers.next")["length"], 3000);
    assert_eq!(row(&rows, "last_message")["type"], "struct message");
    for (path, value) in [
        ("server->port", "8080"),
        ("server->level", "19"),
        ("server->load", "0.75"),
        ("server->drift", "2.5e-300"),
        ("server->values[2].kind", "VALUE_POINT"),
        ("server->shapes[7]->id", "7"),
        ("backlog->next->id", "998"),
    ] {
        assert_eq!(printed(&cores, path), value, "{path}");
    }
}

#[apply(trial)]
fn containers_have_lengths_and_what_lies_past_them_owns_nothing() {
    for flags in [&["-g", "-O2"][..], &["-g", "-O2", LIBCXX]] {
        let cores = shop(flags);
        let first = growth(&cores)["retainers"][0].take();
        assert_eq!(first["name"], "main::app.shop->customers[*]->history");
        assert_eq!([&first["length_before"], &first["length"]], [3000, 6000]);

        let core = cores.core("after");
        let types = |path: &str| text(&core, &format!("summarize types /under {path}"));
        assert_says(types("app.shop"), &[], &["shop::Watched "]);
        let archive = json(&core, "summarize types /under archive")["rows"].take();
        for kind in ["shop::Watched", "shop::Blob"] {
            // Old pointers in the padding of other blocks share a few.
            assert!(row(&archive, kind)["count"].as_u64().unwrap() > 900, "{archive}");
        }

        assert_says(
            &why(&core)["findings"],
            &["spare capacity in main::app.shop->reserved", "shop::Peer->other -> shop::Peer"],
            &[],
        );
        assert_eq!(printed(&cores, "app.shop->lines[41].count"), "41");
        assert_says(printed(&cores, "app.shop->ids"), &["{0, 3, 6,", "992 more"], &[]);
    }
}

#[apply(trial)]
fn rusts_containers_are_read_and_its_cycles_named() {
    let cores = service(2);
    let first = growth(&cores)["retainers"][0].take();
    assert_eq!(first["name"], "service::main::state.sessions[*].events");
    let screen = why(&cores.core("after"));
    assert_eq!(row(&screen["retainers"], "service::CACHE")["length"], 1000);
    assert_says(&screen["findings"], &["service::Peer.other -> service::Peer"], &[]);
    assert_eq!(printed(&cores, "state.sessions[7].user"), "\"user7\"");
}

#[apply(trial)]
fn libcxx_is_known_by_shape_without_debug_information() {
    let core = shop(&[LIBCXX]);
    // What the program fills in.
    for (pattern, least) in
        [("MapOrSetNode", 3000), ("ListNode", 1000), ("LongString", 10_000), ("VectorBody", 6000)]
    {
        let found = count(&core.core("after"), &format!("used %{pattern}")).0;
        assert!((least..2 * least).contains(&found), "{found} of {pattern}");
    }
}

#[apply(trial)]
fn why_names_the_debug_file_that_is_missing_and_takes_no_other() {
    let cores = store(&["-g", "-Wl,--build-id"]);
    let typed = || why(&cores.core("after"))["typed"].take();
    let share = |it: &Value| it["bytes"].as_f64().unwrap() / it["used"].as_f64().unwrap();
    let whole = typed();
    assert!(share(&whole) > 0.95 && whole["missing"].is_null(), "{whole}");

    let other = Workload::compile("types/store.c", &["-g", "-O0", "-Wl,--build-id"]);
    fs::copy(other.command.get_program(), cores.file("program")).unwrap();
    let none = typed();
    assert!(share(&none) < 0.05, "{none}");
    assert_eq!(none["missing"]["path"].as_str(), cores.file("program").to_str());
}

/// Where a section lies in the program's file.
fn section(program: &[u8], name: &str) -> std::ops::Range<usize> {
    let elf = goblin::elf::Elf::parse(program).unwrap();
    let is_it = |it: &&goblin::elf::SectionHeader| elf.shdr_strtab.get_at(it.sh_name) == Some(name);
    elf.section_headers.iter().find(is_it).unwrap().file_range().unwrap()
}

#[apply(trial)]
fn a_damaged_unit_costs_no_other() {
    let spare = fixture("cpp/statics.c");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let object = folder.path().join("spare.o");
    build("cc", spare.to_str().unwrap(), &["-c", "-g", "-Dmain=spare"], &object);
    // Units lie in the order of the command line.
    let flags = ["-g", fixture("types/store.c").to_str().unwrap()].map(String::from);
    let cores =
        Workload::compile_with("cc", object.to_str().unwrap(), &[&flags[0], &flags[1]]).cores();
    let mut program = fs::read(cores.file("program")).unwrap();
    let start = section(&program, ".debug_info").start;
    let len = u32::from_le_bytes(program[start..][..4].try_into().unwrap()) as usize;
    for (from, byte) in [(len / 2, 0xff), (4, 0xee), (1, 0x01), (0, 0)] {
        program[start + from..start + len].fill(byte);
        fs::write(cores.file("program"), &program).unwrap();
        assert_typed_as_in_the_ledger(&cores);
    }
}

#[apply(trial)]
fn damaged_dwarf_changes_no_count() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for (cores, bytes) in
        [(store(&["-g", "-O2"]), 6), (shop(&["-g", "-O2"]), 600), (service(2), 1500)]
    {
        let (core, intact) = (cores.core("after"), fs::read(cores.file("program")).unwrap());
        let (info, leaked) = (section(&intact, ".debug_info"), count(&core, "leaked"));
        for _ in 0..6 {
            let mut damaged = intact.clone();
            for _ in 0..bytes {
                damaged[info.start + random.next_u32() as usize % info.len()] ^=
                    1 << (random.next_u32() % 8);
            }
            fs::write(cores.file("program"), damaged).unwrap();
            assert_says(text(&core, "why"), &["retainer"], &[]);
            assert_eq!(count(&core, "leaked"), leaked);
        }
    }
}

#[apply(trial)]
fn print_agrees_with_gdb() {
    let (cores, mut gdb) = (store(&["-g", "-O2"]), Command::new(tool("gdb")));
    require_success(Command::new(tool("gdb")).args(["-batch", "-ex", "python 1"]), "gdb's Python");
    gdb.current_dir(cores.file("")).args(["-nx", "-batch", "program", "after.core", "-x"]);
    gdb.arg(fixture("types/sample_values.py")).args(["-ex", "python sample('server', 100)"]);
    let said = Outcome::of(&mut gdb).stdout;
    let (commands, values): (String, Vec<&str>) = (said.lines())
        .filter_map(|line| line.strip_prefix("SAMPLE ")?.split_once(' '))
        .map(|(path, value)| (format!("print {path}\n"), value))
        .unzip();
    assert_eq!(values.len(), 100, "{said}");
    fs::write(cores.file("commands"), commands).unwrap();
    let answers =
        text(&cores.core("after"), &format!("source {}", cores.file("commands").display()));
    assert_eq!(Vec::from_iter(answers.lines()), values);
}

#[apply(trial)]
fn a_path_goes_on_through_the_struct_of_an_extension() {
    let (interpreter, headers) = (python("3.12"), toolbox("python/3.12/include/python3.12"));
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let flags = ["-g", "-shared", "-fPIC", "-I", headers.to_str().unwrap()];
    build("cc", "types/recorder.c", &flags, &folder.path().join("recorder.so"));
    let cores = Workload::script(&interpreter, "extension.py").args([folder.path()]).cores();
    let step = growth(&cores);
    assert_says(&step["retainers"][0]["name"], &["__main__.log", "entries"], &[]);
    assert_eq!(row(&step["types"], "struct entry")["count"], 3000);
}
