//! From the words of a command to a [`Command`].

use std::collections::BTreeMap;

use super::arguments::{Target, choice, decimal, hex};
use super::command::{
    Action, BlockSet, Bound, Command, Noun, Query, SetOperation, Side, Summary, Switches, Verb,
};
use super::rule::{Annotation, Rule};
use super::vocabulary::{COMMANDS, SETS, SWITCHES, VERBS, look_up, names, unknown};
use super::{lookalikes, script};
use crate::allocators::Allocator;
use crate::base::{Error, Result};

/// Each switch's values, by its name with the slash.
type Given<'a> = BTreeMap<&'static str, Vec<&'a str>>;

pub fn parse(text: &str) -> Result<Command> {
    let text = text.trim();
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let known = look_up(
        COMMANDS,
        "command",
        if first.eq_ignore_ascii_case("exit") { "quit" } else { first },
    )?;
    let usage = || {
        Error::command(format!(
            "usage: {} {}, as in `{}`",
            known.name, known.arguments, known.meaning
        ))
    };
    let unredirected = |action| {
        Ok(Command {
            action,
            file_suffix: known.name.into(),
            wants_file: false,
            warnings: Vec::new(),
        })
    };
    match (known.name, script::path(rest).as_str()) {
        ("open" | "source", "") => return Err(usage()),
        ("open", path) => return unredirected(Action::Open(path.into())),
        ("source", path) => return unredirected(Action::Source(path.into())),
        ("help", _) => {
            return unredirected(Action::Help(
                rest.split_whitespace().map(str::to_owned).collect(),
            ));
        }
        _ => {}
    }
    if known.name != "find" && rest.contains(" steps... ") {
        return Err(Error::command(
            "a path that leaves out steps leads nowhere; give its block's address",
        ));
    }
    let (words, mut given) = split_switches(script::words(rest)?, known.name == "find")?;
    let chosen_suffix = given.remove("/redirectSuffix").and_then(|values| values.last().copied());
    let switches = switches(&given)?;
    let action = match (known.name, words.as_slice()) {
        ("path", [address]) => Action::Path(Target::parse(address)?),
        ("dump", [address, size]) => Action::Dump {
            start: Target::parse(address)?,
            size: hex_size(size)?,
            ascii: switches.show_ascii,
        },
        // Names of types and functions have spaces.
        ("tree", words) => {
            Action::Tree { path: words.join(" "), depth: switches.depth, device: switches.device }
        }
        ("print", words @ [_, ..]) => Action::Print(words.join(" ")),
        ("find", words) if !words.concat().is_empty() => Action::Query(Box::new(Query {
            verb: Verb::List,
            subject: Noun::Blocks(BlockSet::Holding),
            target: Target::Address(0),
            numbers: [0; 2],
            type_name: None,
            text: words.join(" "),
            switches,
        })),
        ("why", []) => Action::Why,
        ("diff", []) => Action::Diff(None),
        ("diff", [before, after]) => {
            Action::Diff(Some((decimal(before)? as usize, decimal(after)? as usize)))
        }
        ("cores", []) => Action::Cores,
        ("use", [number]) => Action::Use(decimal(number)? as usize),
        ("redirect", [state]) => {
            Action::Redirect(choice("setting", state, &[("on", true), ("off", false)])?)
        }
        ("quit", []) => Action::Quit,
        (name, [set, rest @ ..]) => {
            let (_, verb) = VERBS.iter().find(|(verb, _)| *verb == name).ok_or_else(usage)?;
            Action::Query(Box::new(query((name, *verb), set, rest, switches)?))
        }
        _ => return Err(usage()),
    };
    if let Some(switch) = given.keys().find(|switch| !applies(switch, &action)) {
        let command =
            [known.name].iter().chain(words.first()).copied().collect::<Vec<_>>().join(" ");
        let place =
            if *switch != "/device" && given.contains_key("/device") { " on a device" } else { "" };
        return Err(Error::command(format!("`{switch}` does not apply to `{command}`{place}")));
    }
    let warnings = size_warnings(&action, &words, &given);
    let file_suffix =
        chosen_suffix.map_or_else(|| file_suffix(known.name, &words, &given), str::to_owned);
    Ok(Command {
        action,
        file_suffix: file_suffix.replace('/', "_"),
        wants_file: chosen_suffix.is_some(),
        warnings,
    })
}

fn size_warnings(action: &Action, words: &[&str], given: &Given<'_>) -> Vec<String> {
    let dumped = words.last().filter(|_| matches!(action, Action::Dump { .. }));
    let switches = SWITCHES.iter().filter(|switch| switch.arguments == "SIZE");
    let values = switches.flat_map(|switch| {
        given.get(switch.name).into_iter().flatten().map(|value| (value, switch.name == "/size"))
    });
    let sizes = values.chain(dumped.map(|size| (size, false)));
    sizes.filter_map(|(word, is_exact)| lookalikes::size_warning(word, is_exact)).collect()
}

