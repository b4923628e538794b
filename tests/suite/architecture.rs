//! Rules for the source that the compiler does not hold it to.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
    entries.flat_map(|entry| sources(entry.unwrap().path())).collect()
}

/// A module imports only from those before it in docs/architecture.md.
#[apply(trial)]
fn imports_run_in_one_direction() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let layer = |line| {
        Some(
            str::strip_prefix(line, "| `")?
                .split_once('`')?
                .0
                .trim_end_matches(".rs")
                .trim_end_matches('/'),
        )
    };
    let layers: Vec<&str> = manual
        .split("\n## ")
        .find(|part| part.starts_with("Modules"))
        .unwrap()
        .lines()
        .filter_map(layer)
        .collect();
    let rank = |name: &str| layers.iter().position(|layer| *layer == name);

    let mut imports = 0;
    for file in sources(root.join("src"))
        .iter()
        .filter(|file| file.extension().is_some_and(|kind| kind == "rs"))
    {
        let top = file.strip_prefix(root.join("src")).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("docs/architecture.md lacks {module}"));
        let code = fs::read_to_string(file).unwrap();
        for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                let is_allowed = rank(used).is_some_and(|used| used <= own);
                assert!(is_allowed, "{} imports against the grain: {line}", file.display());
                imports += 1;
            }
        }
    }
    assert!(imports > 100);
}

/// Without Rust's own harness, the compiler drops such a function in silence.
#[apply(trial)]
fn no_test_has_the_built_in_attribute() {
    for file in sources(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite")) {
        let is_dropped = fs::read_to_string(&file).unwrap().contains(concat!("#[", "test]"));
        assert!(!is_dropped, "{}: mark tests with #[apply(trial)]", file.display());
    }
}
