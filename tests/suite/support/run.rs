//! Runs heapcore as a user would.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

pub const HEAPCORE: &str = env!("CARGO_BIN_EXE_heapcore");

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Outcome {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        let status = output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status));
        Outcome { status, stdout, stderr }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }
}

/// `heapcore(&[&"diff", &before, &after])`
pub fn heapcore(arguments: &[&dyn AsRef<OsStr>]) -> Outcome {
    let outcome = Outcome::of(Command::new(HEAPCORE).args(arguments));
    let words: Vec<&OsStr> = arguments.iter().map(AsRef::as_ref).collect();
    if outcome.status == 0 && words.contains(&OsStr::new("why")) {
        follow_suggestions(&words, &outcome);
    }
    outcome
}

/// Whichever test asks `why`, the command of each finding must give a short answer that is not empty.
fn follow_suggestions(words: &[&OsStr], why: &Outcome) {
    let commands: Vec<String> = match serde_json::from_str::<Value>(&why.stdout) {
        Ok(result) => {
            let findings = result["findings"].as_array().into_iter().flatten();
            // Those with a pid are for another member of the family.
            findings
                .filter(|it| it["pid"].is_null())
                .map(|it| it["command"].as_str().unwrap().to_owned())
                .collect()
        }
        Err(_) => why
            .stdout
            .lines()
            .filter_map(|line| Some(line.split_once("See `")?.1.strip_suffix("`.")?.to_owned()))
            .collect(),
    };
    // What is left is the core, and how to open it.
    let mut core = words.to_vec();
    while let Some(at) = core.iter().position(|word| *word == "-c") {
        core.drain(at..=at + 1);
    }
    core.retain(|word| *word != "why" && *word != "--json");
    for command in commands {
        let answer =
            succeeded(Outcome::of(Command::new(HEAPCORE).args(&core).args(["-c", &command])))
                .stdout;
        let is_empty =
            answer.is_empty() || answer.starts_with("None found") || answer.starts_with("0 ");
        assert!(!is_empty && answer.lines().count() <= 60, "`{command}` gives\n{answer}");
    }
}

fn succeeded(outcome: Outcome) -> Outcome {
    assert_eq!(outcome.status, 0, "{outcome:?}");
    outcome
}

/// What a command of the command language prints. It must succeed.
pub fn text(core: &Path, command: &str) -> String {
    succeeded(heapcore(&[&core, &"-c", &command])).stdout
}

/// As [`text`], with `--json`.
pub fn json(core: &Path, command: &str) -> Value {
    succeeded(heapcore(&[&core, &"--json", &"-c", &command])).json()
}

/// The number and the bytes of a set, such as `used /allocator glibc`.
pub fn count(core: &Path, set: &str) -> (u64, u64) {
    let totals = json(core, &format!("count {set}"));
    (totals["count"].as_u64().unwrap(), totals["bytes"].as_u64().unwrap())
}

/// The address and size of each block of a set, in address order.
pub fn blocks(core: &Path, set: &str) -> Vec<(u64, u64)> {
    let block = |line: &str| {
        let (address, size) = line.split_once(" allocation at ")?.1.split_once(" of size ")?;
        Some((hex(address), hex(size)))
    };
    text(core, &format!("list {set}")).lines().filter_map(block).collect()
}

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap()
}

/// The exit status and the JSON of `heapcore check`.
pub fn check(core: &Path, options: &[&str]) -> (i32, Value) {
    let outcome =
        Outcome::of(Command::new(HEAPCORE).args(["check", "--json"]).arg(core).args(options));
    (outcome.status, outcome.json())
}

/// The one step of `heapcore diff --json`.
pub fn step(before: &Path, after: &Path) -> Value {
    succeeded(heapcore(&[&"diff", &before, &after, &"--json"])).json()["steps"][0].take()
}

#[track_caller]
pub fn assert_says(text: impl ToString, present: &[&str], absent: &[&str]) {
    let text = text.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    present.iter().for_each(|words| assert!(text.contains(words), "no {words:?} in {text}"));
    absent.iter().for_each(|words| assert!(!text.contains(words), "{words:?} in {text}"));
}

/// That a number of a result is within so many percent of the truth.
#[track_caller]
pub fn assert_near(found: &Value, truth: u64, percent: u64) {
    let is_near = found.as_u64().is_some_and(|it| it.abs_diff(truth) <= truth * percent / 100);
    assert!(is_near, "{found} is not within {percent}% of {truth}");
}

/// The object of a list that has this value under this key.
#[track_caller]
pub fn having<'a>(list: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    let found = list.as_array().into_iter().flatten().find(|it| it[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value} in {list}"))
}

/// Runs `heapcore` with mounts of its own, after these shell commands.
pub fn after_mounting(commands: &str) -> Command {
    let unshared = |script: &str| {
        let mut command = Command::new(super::tool("unshare"));
        command.args(["--mount", "sh", "-ec", script, "sh"]);
        command
    };
    super::require_success(&mut unshared("true"), "permission to use unshare");
    let mut command = unshared(&format!("{commands}\nexec \"$@\""));
    command.arg(HEAPCORE);
    command
}

/// Writes zeros over memory of one segment in a core.
pub fn erase(core: &Path, address: u64, len: u64) {
    let mut bytes = std::fs::read(core).unwrap();
    let loads = goblin::elf::Elf::parse(&bytes).unwrap().program_headers;
    let load = loads.iter().find(|load| load.vm_range().contains(&(address as usize))).unwrap();
    bytes[(load.p_offset + address - load.p_vaddr) as usize..][..len as usize].fill(0);
    std::fs::write(core, bytes).unwrap();
}

/// The report and the profile both have `name`, and the tables can be written.
pub fn assert_exports_have(core: &Path, name: &str) {
    let [report, profile, tables] = ["html", "pb.gz", "tables"].map(|it| core.with_extension(it));
    succeeded(heapcore(&[&"report", &core, &"-o", &report]));
    succeeded(heapcore(&[&"export", &core, &"--format", &"pprof", &"-o", &profile]));
    succeeded(heapcore(&[&"export", &core, &"--format", &"parquet", &"-o", &tables]));
    assert!(std::fs::read_to_string(report).unwrap().contains(name));
    let unpacked = Command::new("gzip").arg("-dc").arg(profile).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&unpacked).contains(name));
    assert!(std::fs::read_dir(tables).unwrap().count() > 0);
}

/// Their names, sorted.
pub fn files_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