/// The text of `find` may look like a switch.
fn split_switches(all: Vec<&str>, has_text: bool) -> Result<(Vec<&str>, Given<'_>)> {
    let (mut words, mut given, mut all) = (Vec::new(), Given::new(), all.into_iter());
    while let Some(word) = all.next() {
        if let Some(error) = lookalikes::dashed_switch(word).filter(|_| !has_text) {
            return Err(error);
        }
        if !word.starts_with('/') || (has_text && words.is_empty()) {
            words.push(word);
            continue;
        }
        let (name, value) =
            word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let switch = look_up(SWITCHES, "switch", name)?;
        let lacking = || {
            Error::command(format!("`{name}` needs a value: {} {}", switch.name, switch.arguments))
        };
        given
            .entry(switch.name)
            .or_default()
            .push(value.or_else(|| all.next()).ok_or_else(lacking)?);
    }
    Ok((words, given))
}

/// chap's: the words joined by `_`, then each switch in alphabetical order with its values.
fn file_suffix(command: &str, words: &[&str], given: &Given<'_>) -> String {
    let mut suffix = [&[command], words].concat().join("_");
    for (name, values) in given {
        suffix += &format!("::{}:{}", &name[1..], values.join(":"));
    }
    suffix
}

fn query(
    (verb_name, verb): (&str, Verb),
    set: &str,
    mut rest: &[&str],
    switches: Switches,
) -> Result<Query> {
    let (mut target, mut numbers) = (Target::Address(0), [0; 2]);
    let subject = match look_up(SETS, "set", set) {
        Ok(known)
            if known.meaning == Noun::Blocks(BlockSet::One)
                && rest.first().is_some_and(|word| is_type_name(word)) =>
        {
            // chap's guide writes `allocation TYPE` for `allocations TYPE`.
            Noun::Blocks(BlockSet::All)
        }
        Ok(known) => {
            let lacking =
                || Error::command(format!("usage: {verb_name} {} {}", known.name, known.arguments));
            let mut given = known
                .arguments
                .split_whitespace()
                .map(|_| rest.split_off_first().ok_or_else(lacking));
            if let Some(first) = given.next() {
                target = Target::parse(first?)?;
            }
            for (number, word) in numbers.iter_mut().zip(given) {
                *number = hex(word?)?;
            }
            known.meaning
        }
        Err(_) if Noun::Address.allows(verb) && is_target(set) => {
            target = Target::parse(set)?;
            Noun::Address
        }
        Err(unknown) => return Err(unknown),
    };
    if !subject.allows(verb) {
        let verbs: Vec<_> =
            VERBS.iter().filter(|(_, verb)| subject.allows(*verb)).map(|(name, _)| *name).collect();
        return Err(Error::command(format!(
            "cannot {verb_name} `{set}`; use {}",
            verbs.join(" or ")
        )));
    }
    if let Some(extra) = rest.first().filter(|_| !matches!(subject, Noun::Blocks(_))) {
        return Err(Error::command(format!("unexpected `{extra}` after `{set}`")));
    }
    // Type names may have spaces, as in `std::pair<int, int>`.
    Ok(Query {
        verb,
        subject,
        target,
        numbers,
        type_name: (!rest.is_empty()).then(|| rest.join(" ")),
        text: String::new(),
        switches,
    })
}

/// Whether a word that names no set is more likely an address or a path than a mistyped set.
fn is_target(word: &str) -> bool {
    hex(word).is_ok()
        || word.starts_with(|c: char| c.is_ascii_digit())
        || word.contains(['.', '[', '>', ':'])
        || names(SETS).all(|set| strsim::damerau_levenshtein(word, set) > set.len().div_ceil(4))
}

fn is_type_name(word: &str) -> bool {
    hex(word).is_err() && word.starts_with(|first: char| first.is_ascii_uppercase() || first == '%')
}

/// A switch that would be ignored is refused, so that no answer is to another question.
fn applies(switch: &str, action: &Action) -> bool {
    let Action::Query(query) = action else {
        return matches!(
            (action, switch),
            (Action::Dump { .. }, "/showAscii") | (Action::Tree { .. }, "/depth" | "/device")
        );
    };
    match (switch, query.subject) {
        ("/depth", _) => false,
        ("/device", Noun::Summary(summary)) => {
            use Summary::*;
            matches!(summary, Types | Retainers | Leaks | Buffers | Sites | Fragmentation)
        }
        (_, Noun::Blocks(set)) if query.switches.device.is_some() => {
            let is_plain =
                matches!(switch, "/device" | "/size" | "/minsize" | "/maxsize" | "/under");
            set != BlockSet::Holding
                && (is_plain
                    || switch == "/top" && query.verb == Verb::Summarize
                    || switch == "/cores" && matches!(query.verb, Verb::Count | Verb::Summarize))
        }
        ("/under", Noun::Summary(Summary::Types)) => true,
        ("/cores", _) => matches!(query.verb, Verb::Count | Verb::Summarize),
        ("/top", Noun::Summary(Summary::Signatures | Summary::StringUsers | Summary::Devices)) => {
            false
        }
        ("/top", Noun::Blocks(BlockSet::Holding)) => true,
        ("/top", _) => query.verb == Verb::Summarize,
        (_, Noun::Blocks(_)) | ("/allocator", Noun::Arenas | Noun::Ranges(_)) => true,
        ("/size" | "/minsize" | "/maxsize", Noun::Ranges(_) | Noun::Stacks) => true,
        ("/showUpTo" | "/showAscii", Noun::Address) => true,
        _ => false,
    }
}

