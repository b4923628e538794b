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

/// One arena of pymalloc. Where the arenas lie decides whether a run needs another.
const ARENA: f64 = 1_048_576.0;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Text(&'a str),
    Address,
    /// Written in kB or MB.
    Size(f64),
    Percent(f64),
    Number(f64),
}

impl Token<'_> {
    /// The tolerances are those of docs/development.md.
    fn agrees(self, printed: Token) -> bool {
        match (self, printed) {
            (Token::Size(a), Token::Size(b)) => (a - b).abs() <= ARENA.max(a * 0.05),
            (Token::Percent(a), Token::Percent(b)) => (a - b).abs() <= 5.0,
            (Token::Number(a), Token::Number(b)) => (a - b).abs() <= f64::max(40.0, a * 0.1),
            _ => self == printed,
        }
    }
}

/// The first token of a text that starts with no space, and what follows it.
fn first_token(text: &str) -> (Token<'_>, &str) {
    let run = |is_in: fn(char) -> bool| text.find(|c| !is_in(c)).unwrap_or(text.len());
    let (word, rest) = text.split_at(run(|c| c.is_alphanumeric() || c == '_'));
    let digits = word.trim_start_matches("0x");
    match u64::from_str_radix(digits, 16) {
        Ok(_) if digits.len() == 12 => return (Token::Address, rest),
        Ok(number) if digits != word => return (Token::Number(number as f64), rest),
        _ => {}
    }
    let figure = text[..run(|c| "0123456789,.".contains(c))].trim_end_matches([',', '.']);
    let Some(number) = figure.replace(',', "").parse().ok().filter(|_| !word.is_empty()) else {
        let (text, rest) = text.split_at(text.ceil_char_boundary(word.len().max(1)));
        return (Token::Text(text), rest);
    };
    let rest = &text[figure.len()..];
    let units = [
        ("%", Token::Percent(number)),
        (" kB", Token::Size(number * 1e3)),
        (" MB", Token::Size(number * 1e6)),
    ];
    let with_unit = units.iter().find_map(|(unit, token)| Some((*token, rest.strip_prefix(unit)?)));
    with_unit.unwrap_or((Token::Number(number), rest))
}

fn tokens(line: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() {
        let (token, after) = first_token(rest);
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

fn is_example_of(shown: &str, printed: &str) -> bool {
    fn agree(shown: &[Token], printed: &[Token]) -> bool {
        // A table leaves a cell of 0 bytes blank.
        let may_be_blank =
            |line: &[Token]| line.first().is_some_and(|a| a.agrees(Token::Size(0.0)));
        let goes_on = match (shown, printed) {
            ([], []) => true,
            ([a, shown @ ..], [b, printed @ ..]) => a.agrees(*b) && agree(shown, printed),
            _ => false,
        };
        goes_on
            || (may_be_blank(shown) && agree(&shown[1..], printed))
            || (may_be_blank(printed) && agree(shown, &printed[1..]))
    }
    let [shown, printed] = [shown, printed].map(|line| line.replace("<1%", "0%"));
    agree(&tokens(&shown), &tokens(&printed))
}

#[apply(trial)]
fn an_example_may_differ_by_noise_but_not_by_a_wrong_figure() {
    let shown = "+35.5 MB 114.7 kB <1% 93% 600,002 float64 0xfa00 of 710 B. See 0x7fef0b42f3b0.";
    let agrees = |(from, to)| {
        assert!(shown.contains(from), "{from}");
        is_example_of(shown, &shown.replace(from, to))
    };
    let noise = [
        ("35.5 MB", "36.6 MB"),
        ("114.7 kB", "1.1 MB"),
        ("114.7 kB", ""),
        ("<1%", "4.1 kB 1%"),
        ("93%", "95%"),
        ("600,002", "600,120"),
        ("7fef0b42f3b0", "55d300001230"),
    ];
    noise.into_iter().for_each(|change| assert!(agrees(change), "{change:?}"));
    let mistakes = [
        ("35.5 MB", "38.0 MB"),
        ("35.5 MB", "35.5 kB"),
        ("35.5 MB", ""),
        ("+", "-"),
        ("114.7 kB", "2.0 MB"),
        ("93%", "85%"),
        ("600,002", "500,002"),
        ("600,002", ""),
        ("float64", "float32"),
        ("0xfa00", "0xa00"),
        ("710 B", "900 B"),
    ];
    mistakes.into_iter().for_each(|change| assert!(!agrees(change), "{change:?}"));
}

fn check_examples(page: &str) {
    let (mut cores, mut printed, mut checked) = (None, None, 0);
    for line in fs::read_to_string(root().join(page)).unwrap().lines() {
        if let Some((program, title)) = links(line).find(|(path, _)| path.ends_with(".py")) {
            let (mut words, script) =
                (title.split(' '), program.split_once("fixtures/python/").unwrap().1);
            let interpreter = python(words.next().unwrap());
            let taken = Workload::script(&interpreter, script).args(words).cores();
            cores = Some(taken);
        } else if let Some(command) = line.strip_prefix("$ heapcore ") {
            let mut shell = Command::new("sh");
            shell.arg("-c").arg(format!("\"$0\" {command}")).arg(HEAPCORE);
            printed = Some((Outcome::of(shell.current_dir(cores.as_ref().unwrap().file(""))), 0));
        } else if line == "```" {
            printed = None;
        } else if let Some((outcome, seen)) =
            printed.as_mut().filter(|_| !["", "..."].contains(&line))
        {
            let mut unseen = outcome.stdout.lines().skip(*seen);
            let Some(skipped) = unseen.position(|real| is_example_of(line, real)) else {
                panic!(
                    "{page} shows\n{line}\nbut heapcore printed\n{}{}",
                    outcome.stdout, outcome.stderr
                )
            };
            *seen += skipped + 1;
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
