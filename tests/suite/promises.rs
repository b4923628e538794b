//! What worked with release 48392a3 still works. Its binary recorded `tests/fixtures/released/`.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use heapcore::{Allocation, Core, Error};
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::Value;

use crate::support::*;

fn released(name: &str) -> PathBuf {
    fixture("released").join(name)
}

fn scratch_folder() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// All files and folders below `folder`.
fn tree(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| tree(&path).into_iter().chain([path])).collect()
}

/// Each key as `.rows[].count`, `.rows[].count: int` and `.rows[].count = 9`.
fn add_facts(path: &str, value: &Value, facts: &mut HashSet<String>) {
    let kind = match value {
        Value::Object(members) => {
            members.iter().for_each(|(key, it)| add_facts(&format!("{path}.{key}"), it, facts));
            "dict"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| add_facts(&format!("{path}[]"), item, facts));
            "list"
        }
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "int",
        Value::String(_) => "str",
        Value::Bool(_) => "bool",
        Value::Null => "null",
    };
    facts.extend([path.to_owned(), format!("{path}: {kind}")]);
    if !value.is_object() && !value.is_array() {
        facts.insert(format!("{path} = {value}"));
    }
}

/// What a script could observe of `WORD... [< FILE] [-c COMMAND]...`, in a folder of cores.
fn run(line: &str) -> HashSet<String> {
    let scratch = scratch_folder();
    let folder = scratch.path();
    for file in tree(&released("")).into_iter().chain(tree(&fixture("cores"))) {
        if let Some(name) = file.file_name().unwrap().to_str().unwrap().strip_suffix(".core.zst") {
            std::os::unix::fs::symlink(&file, folder.join(name)).unwrap();
        }
    }
    fs::write(folder.join("script"), "count leaked\n").unwrap();
    let inputs = tree(folder);

    let mut parts = line.split(" -c ");
    let start = parts.next().unwrap();
    let (words, input) = start.split_once(" < ").unwrap_or((start, "/dev/null"));
    let mut command = Command::new(HEAPCORE);
    command.args(words.split(' ')).args(parts.flat_map(|part| ["-c", part]));
    command.env_clear().current_dir(folder).stdin(File::open(folder.join(input)).unwrap());
    let Outcome { status, stdout, .. } = Outcome::of(&mut command);

    let mut facts = HashSet::from([format!("exit {status}")]);
    let written =
        |file: &PathBuf| format!("wrote {}", file.strip_prefix(folder).unwrap().display());
    facts.extend(tree(folder).difference(&inputs).map(written));
    facts.extend((!stdout.is_empty()).then(|| "prints".into()));
    for answer in stdout.lines().filter(|_| words.contains("--json")) {
        add_facts("", &serde_json::from_str(answer).expect(line), &mut facts);
    }
    facts
}

/// Each `$ ARGUMENTS` that `choose` returns must still give the facts below it, and may give more.
fn replay(transcript: &str, choose: impl Fn(&str) -> Option<String>) {
    let transcript = fs::read_to_string(released(transcript)).unwrap();
    let (mut runs, mut broken) = (0, String::new());
    for case in transcript.split("$ ").skip(1) {
        let (line, promised) = case.split_once('\n').unwrap();
        let Some(line) = choose(line) else { continue };
        let facts = run(&line);
        let lost: Vec<_> = promised.lines().filter(|fact| !facts.contains(fact.trim())).collect();
        if !lost.is_empty() {
            broken += &format!("$ {line}\n{}\n", lost.join("\n"));
        }
        runs += 1;
    }
    assert!(runs > 0 && broken.is_empty(), "of {runs} runs, these no longer give:\n{broken}");
}

#[apply(trial)]
fn flags_subcommands_and_exit_statuses() {
    replay("command_line.txt", |line| (!line.contains("PID")).then(|| line.into()));
}

#[apply(trial)]
fn the_flags_and_keys_of_capture() {
    require_ptrace();
    let mut process = Workload::new(tool("cat")).command.stdout(Stdio::null()).spawn().unwrap();
    let pid = process.id().to_string();
    replay("command_line.txt", |line| line.contains("PID").then(|| line.replace("PID", &pid)));
    process.wait().unwrap();
}

#[apply(trial)]
fn commands_sets_switches_and_json_keys() {
    replay("language.txt", |line| Some(line.into()));
}

#[apply(trial)]
fn the_keys_of_buffers_and_sites() {
    let program = Workload::script(&python("debian"), "../released/arrays.py");
    program.cores_by(|pid, core| {
        heapcore(&[&"capture", &pid.to_string(), &"-o", &core]);
        replay("arrays.txt", |line| Some(line.replace("CORE", core.to_str().unwrap())));
    });
}

/// The address and size of the blocks that `app.c` noted in one of these states, in address order.
fn ledger(states: &[&str]) -> BTreeSet<(u64, u64)> {
    let block = |line: &str| {
        let [state, address, size] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        states.contains(&state).then(|| (hex(address), size.parse().unwrap()))
    };
    fs::read_to_string(released("ledger.txt")).unwrap().lines().filter_map(block).collect()
}

#[apply(trial)]
fn a_captured_core_opens_whole() {
    let core = released("after.core.zst");
    let found = |set| BTreeSet::from_iter(blocks(&core, set));
    // libc's start-up allocates before the program can note it.
    let mut used = ledger(&["live", "leaked"]);
    let first = *used.first().unwrap();
    used.extend(blocks(&released("before.core.zst"), "used").into_iter().filter(|it| *it < first));
    assert_eq!(found("used"), used);
    assert_eq!(found("leaked"), ledger(&["leaked"]));
    assert_eq!(found("free").first(), ledger(&["free"]).first());
    let warnings = json(&core, "count leaked")["warnings"].take();
    assert_eq!(warnings.as_array().unwrap().len(), 1, "{warnings}");
    assert_says(warnings, &["/tmp/app/app"], &[]);
}

