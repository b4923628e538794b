//! Python objects, against what each process says of itself.

mod data_frames;
mod devices;
mod hunts;
mod libraries;
mod platforms;
mod versions;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Workload, heapcore, python, toolbox};

/// A script of `tests/fixtures/python/`, on an interpreter with these options.
fn script(version: &str, options: &[&str], name: &str) -> Workload {
    let interpreter = match version {
        "debug" => crate::support::tool("python3-dbg"),
        "readers" => toolbox("readers/bin/python"),
        "science" => toolbox("python/science/bin/python"),
        _ => python(version),
    };

    // Smaller reserves and fewer threads make smaller cores.
    let workload = Workload::script_with(&interpreter, options, name);
    let workload = workload.env("MIMALLOC_ARENA_RESERVE", "32M").env("MALLOC_ARENA_MAX", "1");
    workload.env("OPENBLAS_NUM_THREADS", "1").env("OMP_NUM_THREADS", "1")
}

/// The answers to several commands, from one run.
fn ask(core: &Path, commands: impl IntoIterator<Item: AsRef<str>>) -> Vec<Value> {
    let commands: Vec<String> = commands.into_iter().map(|text| text.as_ref().to_owned()).collect();
    let mut arguments: Vec<&dyn AsRef<OsStr>> = vec![&core, &"--json"];
    arguments.extend(commands.iter().flat_map(|command| [&"-c" as &dyn AsRef<OsStr>, command]));
    let outcome = heapcore(&arguments);
    assert_eq!(outcome.status, 0, "{outcome:?}");
    // Callers zip the answers with what they expect, which would hide a missing one.
    assert_eq!(outcome.stdout.lines().count(), commands.len(), "{}", outcome.stderr);
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The row of a table whose name has this in it.
fn row<'a>(table: &'a Value, part: &str) -> &'a Value {
    let mut rows = table["rows"].as_array().unwrap().iter();
    let found = rows.find(|row| row["name"].as_str().unwrap().contains(part));
    found.unwrap_or_else(|| panic!("no row has {part}: {table}"))
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Replaces every `from` in a core with `to`, which is as long.
fn rewrite(core: &Path, pairs: &[(&[u8], &[u8])]) {
    let mut bytes = fs::read(core).unwrap();
    for (from, to) in pairs {
        let places: Vec<usize> = memchr::memmem::find_iter(&bytes, from).collect();
        assert!(!places.is_empty());
        places.into_iter().for_each(|at| bytes[at..at + to.len()].copy_from_slice(to));
    }
    fs::write(core, bytes).unwrap();
}

/// Makes a core look as if it came from a machine whose binaries are not here.
fn lose_binaries(core: &Path) {
    rewrite(core, &[(b"/lib/", b"/lob/"), (b"/bin/", b"/bun/")]);
}
