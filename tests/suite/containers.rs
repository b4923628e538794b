//! Cores in containers and pipes, and files that are no cores.

use std::fs;
use std::process::Command;

use crate::support::*;

const QUESTIONS: &str = "-c 'count used' -c 'count free' -c 'count leaked' -c 'summarize writable'";

/// A folder that holds `subject.core`.
struct Folder(Cores);

impl Folder {
    fn new() -> Folder {
        for packer in ["zstd", "lz4", "xz", "bzip2", "gzip", "tar", "zip", "python3", "bash"] {
            tool(packer);
        }
        let workload = Workload::compile("native/subject.c", &[]).args(["idle"]);
        Folder(workload.env("MALLOC_ARENA_MAX", "1").cores())
    }

    /// Runs shell commands, with `heapcore` and `apport` at hand and `tmp` for temporary files.
    fn run(&self, script: &str) -> Outcome {
        fs::create_dir_all(self.0.file("tmp")).unwrap();
        let prelude =
            r#"heapcore() { "$H" "$@"; }; apport() { python3 "$A" "$@"; }; C=subject.core"#;
        let mut shell = Command::new("bash");
        shell.args(["-ec", &format!("{prelude}; {script}")]).current_dir(self.0.file(""));
        shell.env("H", HEAPCORE).env("A", fixture("python/apport_report.py"));
        let outcome = Outcome::of(shell.env("TMPDIR", self.0.file("tmp")));
        assert_eq!(fs::read_dir(self.0.file("tmp")).unwrap().count(), 0, "{script} left files");
        outcome
    }

    fn assert_refused(&self, script: &str, cause: &str) {
        let outcome = self.run(&format!("{script} -c 'count used'"));
        let summary = (outcome.status, outcome.stdout.as_str(), outcome.stderr.lines().count());
        assert_eq!(summary, (2, "", 1), "{script}: {outcome:?}");
        assert!(outcome.stderr.contains(cause), "{script}: {outcome:?}");
    }
}

#[apply(trial)]
fn every_container_gives_the_plain_answer_from_a_file_and_from_a_pipe() {
    let folder = Folder::new();
    let plain = folder.run(&format!("heapcore $C {QUESTIONS}"));
    assert!(count(&folder.0.core("subject"), "used").0 > 6000, "{plain:?}");
    let in_two = |packer| format!("head -c 1000001 $C | {packer}; tail -c +1000002 $C | {packer}");
    let packers = ["zstd -q", "lz4 -q", "xz -1", "gzip", "bzip2"];
    let whole = packers.map(|packer| format!("{packer} <$C"));
    let others = [
        "cat $C",
        "zstd -q --long=30 <$C",
        "printf '\\x50\\x2a\\x4d\\x18\\0\\0\\0\\0'; zstd -q <$C",
        "lz4 -ql <$C",
        "apport gzip <$C",
        "apport zlib <$C | sed 's/$/\\r/'",
        "zstd -q <$C | apport raw",
        "apport raw <$C",
        "rm -f a.zip; zip -q a.zip program $A $C; cat a.zip",
        "zip -q - $A $C | cat",
        "tar cz program $C",
        "zstd -qf $C; zip -q - program $C.zst | xz -1 | gzip",
    ];
    for pack in whole.into_iter().chain(packers.map(in_two)).chain(others.map(String::from)) {
        assert_eq!(folder.run(&format!("({pack}) >packed")).status, 0, "{pack}");
        for open in ["heapcore packed", "cat packed | heapcore -"] {
            let outcome = folder.run(&format!("{open} {QUESTIONS}"));
            let found = (outcome.status, outcome.stdout, outcome.stderr);
            assert_eq!(found, (0, plain.stdout.clone(), String::new()), "{pack}; {open}");
        }
    }
}

#[apply(trial)]
fn subcommands_read_standard_input_and_named_pipes() {
    let folder = Folder::new();
    for (command, part) in [("why", "/types"), ("check", "/leaked"), ("diff $C", "/steps/0/used")] {
        let answer = |source| {
            let answer = folder.run(&format!("heapcore {command} {source} --json")).json();
            answer.pointer(part).unwrap().clone()
        };
        for source in ["- <$C", "<(gzip -1 <$C)"] {
            assert_eq!(answer(source), answer("$C"), "{command} {source}");
        }
    }
}

