//! The manual's examples print what it shows, and its links and reference are whole.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Where each Markdown link on a line leads, with its title.
fn links(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let targets = line.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.map(|target| {
        target.split_once(' ').map_or((target, ""), |(path, title)| (path, title.trim_matches('"')))
    })
}

/// A line without what differs from run to run: words with digits, their units, and spacing.
fn outline(line: &str) -> Vec<&str> {
    let varies = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit()) || ["B", "kB", "MB"].contains(word)
    };
    line.split_whitespace().filter(|word| !varies(word)).collect()
}

fn check_examples(page: &str) {
    let (mut cores, mut printed, mut checked) = (None, None, 0);
    for line in fs::read_to_string(root().join(page)).unwrap().lines() {
        if let Some((program, title)) = links(line).find(|(path, _)| path.ends_with(".py")) {
            let (mut words, script) = (title.split(' '), program.rsplit('/').next().unwrap());
            let interpreter = python(words.next().unwrap());
            let taken = Workload::script(&interpreter, script).args(words).cores();
            cores = Some(taken);
        } else if let Some(command) = line.strip_prefix("$ heapcore ") {
            let mut shell = Command::new("sh");
            shell.arg("-c").arg(format!("\"$0\" {command}")).arg(HEAPCORE);
            printed = Some(Outcome::of(shell.current_dir(cores.as_ref().unwrap().file(""))));
        } else if line == "```" {
            printed = None;
        } else if let Some(outcome) = printed.as_ref().filter(|_| line != "...") {
            let is_printed = outcome.stdout.lines().any(|real| outline(real) == outline(line));
            assert!(
                is_printed || line.is_empty(),
                "{page} shows\n{line}\nbut heapcore printed\n{}{}",
                outcome.stdout,
                outcome.stderr
            );
            checked += 1;
        }
    }
    assert!(checked > 10);
}

#[apply(trial)]
fn the_readme_shows_real_output() {
    check_examples("README.md");
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let arguments = readme
        .lines()
        .find_map(|line| line.trim().strip_prefix("cargo run --release -- "))
        .unwrap();
    let outcome =
        Outcome::of(Command::new(HEAPCORE).args(arguments.split(' ')).current_dir(root()));
    assert!(outcome.stdout.contains("Verdict: free."), "{outcome:?}");
}

#[apply(trial)]
fn the_hunts_show_real_output() {
    check_examples("docs/hunts.md");
}

#[apply(trial)]
fn every_link_leads_somewhere() {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in
        pages.filter(|page| page.extension().unwrap() == "md").chain([root().join("README.md")])
    {
        let text = fs::read_to_string(&page).unwrap();
        for (path, _) in
            text.lines().flat_map(links).filter(|(path, _)| !path.starts_with("https:"))
        {
            let file = page.parent().unwrap().join(path.split('#').next().unwrap());
            assert!(file.exists(), "{} links to {path}", page.display());
        }
    }
}

#[apply(trial)]
fn the_reference_has_every_command_set_and_switch() {
    let reference = fs::read_to_string(root().join("docs/commands.md")).unwrap();
    let help = text(&fixture("cores/start.core.zst"), "help\nhelp sets switches");
    let words: Vec<_> =
        help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(words.len() > 80);
    for word in words {
        let forms = [format!("| `{word}`"), format!("| `{word} "), format!("| `summarize {word}`")];
        assert!(forms.iter().any(|form| reference.contains(form)), "docs/commands.md lacks {word}");
    }
}