#[apply(trial)]
fn parquet_keeps_schema_1() {
    let folder = scratch_folder();
    heapcore(&[&"export", &released("after.core.zst"), &"--format=parquet", &"-o", &folder.path()]);
    // Beside the columns of each table, those whose values no better analysis would change.
    for (table, fixed) in [
        ("allocations", &["core_id", "address", "size", "state", "allocator", "reachability"][..]),
        ("references", &["core_id", "hold"]),
        ("retainers", &["core_id"]),
        ("cores", &["core_id", "schema_version", "file", "program", "build_id", "used_bytes"]),
    ] {
        let [old, new] = [&released("parquet"), folder.path()].map(|folder| {
            let file = File::open(folder.join(table).with_extension("parquet")).unwrap();
            SerializedFileReader::new(file).unwrap()
        });
        let [before, now] = [&old, &new].map(|file| file.metadata().file_metadata());
        for column in before.schema().get_fields() {
            assert!(now.schema().get_fields().contains(column), "{table} lost {column:?}");
        }
        for entry in before.key_value_metadata().unwrap() {
            assert!(now.key_value_metadata().unwrap().contains(entry), "{table} lost {entry:?}");
        }
        let rows = |file: SerializedFileReader<File>| -> BTreeSet<Vec<String>> {
            let rows = file.into_iter().map(|row| row.unwrap().into_columns().into_iter());
            let is_fixed = |(name, _): &(String, _)| fixed.contains(&name.as_str());
            rows.map(|row| row.filter(is_fixed).map(|(_, it)| it.to_string()).collect()).collect()
        };
        assert_eq!(rows(old), rows(new), "{table}");
    }
}

/// The release's example, with its arguments and its output led to the test.
mod example {
    use ::std::sync::Mutex;

    static OUTPUT: Mutex<String> = Mutex::new(String::new());

    macro_rules! print {
        ($($format:tt)*) => { OUTPUT.lock().unwrap().push_str(&format!($($format)*)) };
    }
    macro_rules! eprintln {
        ($($format:tt)*) => { note!($($format)*) };
    }
    mod std {
        pub use ::std::{cmp, error};
        pub mod env {
            pub fn args_os() -> impl Iterator<Item = std::ffi::OsString> {
                ["example".into(), crate::promises::released("after.core.zst").into()].into_iter()
            }
        }
    }
    include!("../fixtures/released/largest_blocks.rs");

    pub fn output() -> String {
        main().unwrap();
        OUTPUT.lock().unwrap().clone()
    }
}

#[apply(trial)]
fn the_example_program_names_the_largest_blocks() {
    let output = example::output();
    let row = |line: &str| {
        let (size, holder) = line.trim().split_once("  app+").expect(line);
        (size.parse().unwrap(), hex(holder))
    };
    let rows: Vec<(u64, u64)> = output.lines().map(row).collect();
    // `buffers` holds the ten largest blocks, the smallest first.
    let mut sizes = Vec::from_iter(ledger(&["live"]).into_iter().map(|(_, size)| size));
    sizes.sort();
    let expected = (0..10).map(|rank| (sizes.pop().unwrap(), rows[0].1 - 8 * rank));
    assert_eq!(rows, Vec::from_iter(expected));
}

#[apply(trial)]
fn the_library_keeps_its_items() {
    let (before, after) = (released("before.core.zst"), released("after.core.zst"));
    let before: heapcore::Result<Core> = Core::open_with_sysroot(before, ".");
    let after: heapcore::Result<Core, Error> = Core::open(after);
    let (before, after) = (before.unwrap(), after.unwrap());

    let all: Vec<Allocation> = after.allocations().unwrap().collect();
    let fields = |block: &Allocation| -> (u64, u64, bool, &'static str) {
        (block.address, block.size, block.is_used, block.allocator)
    };
    for (address, size) in ledger(&["live", "leaked"]) {
        assert!(all.iter().map(fields).any(|block| block == (address, size, true, "glibc")));
    }
    let leaked: Value = after.query("count leaked").unwrap();
    assert_eq!(leaked["count"], ledger(&["leaked"]).len());
    let text: String = after.query_text("count leaked").unwrap();
    assert_eq!(text, "2 allocations use 0x200 (512) bytes.\n");
    let change: Value = before.diff(&after).unwrap();
    assert_eq!(change["steps"][0]["leaked"]["bytes"], 512);
    let warnings: Vec<String> = after.warnings();
    assert_says(warnings.concat(), &["/tmp/app/app"], &[]);

    let Err(Error::File { path, problem }) = Core::open("absent") else { panic!("it opened") };
    assert_eq!(Error::File { path, problem }.to_string().split(": ").next(), Some("absent"));
    assert!(matches!(after.query("redirect on"), Err(Error::Command(_))));

    // These need only compile.
    fn has_traits<A, E, C>()
    where
        A: Copy + Eq + std::fmt::Debug + Send + Sync,
        E: std::error::Error + From<io::Error> + Send + Sync + 'static,
        C: Send,
    {
    }
    has_traits::<Allocation, Error, Core>();
    let _: [fn(String) -> Error; 2] = [Error::Command, Error::Resource];
    let _: (fn(io::Error) -> Error, Error) = (Error::Output, Error::Cancelled);
    let _: fn() -> std::process::ExitCode = heapcore::main;
}
