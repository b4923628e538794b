//! The Python package, on the native module that cargo has built. Its own tests are in python/tests/.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python");

/// A folder that has the package as a wheel would install it.
fn installed() -> TempDir {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let package = folder.path().join("heapcore");
    fs::create_dir(&package).unwrap();
    for entry in fs::read_dir(Path::new(SOURCE).join("heapcore")).unwrap().map(Result::unwrap) {
        let name = entry.file_name();
        if entry.path().is_file() && !name.to_string_lossy().ends_with(".so") {
            fs::copy(entry.path(), package.join(name)).unwrap();
        }
    }
    let built = std::env::current_exe().unwrap().with_file_name("lib_native.so");
    symlink(built, package.join("_native.abi3.so")).unwrap();
    folder
}

fn run(interpreter: &Path, arguments: &[&dyn AsRef<OsStr>]) -> String {
    require_ptrace();
    let (package, mut command) = (installed(), Command::new(interpreter));
    command.arg("-B").args(arguments).env_clear().current_dir(&package);
    let outcome =
        Outcome::of(command.envs([("PYTHONPATH", package.path()), ("TMPDIR", package.path())]));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
    outcome.stdout
}

#[apply(trial)]
fn its_own_tests_pass() {
    let interpreter = toolbox("readers/bin/python");
    run(&interpreter, &[&"-m", &"pytest", &"-p", &"no:cacheprovider", &format!("{SOURCE}/tests")]);
}

#[apply(trial)]
fn a_users_script_runs_under_the_oldest_and_the_newest_python() {
    let cores = Workload::script(&python("debian"), "python_service.py").args(["8000"]).cores();
    let script = format!("{SOURCE}/tests/user_script.py");
    for version in ["3.9", "3.15"] {
        let printed =
            run(&python(version), &[&script, &cores.core("before"), &cores.core("after")]);
        assert!(printed.trim_end().ends_with(" in __main__.hoard"), "{version}: {printed}");
    }
}