fn switches(given: &Given<'_>) -> Result<Switches> {
    let mut all = Switches::default();
    let truth = |value| choice("truth value", value, &[("true", true), ("false", false)]);
    for (&name, value) in
        given.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, *value)))
    {
        match name {
            "/size" | "/minsize" | "/maxsize" => {
                let size = hex_size(value)?;
                if name != "/maxsize" {
                    all.min_size = all.min_size.max(Some(size));
                }
                if name != "/minsize" {
                    all.max_size = Some(all.max_size.map_or(size, |max| max.min(size)));
                }
            }
            "/allocator" => {
                all.allocator =
                    Some(choice("allocator", value, &Allocator::ALL.map(|a| (a.name(), a)))?)
            }
            "/minincoming" | "/maxincoming" => all.bounds.push(bound(name, Side::Incoming, value)?),
            "/minoutgoing" | "/maxoutgoing" => all.bounds.push(bound(name, Side::Outgoing, value)?),
            "/minfreeoutgoing" | "/maxfreeoutgoing" => {
                all.bounds.push(bound(name, Side::FreeOutgoing, value)?)
            }
            "/geometricSample" => all.sample_base = Some(decimal(value)?),
            "/extend" => all.rules.push(Rule::parse(value)?),
            "/commentExtensions" => all.comment_extensions = truth(value)?,
            "/skipTaintedReferences" => all.skip_tainted = truth(value)?,
            "/skipUnfavoredReferences" => all.skip_unfavored = truth(value)?,
            "/setOperation" => {
                use SetOperation::*;
                let operations = [
                    ("assign", Assign),
                    ("add", Add),
                    ("subtract", Subtract),
                    ("intersect", Intersect),
                ];
                all.set_operation = Some(choice("operation", value, &operations)?);
            }
            "/sortby" => {
                all.sort_by_bytes = choice("key", value, &[("bytes", true), ("count", false)])?
            }
            "/showUpTo" => all.show_up_to = Some(hex_size(value)?),
            "/showAscii" => all.show_ascii = truth(value)?,
            "/annotate" => all.annotations.push(Annotation::parse(value)?),
            "/top" => all.top = Some(decimal(value)? as usize),
            "/device" => all.device = Some(value.into()),
            "/under" => all.under = Some(value.into()),
            "/depth" => all.depth = Some(decimal(value)? as usize),
            "/cores" => all.all_cores = choice("value", value, &[("all", true)])?,
            _ => return Err(unknown("switch", name, std::iter::empty())),
        }
    }
    Ok(all)
}

fn bound(switch: &str, side: Side, value: &str) -> Result<Bound> {
    let (type_name, count) = value
        .rsplit_once('=')
        .map_or((None, value), |(name, count)| (Some(name.to_owned()), count));
    let count = decimal(count)?;
    Ok(Bound {
        side,
        type_name,
        counts: if switch.starts_with("/min") { count..=u64::MAX } else { 0..=count },
    })
}

fn hex_size(word: &str) -> Result<u64> {
    hex(word).map_err(|error| lookalikes::size_error(word).unwrap_or(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_in_the_help_parses() {
        for command in COMMANDS {
            parse(command.meaning).unwrap_or_else(|error| panic!("{}: {error}", command.meaning));
        }
    }

    #[test]
    fn files_are_named_as_chap_names_them() {
        let command =
            parse("show used A /extend A->B /commentExtensions true /extend B<-").unwrap();
        assert_eq!(command.file_suffix, "show_used_A::commentExtensions:true::extend:A->B:B<-");
    }

    #[test]
    fn errors_name_the_offending_word() {
        for (command, named) in [
            ("cuont used", "did you mean `count`"),
            ("count usde", "did you mean `used`"),
            ("count used /minsize 1g", "`1g`"),
            ("count used /minsze 10", "`/minsize`"),
            ("count used /size", "needs a value"),
            ("describe 7fzz", "`7fzz`"),
            ("count types", "use summarize"),
            ("summarize types /size 10", "does not apply"),
            ("list chain 10", "ADDRESS OFFSET"),
        ] {
            let error = parse(command).unwrap_err().to_string();
            assert!(error.contains(named), "{command}: {error}");
        }
    }
}
