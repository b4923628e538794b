//! Finds the programs that tests need. A missing one is reported, and fails the test in CI.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Says that a test cannot run. Returns `None`, for the test to return on.
pub fn missing<T>(what: &str) -> Option<T> {
    assert!(env::var_os("CI").is_none(), "{what} is missing, and CI may skip nothing");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // Written past the test harness, which hides what a passing test prints.
    let notice = format!("SKIPPED {test}: {what} is missing (see docs/development.md)\n");
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
    None
}

/// A program on `PATH`, or a file by its absolute path.
pub fn tool(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.exists());
    found.or_else(|| missing(name))
}

/// A file that a script in `scripts/toolbox/` installs.
pub fn toolbox(name: &str) -> Option<PathBuf> {
    let default = || env::home_dir().unwrap_or_default().join(".cache/heapcore-toolbox");
    let path = env::var_os("HEAPCORE_TOOLBOX").map_or_else(default, PathBuf::from).join(name);
    if path.exists() { Some(path) } else { missing(&format!("{name} in the toolbox")) }
}

/// A CPython by version, such as `3.12` or `3.14t`; `debian` is the system's stripped, static one.
pub fn python(version: &str) -> Option<PathBuf> {
    match version {
        "debian" => tool("/usr/bin/python3"),
        _ => toolbox(&format!("python/{version}/bin/python")),
    }
}
