//! What heapcore prints on the committed cores, to the byte. The truth is in the other tests:
//! these only show that something changed.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use memchr::memmem;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// Longer lists are cut in a JSON snapshot, so that it can be read.
const MOST_ITEMS: usize = 8;

/// The start of a note with a build-id of 20 bytes.
const BUILD_ID_NOTE: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";

/// Changes paths and build-ids, so that no binary or debug file of this machine is found.
fn estrange(bytes: &mut [u8]) {
    let mut edit = |mark: &[u8], change: fn(&mut [u8])| {
        let places: Vec<usize> = memmem::find_iter(bytes, mark).collect();
        places.into_iter().for_each(|at| change(&mut bytes[at..]));
    };
    for folder in [b"/usr/lib/", b"/usr/bin/"] {
        edit(folder, |path| path[..4].copy_from_slice(b"/nil"));
    }
    edit(BUILD_ID_NOTE, |note| note[BUILD_ID_NOTE.len()] ^= 0xff);
}

/// Unpacked fixtures in a folder of their own, so that no output has the checkout's path.
struct Pinned {
    program: &'static str,
    folder: TempDir,
}

impl Pinned {
    fn new(program: &'static str, source: &str, cores: &[&str]) -> Pinned {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let pinned = Pinned { program, folder };
        for core in cores {
            pinned.unpack(&format!("{source}/{core}.core.zst"), &format!("{core}.core"));
        }
        pinned
    }

    fn unpack(&self, packed: &str, name: &str) {
        let mut bytes = zstd::decode_all(File::open(fixture(packed)).unwrap()).unwrap();
        estrange(&mut bytes);
        self.write(name, &bytes);
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        // `diff` warns if the first file is the newer.
        File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }

    /// One snapshot of the text and one of the JSON that these command lines print.
    fn pin(&self, topic: &str, lines: &[impl AsRef<str>]) {
        let transcript = |option: &str| -> String {
            let run = |line: &_| run(self.folder.path(), &format!("{}{option}", str::trim(line)));
            lines.iter().map(AsRef::as_ref).map(run).collect::<Vec<_>>().join("\n")
        };
        let name = format!("{}_{topic}", self.program);
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(format!("{name}_json"), transcript(" --json"));
            insta::assert_snapshot!(format!("{name}_text"), transcript(""));
        });
    }

    /// As [`Pinned::pin`], for the command language. Other snapshots have the warnings.
    fn pin_commands(&self, topic: &str, core: &str, commands: &[&str]) {
        let lines: Vec<_> = commands.iter().map(|text| format!("-q {core} -c '{text}'")).collect();
        self.pin(topic, &lines);
    }
}

fn run(folder: &Path, line: &str) -> String {
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().current_dir(folder).arg("-c").arg(format!("\"$0\" {line}")).arg(HEAPCORE);
    let outcome = Outcome::of(&mut shell);
    let mut transcript = format!("$ heapcore {line}\n");
    if line.ends_with("--json") && !outcome.stdout.is_empty() {
        let mut json = outcome.json();
        shorten(&mut json);
        transcript += &format!("{json:#}\n");
    } else {
        transcript += &outcome.stdout;
    }
    transcript.extend(outcome.stderr.lines().map(|line| format!("[stderr] {line}\n")));
    transcript + &format!("[exit {}]\n", outcome.status)
}

fn shorten(value: &mut Value) {
    match value {
        Value::Array(items) => {
            if items.len() > MOST_ITEMS {
                let rest = items.split_off(MOST_ITEMS);
                items.push(format!("and {} more", rest.len()).into());
            }
            items.iter_mut().for_each(shorten);
        }
        Value::Object(fields) => fields.values_mut().for_each(shorten),
        _ => {}
    }
}

const SUMMARIES: [&str; 10] = [
    "summarize types",
    "summarize retainers",
    "summarize leaks",
    "summarize fragmentation",
    "summarize buffers /top 5",
    "summarize duplicates /top 5",
    "summarize sites /top 5",
    "summarize writable",
    "summarize used /maxsize 30 /top 4",
    "summarize used /minsize 4000",
];

/// `python/scratch_space.py`, by gcore.
fn scratch_space() -> Pinned {
    Pinned::new("scratch_space", "cores", &["start", "first", "second"])
}

