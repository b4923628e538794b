//! Rules for the source that the compiler does not hold it to.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::imports::Imports;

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

/// Shared types move down and dispatch moves up, until a folder can be read from the bottom.
#[apply(trial)]
fn no_folder_imports_in_a_circle() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let circles = Imports::read(&|file| fs::read_to_string(src.join(file)).ok()).circles();
    assert!(circles.is_empty(), "imports run in circles:\n\n{}", circles.join("\n\n"));
}

#[apply(trial)]
fn a_circle_is_found_however_its_names_are_reached() {
    const CLEAN: [(&str, &str); 5] = [
        ("lib.rs", "mod shop;"),
        (
            "shop/mod.rs",
            "mod cart; mod stock; pub use {cart::Cart, stock::Item}; struct Shop(Cart);",
        ),
        ("shop/cart.rs", "use super::Item; pub struct Cart(Item);"),
        ("shop/stock/mod.rs", "mod item; pub use item::Item;"),
        ("shop/stock/item.rs", "pub struct Item;"),
    ];
    let circles_with = |addition: &str| {
        let read = |file: &str| {
            let (_, code) = CLEAN.iter().find(|(name, _)| *name == file)?;
            Some(format!("{code} {}", if file.ends_with("item.rs") { addition } else { "" }))
        };
        Imports::read(&read).circles()
    };
    for harmless in [
        "",
        "#[cfg(test)] mod tests { use crate::shop::Cart; }",
        "/// See [`crate::shop::Cart`].\nfn price() {}",
    ] {
        assert_eq!(circles_with(harmless), [""; 0], "{harmless}");
    }
    for closing in [
        "use crate::shop::Cart;",
        "use crate::shop::cart::*;",
        "fn add(to: super::super::Cart) {}",
        "use crate::shop::cart::{self as basket}; fn add() { basket::Cart::new(); }",
        "fn add() { vec![(crate::shop::Cart::new(), 1)]; }",
    ] {
        let [circle] = &circles_with(closing)[..] else { panic!("{closing}") };
        assert!(circle.contains("cart -> stock: Item\n  stock -> cart: "), "{circle}");
    }
    let through_the_parent =
        "in src/shop/\n  cart -> stock: Item\n  mod.rs -> cart: Cart\n  stock -> mod.rs: Shop";
    assert_eq!(circles_with("use crate::shop::Shop;"), [through_the_parent]);
}

/// Text that is never made cannot be matched on.
#[apply(trial)]
fn the_graph_and_the_analyses_make_no_text_but_errors() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ["graph", "analysis"].map(|folder| sources(source.join(folder))).concat();
    assert!(files.len() > 40);
    let words_errors = ["analysis/paths/resolve.rs", "analysis/sites.rs"];
    for file in files {
        let code = fs::read_to_string(&file).unwrap();
        let code = code.split("#[cfg(test)]").next().unwrap();
        let makers = ["format!", "write!", "writeln!", ".to_string()", "units::"];
        let makes_text = makers.iter().any(|it| code.contains(it));
        let may = words_errors.iter().any(|it| file.ends_with(it));
        assert_eq!(makes_text, may, "{}: only render/ words results", file.display());
    }
}

/// Without Rust's own harness, the compiler drops such a function in silence.
#[apply(trial)]
fn no_test_has_the_built_in_attribute() {
    for file in sources(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite")) {
        let is_dropped = fs::read_to_string(&file).unwrap().contains(concat!("#[", "test]"));
        assert!(!is_dropped, "{}: mark tests with #[apply(trial)]", file.display());
    }
}
