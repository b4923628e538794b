//! The one screen of `why`.

use serde_json::{Value, json};

use super::json;
use super::text::{HEADING, Text};
use crate::analysis::advice::Advice;
use crate::analysis::digest::Identity;
use crate::analysis::footprint::Part;
use crate::analysis::retainers::Point;
use crate::analysis::share::Share;
use crate::analysis::why::Why;
use crate::base::Result;
use crate::base::units::{commas, percent, size};

const WIDTH: usize = 100;
const ROWS_SHOWN: usize = 5;
const FINDINGS_SHOWN: usize = 4;
/// More parts than this are added up in one line.
const PARTS_SHOWN: usize = 3;
/// Mappings get no lines of their own below this part of the touched memory.
const SMALLEST_DETAILED: u64 = 100;
/// Rows below this part of the first say nothing.
const SMALLEST_SHARE: u64 = 1000;

pub(super) fn text(out: &mut Text<'_>, why: &Why) -> Result<()> {
    out.line(&format!("{}: {}", why.identity.path.display(), process(&why.identity)))?;
    out.styled(HEADING, &why.conclusion)?;

    let [absent, real] =
        if why.has_residency { ["absent", "resident"] } else { ["untouched", "touched"] };
    let mut lines = vec![cells(["bytes", absent, real, "share", "where"])];
    tree(&why.memory, why.memory.share.real(), ("", ""), &mut lines);
    out.section(&lines)?;

    let floor = why.retainers.first().map_or(0, |first| first.amount.bytes as u64 / SMALLEST_SHARE);
    let retainers = why.retainers.iter().take_while(|point| point.amount.bytes as u64 >= floor);
    let retainers = retainers.take(ROWS_SHOWN).map(|point| {
        vec![size(point.amount.bytes as u64), commas(point.amount.count as u64), caption(point)]
    });
    out.section(&[vec![cells(["bytes", "blocks", "retainer"])], retainers.collect()].concat())?;

    let types = why.types.rows.iter().take(ROWS_SHOWN).map(|row| {
        let retained = row.sizes.first().map_or(String::new(), |(_, bytes)| size(*bytes));
        vec![size(row.totals.bytes), commas(row.totals.count), retained, row.name.clone()]
    });
    out.section(&[vec![cells(["bytes", "count", "retained", "type"])], types.collect()].concat())?;

    for (number, advice) in (1..).zip(why.findings.iter().take(FINDINGS_SHOWN)) {
        if number == 1 {
            out.line("")?;
        }
        out.styled(HEADING, &format!("{number}. {}", advice.title))?;
        let words = advice.evidence.split(' ').chain(advice.mend.split(' '));
        let command = format!("See `{}`.", advice.command);
        wrap(words.chain([command.as_str()])).iter().try_for_each(|line| out.line(line))?;
    }
    Ok(())
}

/// Indented lines of at most [`WIDTH`] characters, unless a word is longer.
fn wrap<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in words {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("   {word}")),
        }
    }
    lines
}

impl Text<'_> {
    /// A blank line and a table, unless it is only a heading.
    pub(super) fn section(&mut self, lines: &[Vec<String>]) -> Result<()> {
        if lines.len() > 1 {
            self.line("")?;
            self.columns(lines)?;
        }
        Ok(())
    }
}

pub(super) fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(str::to_owned).into()
}

pub(super) fn process(identity: &Identity) -> String {
    let name = if identity.arguments.is_empty() { &identity.program } else { &identity.arguments };
    format!("{name}{}", identity.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default())
}

/// Such as `__main__.cache  (dict, 20 -> 200 entries)`.
pub(super) fn caption(point: &Point) -> String {
    let facts: Vec<String> =
        [point.kind.clone(), point.entries(), point.sharing()].into_iter().flatten().collect();
    if facts.is_empty() {
        point.text.clone()
    } else {
        format!("{}  ({})", point.text, facts.join(", "))
    }
}

/// `indents` are those of this line and of the lines below it.
fn tree(part: &Part, touched: u64, indents: (&str, &str), lines: &mut Vec<Vec<String>>) {
    let Part { name, share, parts } = part;
    let untouched = if share.absent == 0 { String::new() } else { size(share.absent) };
    lines.push(vec![
        size(share.totals.bytes),
        untouched,
        size(share.real()),
        percent(share.real(), touched),
        format!("{}{name}", indents.0),
    ]);
    let mut parts = parts.clone();
    if name == Part::MAPPINGS && share.totals.bytes < touched / SMALLEST_DETAILED {
        parts.clear();
    } else if name == Part::MAPPINGS && parts.len() > PARTS_SHOWN + 1 {
        let rest = parts.split_off(PARTS_SHOWN);
        let share: Share = rest.iter().map(|part| part.share).sum();
        parts.push(Part { name: format!("{} more kinds", rest.len()), share, parts: Vec::new() });
    }
    for (index, inner) in parts.iter().enumerate() {
        let (fork, stem) = if index + 1 == parts.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
        let (own, below) = (format!("{}{fork}", indents.1), format!("{}{stem}", indents.1));
        tree(inner, touched, (&own, &below), lines);
    }
}

pub(super) fn json(why: &Why) -> Value {
    json!({
        "retainers": why.retainers.iter().map(retainer).collect::<Value>(),
        "types": json::rows(&why.types.rows),
        "ranges": json::rows(&why.ranges.rows),
        "memory": part(&why.memory),
        "conclusion": why.conclusion,
        "findings": why.findings.iter().map(finding).collect::<Value>(),
    })
}

pub(super) fn retainer(point: &Point) -> Value {
    let mut row = json!({
        "name": point.text,
        "count": point.amount.count,
        "bytes": point.amount.bytes,
        "shape": point.shape,
    });
    let optional: [(&str, Value); 4] = [
        ("type", point.kind.clone().into()),
        ("length_before", point.lengths.0.into()),
        ("length", point.lengths.1.into()),
        ("shared", Some(point.shared).filter(|bytes| *bytes != 0).into()),
    ];
    optional
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .for_each(|(key, value)| row[key] = value);
    row
}

fn part(Part { name, share, parts }: &Part) -> Value {
    json!({
        "name": name,
        "count": share.totals.count,
        "bytes": share.totals.bytes,
        "untouched": share.untouched,
        "real": share.real(),
        "parts": parts.iter().map(part).collect::<Value>(),
    })
}

fn finding(Advice { kind, bytes, title, evidence, mend, command }: &Advice) -> Value {
    json!({"kind": kind, "bytes": bytes, "title": title, "evidence": evidence, "mend": mend, "command": command})
}
