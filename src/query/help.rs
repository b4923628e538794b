//! The `help` command.

use super::command::Verb;
use super::vocabulary::{COMMANDS, SETS, SWITCHES, VERBS, Word, names, unknown};
use crate::base::Result;

pub(super) fn help(topics: &[String]) -> Result<Vec<String>> {
    if topics.is_empty() {
        let mut lines: Vec<_> = COMMANDS.iter().map(line).collect();
        lines.extend([
            String::new(),
            "Start with `why`. Addresses, sizes and offsets are hexadecimal.".into(),
            "TYPE is a name from `summarize types`, a signature, %Pattern, - (no signature) or ? (unrecognized).".into(),
            "A PATH, such as `__main__.cache['a']`, goes wherever an ADDRESS does; `[*]` is all elements.".into(),
            "More: `help COMMAND`, `help sets`, `help switches`.".into(),
        ]);
        return Ok(lines);
    }
    Ok(topics
        .iter()
        .map(|topic| about(topic, topics.len() == 1))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

fn about(topic: &str, list_sets: bool) -> Result<Vec<String>> {
    let is_topic = |name: &str| {
        name.trim_start_matches('/').eq_ignore_ascii_case(topic.trim_start_matches('/'))
    };
    if let Some(command) = COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(topic))
    {
        let mut lines = vec![line(command), format!("Example: {}", command.meaning)];
        if let Some((_, verb)) =
            VERBS.iter().find(|(name, _)| *name == command.name).filter(|_| list_sets)
        {
            lines.extend([String::new(), "Its sets:".into()]);
            lines.extend(sets_of(*verb).map(line));
        }
        return Ok(lines);
    }
    let mut lines: Vec<_> =
        SETS.iter().filter(|set| topic == "sets" || is_topic(set.name)).map(line).collect();
    lines.extend(
        SWITCHES.iter().filter(|switch| topic == "switches" || is_topic(switch.name)).map(line),
    );
    if lines.is_empty() {
        return Err(unknown(
            "topic",
            topic,
            names(COMMANDS).chain(names(SETS)).chain(names(SWITCHES)),
        ));
    }
    Ok(lines)
}

pub fn sets_of(verb: Verb) -> impl Iterator<Item = &'static Word<super::command::Noun>> {
    SETS.iter().filter(move |set| set.meaning.allows(verb))
}

fn line<T>(word: &Word<T>) -> String {
    format!("  {:32}  {}", format!("{} {}", word.name, word.arguments), word.help)
}
