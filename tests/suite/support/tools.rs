//! Finds the programs that tests need. Each function ends a test that cannot have its program.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::require;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A program on `PATH`, or a file by its absolute path.
pub fn tool(name: &str) -> PathBuf {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.exists());
    require(found.is_some(), name);
    found.unwrap()
}

/// A file that a script in `scripts/toolbox/` installs.
pub fn toolbox(name: &str) -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".cache/heapcore-toolbox");
    let path = env::var_os("HEAPCORE_TOOLBOX").map_or_else(default, PathBuf::from).join(name);
    require(path.exists(), &format!("{name} in the toolbox"));
    path
}

/// A CPython by version, such as `3.12` or `3.14t`; `debian` is the system's stripped, static one.
pub fn python(version: &str) -> PathBuf {
    if version != "debian" {
        return toolbox(&format!("python/{version}/bin/python"));
    }
    require(Path::new("/etc/debian_version").exists(), "Debian's build of python3");
    tool("/usr/bin/python3")
}

/// Ends the test unless `probe`, which tries `what` out, succeeds.
pub fn require_success(probe: &mut Command, what: &str) {
    require(probe.output().is_ok_and(|output| output.status.success()), what);
}

/// A module of a Python 3, as it is found with an empty environment.
pub fn require_module(interpreter: &Path, module: &str) {
    // A folder that a package left behind imports too, but has no origin.
    let find = "import importlib.util, sys; assert importlib.util.find_spec(sys.argv[1]).origin";
    let mut probe = Command::new(interpreter);
    probe.env_clear().args(["-B", "-c", find, module]);
    require_success(&mut probe, &format!("{module} for {}", interpreter.display()));
}

/// Compiles a C or C++ file of `tests/fixtures/`.
pub fn build(compiler: &str, source: &str, flags: &[&str], output: &Path) {
    let command = |source: &Path, output: &Path| {
        let mut command = Command::new(tool(compiler));
        command.args(["-O1", "-pthread", "-o"]).arg(output).arg(source).args(flags);
        command
    };
    let built = command(&fixture(source), output).output().unwrap();
    let is_i386_program =
        (compiler.starts_with("i686") || flags.contains(&"-m32")) && !flags.contains(&"-shared");
    if !built.status.success() || is_i386_program {
        // The machine is at fault only if an empty program fares no better.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let empty = folder.path().join("empty");
        let text = empty.with_extension(Path::new(source).extension().unwrap());
        std::fs::write(&text, "#include <stdlib.h>\nint main(void) { return 0; }\n").unwrap();
        let what = format!("{compiler} with the headers and libraries for {flags:?}");
        require_success(&mut command(&text, &empty), &what);
        assert!(built.status.success(), "{source}: {}", String::from_utf8_lossy(&built.stderr));
        // With the ledger linked in, even this program writes a file.
        let mut run = Command::new(empty);
        require_success(run.current_dir(&folder), "a kernel that runs i386 programs");
    }
}
