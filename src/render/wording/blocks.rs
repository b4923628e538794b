//! What `describe` and `explain` say of a block.

use super::languages;
use super::places::location;
use crate::allocators::State;
use crate::analysis::annotations::Meaning;
use crate::analysis::explanation::{CountAudit, Explanation, FirstReferrers, Referrer};
use crate::analysis::values::Preview;
use crate::graph::Tier;
use crate::objects::{Evidence, SignatureSource};
use crate::query::answer::{BlockReport, Status};

pub fn status(status: Status) -> &'static str {
    match status {
        Status::Used => "Used",
        Status::Free => "Free",
        Status::Anchored => "Anchored",
        Status::Leaked => "Leaked",
        Status::Unreferenced => "Unreferenced",
    }
}

pub fn signature_source(source: SignatureSource) -> &'static str {
    match source {
        SignatureSource::UnwritableUnnamed => "unwritable addresses pending .symdefs file creation",
        SignatureSource::UnwritableMissingFromSymdefs => {
            "unwritable addresses missing from the .symdefs file"
        }
        SignatureSource::VtableFromSymdefs => "vtable pointers defined in the .symdefs file",
        SignatureSource::UnwritableFromSymdefs => {
            "unwritable addresses defined in the .symdefs file"
        }
        SignatureSource::VtableFromCore => "vtable pointers with names from the process image",
        SignatureSource::WritableVtableFromCore => {
            "writable vtable pointers with names from the process image"
        }
        SignatureSource::VtableFromBinary => {
            "vtable pointers with names from libraries or executables"
        }
    }
}

pub fn evidence(evidence: Evidence) -> Option<&'static str> {
    match evidence {
        Evidence::None => None,
        Evidence::Guess => Some("guess"),
        Evidence::Shape => Some("shape"),
        Evidence::Declared => Some("declared"),
        Evidence::Runtime => Some("runtime"),
    }
}

pub fn annotation(meaning: &Meaning) -> String {
    match meaning {
        Meaning::String { length, text } => {
            format!("SSO string with length {length:#x} and contents {text:?}")
        }
        Meaning::Address(place) => format!("Address {:#x} {}.", place.address, location(place)),
        Meaning::Block { start, offset, type_name } => {
            let kind = type_name.as_deref().unwrap_or("free");
            format!("Points {offset:#x} bytes into the {kind} block {start:x}.")
        }
    }
}

/// A line for each thing that is known.
pub fn description(report: &BlockReport<'_>) -> Vec<String> {
    let mut lines = match report.block.state {
        State::Cached if report.is_described => vec!["It is in a thread's cache.".into()],
        State::Unknown if report.is_described => {
            vec!["Damage or truncation hides whether it is in use.".into()]
        }
        _ => Vec::new(),
    };
    if let Some(known) = &report.description {
        let (words, name) = (languages::of(known.language), known.type_name.unwrap_or_default());
        lines.extend(known.facts.iter().filter_map(|fact| words.fact(fact, name)));
        lines.extend(known.members.iter().map(|(step, preview)| match preview {
            Preview::Literal(value) => format!("  {step} = {value}"),
            Preview::OfType(name) => format!("  {step} = <{name}>"),
        }));
    }
    report.explanation.iter().for_each(|explanation| explain(explanation, &mut lines));
    lines
}

fn explain(explanation: &Explanation, lines: &mut Vec<String>) {
    let (words, retained) = (languages::of(explanation.language), explanation.retained);
    lines.push(format!("Path: {}", explanation.path));
    lines.extend(match explanation.tier {
        Tier::Garbage => Some("It is garbage: the next full collection frees it.".into()),
        Tier::Unattributed => Some("Only weak or stale references lead to it.".into()),
        Tier::Leaked => Some("No root leads to it.".into()),
        Tier::Frozen => Some(format!(
            "Only cycles hold it, and {} keeps them from the collector.",
            words.freezing()
        )),
        Tier::Uncertain => Some("No root leads to it, but a thread may have been using it.".into()),
        Tier::HeldByLeaks => Some("Only leaked blocks own it.".into()),
        Tier::Program
        | Tier::Frames
        | Tier::Undecoded
        | Tier::Static
        | Tier::Locals
        | Tier::Transient => None,
    });
    lines.extend(explanation.collector.iter().filter_map(|fact| words.collector(fact)));
    lines.push(format!(
        "It retains {} bytes in {} blocks, itself included.",
        retained.bytes, retained.count
    ));
    list("Anchored by", &explanation.anchors, lines);
    lines.extend(explanation.count.iter().map(|&CountAudit { count, found }| match count {
        None => format!("It is immortal; references found: {found}."),
        Some(count) if count > found => format!(
            "Reference count {count}, references found {found}: {} unexplained, held by native \
             code or left by a missing {}.",
            count - found,
            words.release()
        ),
        Some(count) => format!("Reference count {count}, references found {found}."),
    }));
    list("Referred to by", &explanation.referrers, lines);
}

fn list(verb: &str, FirstReferrers { first, more }: &FirstReferrers, lines: &mut Vec<String>) {
    lines.extend(first.iter().map(|it| format!("{verb} {}", referrer(it))));
    if *more > 0 {
        lines.push(format!(
            "{verb} {more} more; `list incoming` and `enumerate pointers` give all."
        ));
    }
}

fn referrer(referrer: &Referrer) -> String {
    match referrer {
        Referrer::Block { type_name, address, path: None } => format!("{type_name} {address:x}"),
        Referrer::Block { type_name, address, path: Some(path) } => {
            format!("{type_name} {address:x}, as {path}")
        }
        Referrer::Variable(name, None) => name.to_string(),
        Referrer::Variable(name, Some(address)) => format!("{name} at {address:x}"),
        Referrer::Memory(place) => format!("{:x}, which {}", place.address, location(place)),
        Referrer::Register { name, thread } => format!("register {name} of thread {thread}"),
        Referrer::Allocator => "its allocator".into(),
    }
}
