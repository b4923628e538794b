//! Tab completion of commands, sets, types, switches, paths and files.

use std::sync::Arc;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::{Context, Helper, highlight::Highlighter, hint::Hinter, validate::Validator};

use crate::allocators::Allocator;
use crate::analysis::paths::Resolver;
use crate::query::vocabulary::{COMMANDS, SETS, SWITCHES, VERBS, names};
use crate::query::{script, sets_of};
use crate::render::escape;
use crate::snapshot::Snapshot;

pub(super) struct Completion {
    /// The current core's types, once some command has found them.
    pub types: Vec<String>,
    pub core: Arc<Snapshot>,
}

impl Completion {
    fn candidates(&self, before: &[&str], typed: &str) -> Vec<&str> {
        let verb = before.first().and_then(|first| VERBS.iter().find(|(name, _)| name == first));
        match (before, verb) {
            ([], _) => names(COMMANDS).collect(),
            (["help", ..], _) => {
                names(COMMANDS).chain(names(SETS)).chain(names(SWITCHES)).collect()
            }
            (["redirect"], _) => vec!["on", "off"],
            ([_], Some((_, verb))) => sets_of(*verb).map(|set| set.name).collect(),
            ([.., "/allocator"], _) => Allocator::ALL.map(Allocator::name).into(),
            ([.., "/cores"], _) => vec!["all"],
            ([.., "/sortby"], _) => vec!["bytes", "count"],
            ([.., "/setOperation"], _) => vec!["assign", "add", "subtract", "intersect"],
            ([.., last], _)
                if SWITCHES
                    .iter()
                    .any(|switch| switch.name == *last && switch.arguments == "BOOL") =>
            {
                vec!["true", "false"]
            }
            _ if typed.starts_with('/') => names(SWITCHES).collect(),
            ([_, _], Some(_)) => self.types.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }
}

/// Whether the next word is a path into the core.
fn takes_a_path(before: &[&str], typed: &str) -> bool {
    let takes = |arguments: &str| {
        arguments.split([' ', '[', ']']).any(|it| ["ADDRESS", "PATH"].contains(&it))
    };
    match before {
        [.., "/under"] => true,
        _ if typed.starts_with('/') => false,
        [command] => COMMANDS.iter().any(|it| it.name == *command && takes(it.arguments)),
        [_, set] => SETS.iter().any(|it| it.name == *set && takes(it.arguments)),
        _ => false,
    }
}

/// Whole paths with backslashes, however the start of one was typed.
fn files(typed: &str) -> rustyline::Result<Vec<Pair>> {
    /// Where rustyline would end the word.
    const BREAKS: &str = " \t\"\\'`@$><=;|&{(";
    let mut escaped = String::new();
    for character in script::path(typed).chars() {
        escaped.extend(BREAKS.contains(character).then_some('\\').into_iter().chain([character]));
    }
    Ok(FilenameCompleter::new().complete_path(&escaped, escaped.len())?.1)
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        if let Some(typed) = script::after_path_command(&line[..position]) {
            return Ok((position - typed.len(), files(typed)?));
        }
        let start = script::last_word_start(&line[..position]);
        let (before, typed): (Vec<&str>, _) =
            (line[..start].split_whitespace().collect(), &line[start..position]);

        let matching =
            self.candidates(&before, typed).into_iter().filter(|word| word.starts_with(typed));
        let mut pairs: Vec<Pair> = matching
            .map(|word| Pair { display: word.into(), replacement: format!("{word} ") })
            .collect();
        if pairs.is_empty() && takes_a_path(&before, typed) {
            // A failure will show when the command runs.
            let paths =
                Resolver::new(&self.core).and_then(|it| it.completions(typed)).unwrap_or_default();
            let paths = paths.iter().map(|path| escape(path).into_owned());
            pairs.extend(paths.map(|path| Pair { display: path.clone(), replacement: path }));
        }
        Ok((start, pairs))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}

impl Validator for Completion {}

impl Helper for Completion {}