#[apply(trial)]
fn reports_on_free_memory() {
    let cores = scratch_space();
    cores.pin("why", &["why first.core"]);
    cores.pin("check", &["check first.core"]);
    cores.pin("diff", &["diff start.core first.core second.core --top 3"]);
    cores.pin(
        "budgets",
        &[
            "diff start.core first.core --top 1 --max-growth 1M",
            "diff start.core first.core --top 1 --max-used-growth 1M --max-leaked-growth 0",
        ],
    );
}

#[apply(trial)]
fn commands_on_free_memory() {
    let cores = scratch_space();
    cores.pin_commands("summaries", "first.core", &SUMMARIES);
    cores.pin_commands("process", "first.core", &["describe threads", "describe allocators"]);
}

/// `pinned/shop.cpp`, by `heapcore capture`. Its binary is found only with `--sysroot bin`.
fn shop() -> Pinned {
    let pinned = Pinned::new("shop", "pinned", &["open", "busy", "late"]);
    pinned.unpack("pinned/shop.zst", "bin/shop");
    pinned
}

#[apply(trial)]
fn reports_on_cpp() {
    let cores = shop();
    cores.pin("why", &["why late.core --sysroot bin"]);
    cores.pin(
        "check",
        &[
            "check open.core --sysroot bin",
            "check late.core --sysroot bin",
            "check late.core --sysroot bin --suppress Partner --suppress-size 3000 --max-leaked 8K",
        ],
    );
    cores.pin("diff", &["diff open.core busy.core late.core --sysroot bin"]);
    cores.pin(
        "budgets",
        &[
            "diff open.core busy.core --sysroot bin --top 1 --max-growth 10M",
            "diff open.core busy.core --sysroot bin --top 1 --max-used-growth 1M --max-leaked-growth 0",
        ],
    );
}

#[apply(trial)]
fn reports_on_cpp_in_poor_conditions() {
    let cores = shop();
    cores.pin("no_binary", &["why late.core", "diff open.core busy.core --top 3"]);
    cores.pin("wrong_order", &["diff late.core open.core --sysroot bin --top 2"]);
    cores.write("cut.core", &fs::read(cores.folder.path().join("late.core")).unwrap()[..4 << 20]);
    cores.pin(
        "cut_short",
        &[
            "why cut.core --sysroot bin",
            "check cut.core --sysroot bin",
            "diff busy.core cut.core --sysroot bin --top 1 --max-leaked-growth 0",
        ],
    );
}

#[apply(trial)]
fn commands_on_cpp() {
    let (cores, core) = (shop(), "late.core --sysroot bin");
    cores.pin_commands("summaries", core, &SUMMARIES);
    cores.pin_commands("process", core, &["describe threads", "describe allocators"]);
    // In turn: a Book, an event, a survivor, the worker's block, the map, the Basket, a Partner.
    let commands = [
        "path 56511d0e1e40",
        "path 56511d0ac1f0",
        "path 56511dc09450",
        "path 7f32c4000b70",
        "describe 56511d0e8200",
        "explain 56511d074310",
        "explain 56511d4c8950",
    ];
    cores.pin_commands("blocks", core, &commands);
}

/// `pinned/service.py`, by gcore.
fn service() -> Pinned {
    Pinned::new("service", "pinned", &["before", "after"])
}

#[apply(trial)]
fn reports_on_python() {
    let cores = service();
    cores.pin("why", &["why after.core"]);
    cores.pin("check", &["check after.core"]);
    cores.pin("diff", &["diff before.core after.core --top 8 --max-leaked-growth 100K"]);
}

#[apply(trial)]
fn commands_on_python() {
    let (cores, core) = (service(), "after.core");
    cores.pin_commands("summaries", core, &SUMMARIES);
    cores.pin_commands("lost", core, &["summarize garbage", "count overcounted list"]);
    cores.pin_commands("process", core, &["describe threads", "describe allocators"]);
    // In turn: a thread's buffer, a row, an array's base, the dict, a Session, a Node, a leaked list.
    let commands = [
        "path 23ae1950",
        "path 23b9bb30",
        "describe 7ff98bc3d010",
        "describe 7ff98df83130",
        "explain 7ff98be9cdb0",
        "explain 7ff98bf428f0",
        "explain 7ff98bf58030",
    ];
    cores.pin_commands("blocks", core, &commands);
}
