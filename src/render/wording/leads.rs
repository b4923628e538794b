//! Leads, cycles and the places where tasks wait.

use std::fmt::{self, Display, Formatter};

use crate::analysis::Station;
use crate::analysis::leads::{Cluster, Cycle, HeadKind, Lead, Name};
use crate::analysis::retainers::{Heaviest, Retainer};
use crate::base::units::{commas, counted, entries};

/// C++ has names of any length.
const LONGEST_NAME: usize = 80;
const MOST_LINKS: usize = 6;

/// Such as `libz.so.1, deflate_slow and "inflate"`. It has no values.
pub fn lead(lead: &Lead) -> Option<String> {
    let spell = |name: &Name| match name {
        Name::Constant(text) => format!("{text:?}"),
        Name::Library(name) | Name::Symbol(name) | Name::Type(name) => {
            match name.floor_char_boundary(LONGEST_NAME) {
                end if end < name.len() => format!("{}...", &name[..end]),
                _ => name.clone(),
            }
        }
    };
    listed(lead.names.iter().map(spell).collect())
}

pub fn guess(lead: &Lead) -> Option<String> {
    (!lead.guesses.is_empty()).then(|| lead.guesses.join(" or "))
}

pub fn sample(lead: &Lead) -> Option<String> {
    listed(lead.samples.iter().map(ToString::to_string).collect())
}

fn listed(mut names: Vec<String>) -> Option<String> {
    let last = names.pop()?;
    Some(if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) })
}

/// Such as `, tied to libz.so.1`.
pub(super) fn tied_to(clues: &Lead) -> String {
    let guess = || guess(clues).map(|names| format!(", perhaps from {names}"));
    lead(clues).map(|names| format!(", tied to {names}")).or_else(guess).unwrap_or_default()
}

pub(super) fn in_pieces(piece: Option<u64>) -> String {
    piece.map(|bytes| format!(", in pieces of {bytes} bytes")).unwrap_or_default()
}

/// The sentences that a finding has for a lead, each after a space.
pub(super) fn lead_sentences(clues: &Lead) -> String {
    let names = lead(clues).map(|names| format!(" It is tied to {names}."));
    let sample = sample(clues).map(|text| {
        format!(" It holds values such as {text}{}", if text.ends_with('.') { "" } else { "." })
    });
    let guess =
        guess(clues).map(|names| format!(" It may come from {names}, but that is a guess."));
    names.into_iter().chain(guess).chain(sample).collect()
}

/// The steps from a row to where most of it lies, and what is there.
pub fn heaviest(retainer: &Retainer) -> Option<String> {
    let Heaviest { shape, type_name, lengths } = retainer.heaviest.as_ref()?;
    let way = match shape.root == retainer.shape.root {
        true => {
            shape.hops.iter().skip(retainer.shape.hops.len()).map(ToString::to_string).collect()
        }
        false => shape.to_string(),
    };
    Some(with_facts(way.trim_start(), [type_name.clone(), change_of_length(*lengths)]))
}

/// Such as `cache  (dict, 20 entries)`.
pub fn with_facts(name: &str, facts: impl IntoIterator<Item = Option<String>>) -> String {
    match facts.into_iter().flatten().collect::<Vec<_>>() {
        none if none.is_empty() => name.into(),
        facts => format!("{name}  ({})", facts.join(", ")),
    }
}

/// Such as `20 -> 200 entries`.
pub fn change_of_length((before, after): (Option<u64>, Option<u64>)) -> Option<String> {
    Some(before.map_or(String::new(), |length| commas(length) + " -> ") + &entries(after?))
}

/// Such as `list of 64 bytes` or `text of 24 to 520 bytes`.
impl Display for HeadKind {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let untyped = if self.is_text { "text" } else { "unrecognized" };
        write!(out, "{} of {}", self.type_name.as_deref().unwrap_or(untyped), sizes(self))
    }
}

fn sizes(kind: &HeadKind) -> String {
    match kind.sizes {
        [least, most] if least == most => format!("{least} bytes"),
        [least, most] => format!("{least} to {most} bytes"),
    }
}

/// What follows "so many `blocks`": the type or the sizes of those that head them.
pub(super) fn led_by_heads(Cluster { kind, heads, .. }: &Cluster, blocks: u64) -> String {
    let noun = if kind.is_text { "string" } else { "block" };
    match &kind.type_name {
        Some(name) => format!(", led by {name}"),
        None if blocks == 1 => String::new(),
        None if *heads >= blocks && !kind.is_text => format!(", each of {}", sizes(kind)),
        None => format!(", led by {} of {}", counted(*heads, noun), sizes(kind)),
    }
}

/// Such as `app.Node.children -> ndarray[*] -> Node, hidden by numpy.ndarray`.
impl Display for Cycle {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let short = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
        for (number, (type_name, steps)) in self.links.iter().take(MOST_LINKS).enumerate() {
            write!(out, "{}", if number == 0 { type_name.clone() } else { short(type_name) })?;
            steps.iter().take(MOST_LINKS).try_for_each(|step| step.fmt(out))?;
            write!(out, " -> ")?;
        }
        if self.links.len() > MOST_LINKS {
            write!(out, "{} more -> ", commas((self.links.len() - MOST_LINKS) as u64))?;
        }
        write!(out, "{}", short(self.start()))?;
        self.hidden_by.iter().try_for_each(|hider| write!(out, ", hidden by {hider}"))
    }
}

/// Such as `__main__.poll (app.py:4), in asyncio.tasks.sleep`.
impl Display for Station {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.function)?;
        let file = self.location.as_deref().and_then(|path| path.rsplit('/').next());
        file.iter().try_for_each(|file| write!(out, " ({file})"))?;
        self.inside.iter().try_for_each(|inner| write!(out, ", in {inner}"))
    }
}