#[apply(trial)]
fn a_stream_that_is_cut_short_is_a_truncated_core() {
    let folder = Folder::new();
    let block = folder.0.said("block");
    for pack in [
        "zstd -q <$C",
        "lz4 -qB4 <$C",
        "xz -1 <$C",
        "gzip <$C",
        "bzip2 -1 <$C",
        "apport gzip <$C",
        "tar cz $C",
        "zip -q a.zip $C; cat a.zip",
        "zip -q - $C | cat",
    ] {
        folder.run(&format!("({pack}) >packed; truncate -s $(($(wc -c <packed) * 4 / 5)) packed"));
        let outcome = folder.run(&format!("heapcore packed -c 'dump {block} 8'"));
        assert!(outcome.stdout.contains("6565656565656565"), "{pack}: {outcome:?}");
        assert!(outcome.stderr.contains("the core is truncated"), "{pack}: {outcome:?}");
        assert_eq!(folder.run("heapcore -t packed").status, 1, "{pack}");
    }
}

#[apply(trial)]
fn a_wrong_checksum_and_a_second_core_are_reported() {
    let folder = Folder::new();
    let wrong_sum = "(gzip <$C | head -c -8; echo 1234567) | heapcore - -c 'count used'";
    assert!(folder.run(wrong_sum).stderr.contains("the packed data is damaged"));
    let two = "cp $C b.core; zip -q two.zip $C b.core; heapcore two.zip -c 'count used'";
    assert!(folder.run(two).stderr.contains("2 cores, and this is the first, subject.core"));
}

#[apply(trial)]
fn what_is_no_core_gets_one_clear_line() {
    let folder = Folder::new();
    for (script, cause) in [
        ("heapcore absent", "no such file"),
        ("heapcore tmp", "folder"),
        (": >empty; heapcore empty", "empty"),
        (": | heapcore -", "empty"),
        ("heapcore program", "executable"),
        ("gzip <program | heapcore -", "executable"),
        ("heapcore $A", "not an ELF core"),
        ("heapcore /dev/zero", "not an ELF core"),
        ("head -c 30 $C | heapcore -", "truncated"),
        ("head -c 64 $C | heapcore -", "truncated"),
        ("zstd -q <$C | head -c 20 | heapcore -", "truncated"),
        ("zip -q - program | heapcore -", "holds no ELF core"),
        ("zip -qP word locked.zip $C; heapcore locked.zip", "Password"),
        ("echo 'ProblemType: Bug' | heapcore -", "no CoreDump"),
    ] {
        folder.assert_refused(script, cause);
    }
    let core = fs::read(folder.0.core("subject")).unwrap();
    for (edits, cause) in [
        (&[(5, 2), (16, 0), (17, 4)][..], "big-endian"),
        (&[(18, 243)], "RISCV"),
        (&[(4, 1)], "32-bit X86_64"),
        (&[(7, 9)], "another operating system"),
    ] {
        let mut foreign = core.clone();
        edits.iter().for_each(|(offset, byte)| foreign[*offset] = *byte);
        fs::write(folder.0.file("foreign"), foreign).unwrap();
        folder.assert_refused("heapcore foreign", cause);
    }
}

#[apply(trial)]
fn unpacking_is_bounded() {
    let folder = Folder::new();
    folder.assert_refused("gzip -k $C; ulimit -f 100; heapcore $C.gz", "set TMPDIR");
    folder.assert_refused("TMPDIR=absent heapcore $C.gz", "set TMPDIR");
    folder.assert_refused(&format!("cat $C {}| heapcore -", "| gzip -1 ".repeat(9)), "limit");

    // Endless streams: one after a sound core, one after headers that announce 2 TiB.
    assert_eq!(folder.run("cat $C /dev/zero | zstd -q | heapcore - -c 'count used'").status, 0);
    let mut vast = fs::read(folder.0.core("subject")).unwrap();
    const FIRST_LOADS_OFFSET: usize = 64 + 56 + 8;
    vast[FIRST_LOADS_OFFSET..][..8].copy_from_slice(&(2u64 << 40).to_le_bytes());
    fs::write(folder.0.file("vast"), vast).unwrap();
    folder.assert_refused("cat vast /dev/zero | zstd -q | heapcore -", "more than 1.0 TiB");
}
