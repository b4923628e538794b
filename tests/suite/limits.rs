//! Signals and `ulimit`s end a run with a clear message, and leave nothing behind.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::*;

/// Each reads `core`.
const WRITERS: [&str; 5] = [
    "report core -o page.html",
    "export core --format pprof -o heap.pb.gz",
    "export core --format parquet -o one.parquet",
    "export core --format parquet -o new/tables",
    "core -c 'explain used /redirectSuffix all'",
];

/// A folder that holds only `core`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let packed = fs::File::open(fixture("cores/start.core.zst")).unwrap();
        fs::write(folder.path().join("core"), zstd::decode_all(packed).unwrap()).unwrap();
        Folder(folder)
    }

    /// Runs heapcore after the shell command `setup`.
    fn command(&self, setup: &str, arguments: &str) -> Command {
        // Tests that a script starts in the background inherit an ignored SIGINT.
        let mut shell = Command::new("env");
        shell.args(["--default-signal", "sh"]);
        shell.args(["-c", &format!("ulimit -c 0; {setup}; exec \"$0\" -q {arguments}"), HEAPCORE]);
        shell
            .current_dir(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        shell
    }

    fn assert_untouched(&self, output: &Output) {
        let files: Vec<_> =
            fs::read_dir(&self.0).unwrap().map(|file| file.unwrap().file_name()).collect();
        assert_eq!(files, ["core"], "{output:?}");
    }

    /// Returns once heapcore has a draft. Unless it redirects, it then waits for its core.
    fn start_writing(&self, setup: &str, writer: &str) -> Child {
        let mut child = self.command(setup, &writer.replace(" core", " -")).spawn().unwrap();
        let folder = self.0.path().canonicalize().unwrap();
        let descriptors = format!("/proc/{}/fd", child.id());
        let has_draft = || {
            let mut files = fs::read_dir(&descriptors).into_iter().flatten().flatten();
            files.any(|file| {
                fs::read_link(file.path())
                    .is_ok_and(|to| to.starts_with(&folder) && !to.ends_with("core"))
            })
        };
        while !has_draft() {
            assert!(child.try_wait().unwrap().is_none(), "{writer} ended too soon");
        }
        child
    }
}

#[apply(trial)]
fn a_signal_leaves_no_draft() {
    let folder = Folder::new();
    for writer in WRITERS {
        for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
            let mut child = folder.start_writing(":", writer);
            let _held_open = child.stdin.take();
            kill_process(Pid::from_child(&child), signal).unwrap();
            let output = child.wait_with_output().unwrap();
            assert_eq!(output.status.signal(), Some(signal.as_raw()), "{writer}: {output:?}");
            let is_said =
                output.stderr.starts_with(b"error: interrupted, so nothing was written to");
            assert_eq!(is_said, signal != Signal::KILL, "{writer}: {output:?}");
            folder.assert_untouched(&output);
        }
    }
}

#[apply(trial)]
fn an_ignored_signal_stays_ignored() {
    let folder = Folder::new();
    let mut child = folder.start_writing("trap '' HUP", WRITERS[1]);
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    let mut core = fs::File::open(folder.0.path().join("core")).unwrap();
    std::io::copy(&mut core, child.stdin.as_mut().unwrap()).unwrap();
    assert!(child.wait().unwrap().success() && folder.0.path().join("heap.pb.gz").exists());
}

#[apply(trial)]
fn a_file_size_limit_leaves_no_draft() {
    let folder = Folder::new();
    for writer in WRITERS {
        let output = folder.command("ulimit -f 1", writer).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{writer}: {output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("`ulimit -f`"), "{output:?}");
        folder.assert_untouched(&output);
    }
}

#[apply(trial)]
fn too_little_address_space_is_an_error_at_every_limit() {
    const STEP_KIB: usize = 700;
    const LOADER_FAILED: i32 = 127;
    let packed = format!("'{}' -c why --json", fixture("cores/start.core.zst").display());
    for arguments in [WRITERS[0], WRITERS[3], &packed, "check core --threads 8"] {
        let expected = Folder::new().command(":", arguments).output().unwrap();
        let folder = Folder::new();
        let run = |kib| folder.command(&format!("ulimit -v {kib}"), arguments).output().unwrap();
        let outputs = (8000..500_000).step_by(STEP_KIB).map(run);
        // The kernel and the loader come first, and heapcore cannot speak for them.
        let has_not_begun = |output: &Output| {
            output.status.code() == Some(LOADER_FAILED)
                || output.status.code().is_none() && output.stderr.is_empty()
        };
        let (mut outputs, mut refusals) = (outputs.skip_while(has_not_begun), 0);
        let first_success = outputs.find(|output| {
            let is_refused = output.status.code() == Some(2);
            if is_refused {
                assert!(
                    String::from_utf8_lossy(&output.stderr).contains("`ulimit -v`"),
                    "{output:?}"
                );
                folder.assert_untouched(output);
                refusals += 1;
            }
            !is_refused
        });
        assert_eq!(first_success, Some(expected), "{arguments}");
        assert!(refusals > 5, "{arguments}: {refusals}");
    }
}
