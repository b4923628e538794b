//! Answers as JSON: one object on one line, with long lists written as they come.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value, json};

use super::blocks::{signature_source, status_name};
use super::table::first_rows;
use super::text::is_unprintable;
use crate::allocators::State;
use crate::analysis::{Row, Table};
use crate::base::units::hex;
use crate::base::{Addr, Change, Result, Span, Totals};
use crate::query::Answer;
use crate::query::answer::{Comparison, Entry, Place, Words};
use crate::symbols::{FileStatus, Fit};

pub fn address(address: Addr) -> Value {
    format!("{address:#x}").into()
}

pub fn totals(totals: Totals) -> Value {
    json!({"count": totals.count, "bytes": totals.bytes})
}

pub fn change(change: Change) -> Value {
    json!({"count": change.count, "bytes": change.bytes})
}

pub fn rows(rows: &[Row]) -> Value {
    let row = |row: &Row| {
        let mut object =
            json!({"name": row.name, "count": row.totals.count, "bytes": row.totals.bytes});
        row.sizes.iter().chain(&row.numbers).for_each(|(key, number)| object[key] = json!(number));
        row.notes.iter().for_each(|(key, note)| object[key] = json!(note));
        object
    };
    rows.iter().map(row).collect()
}

fn module_file(file: &FileStatus) -> Value {
    let status = match file.fit {
        Fit::Matched => "matched",
        Fit::Unchecked => "unchecked",
        Fit::OtherBuild => "other build",
        Fit::Missing => "missing",
    };
    let path = file.path.as_ref().map(|path| path.to_string_lossy());
    json!({"path": path, "status": status, "symbols": file.has_symbols})
}

/// Also escapes the characters that JSON allows but a terminal would obey.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((at, character)) = text.char_indices().find(|(_, c)| is_unprintable(*c)) {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(character))?;
            text = &text[at + character.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}

fn write_value(out: &mut dyn Write, value: &Value) -> Result<()> {
    Ok(value
        .serialize(&mut Serializer::with_formatter(out, TerminalSafe))
        .map_err(io::Error::from)?)
}

/// Warnings get a key only if there are any.
pub fn add_warnings(object: &mut Value, warnings: &[String]) {
    if !warnings.is_empty() {
        object["warnings"] = json!(warnings);
    }
}

/// Writes an object and a newline.
pub fn write(out: &mut dyn Write, mut object: Value, warnings: &[String]) -> Result<()> {
    add_warnings(&mut object, warnings);
    write_value(out, &object)?;
    Ok(writeln!(out)?)
}

/// Writes `{"KEY": [ITEM...], "count": N, ...}`. Each item comes with its bytes, if it has any.
fn write_list(
    out: &mut dyn Write,
    key: &str,
    items: impl Iterator<Item = Result<(Value, Option<u64>)>>,
    warnings: &[String],
) -> Result<()> {
    // The first item is where the work happens. If it fails, no object has been begun.
    let mut items = items.peekable();
    items.next_if(Result::is_err).transpose()?;
    write!(out, "{{\"{key}\":[")?;
    let (mut sum, mut failure) = (Totals::default(), None);
    for item in items {
        let Ok((value, bytes)) = item.map_err(|error| failure = Some(error)) else { break };
        out.write_all(if sum.count == 0 { b"" } else { b"," })?;
        write_value(out, &value)?;
        sum += Totals::one(bytes.unwrap_or(0));
    }
    write!(out, "],\"count\":{}", sum.count)?;
    if key != "addresses" && key != "places" {
        write!(out, ",\"bytes\":{}", sum.bytes)?;
    }
    if !warnings.is_empty() {
        write!(out, ",\"warnings\":")?;
        write_value(out, &json!(warnings))?;
    }
    writeln!(out, "{}}}", if failure.is_some() { ",\"incomplete\":true" } else { "" })?;
    failure.map_or(Ok(()), Err)
}

pub fn answer(out: &mut dyn Write, answer: Answer<'_>, warnings: &[String]) -> Result<()> {
    let object = match answer {
        Answer::Addresses(all) => {
            return write_list(out, "addresses", all.map(|at| Ok((address(at?), None))), warnings);
        }
        Answer::Places(all) => {
            return write_list(out, "places", all.map(|at| Ok((place(&at?), None))), warnings);
        }
        Answer::Blocks(all) => {
            let all = all.filter(|item| !item.as_ref().is_ok_and(|item| item.is_repeat));
            let items =
                all.map(|item| item.map(|item| (entry(&item), Some(item.block.span.len()))));
            return write_list(out, "allocations", items, warnings);
        }
        Answer::Nothing => json!({}),
        Answer::Lines(lines) => json!({"lines": lines}),
        Answer::Count(_, sum) => totals(sum),
        Answer::Kinds(kinds, top) => table(
            &Table::merged("", kinds.iter().map(|kind| Row::new(kind.key.name(), kind.totals))),
            top,
        ),
        Answer::Uses(_, all, top) | Answer::Table(all, top) => table(&all, top),
        Answer::Words(all) => {
            json!({"address": address(all.view.start), "words": words(&all), "missing": all.missing})
        }
        Answer::Ranges { ranges, .. } => spans(
            "ranges",
            ranges
                .iter()
                .map(|range| (range.span, json!({"use": range.label, "owner": range.detail}))),
        ),
        Answer::Stacks { stacks, .. } => spans(
            "stacks",
            stacks.iter().map(|stack| {
                let thread = stack.thread.map(|(number, _)| number);
                (
                    stack.span,
                    json!({"use": stack.label, "thread": thread, "peak": stack.peak_usage}),
                )
            }),
        ),
        Answer::Modules { modules, .. } => json!({"modules": list(&modules, |module| json!({
            "path": module.path,
            "build_id": module.build_id.as_deref().map(hex),
            "file": module.file.as_ref().map(module_file),
            "bytes": module.bytes(),
            "ranges": list(&module.ranges, |range| json!({"address": address(range.start), "bytes": range.len()})),
        }))}),
        Answer::Arenas(reports) => json!({"arenas": list(&reports, |report| json!({
            "allocator": report.allocator.name(),
            "address": address(report.arena.address),
            "bytes": report.arena.size,
            "used": totals(report.used),
            "free": totals(report.free),
        }))}),
        Answer::Threads(threads) => json!({"threads": list(&threads, |thread| json!({
            "number": thread.number,
            "tid": thread.tid,
            "native": list(&thread.native, |frame| json!({"address": address(frame.instruction), "function": frame.function})),
            "python": list(&thread.runtime, |frame| json!({
                "function": frame.function,
                "location": frame.location,
                "locals": frame.locals.iter().cloned().collect::<Value>(),
            })),
        }))}),
        Answer::Signatures(counts) => {
            json!({"rows": list(&counts, |(source, count)| json!({"name": signature_source(*source), "count": count, "bytes": 0}))})
        }
        Answer::StringUsers(report) => {
            let users = report
                .users
                .iter()
                .map(|user| Row::new(&user.type_name, user.fields.values().copied().sum()));
            table(&Table::merged("", users), None)
        }
        Answer::Path(path) => json!({"path": path}),
        Answer::Cores(cores) => json!({"cores": list(&cores, |core| {
            json!({"number": core.number, "path": core.path, "process": core.process, "current": core.is_current})
        })}),
        Answer::Why(why) => super::why::json(&why),
        Answer::Diff(diff) => super::diff::json(&diff, None),
        Answer::Comparison(all) => comparison(&all),
    };
    write(out, object, warnings)
}

fn list<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect()
}

fn table(table: &Table, top: Option<usize>) -> Value {
    let mut object = json!({"rows": rows(first_rows(&table.rows, top, 0).0)});
    if !table.remarks.is_empty() {
        object["remarks"] = json!(table.remarks);
    }
    table.sums.iter().for_each(|(name, sum)| object["totals"][name] = totals(*sum));
    object
}

fn spans(key: &str, items: impl Iterator<Item = (Span, Value)>) -> Value {
    let mut sum = Totals::default();
    let items = items.map(|(span, mut object)| {
        sum += Totals::one(span.len());
        (object["address"], object["bytes"]) = (address(span.start), span.len().into());
        object
    });
    let items: Value = items.collect();
    json!({key: items, "count": sum.count, "bytes": sum.bytes})
}

fn words(Words { view, .. }: &Words<'_>) -> Value {
    let starts = (view.start..view.span().end).step_by(view.word_size as usize);
    starts.filter_map(|at| view.word(at)).map(address).collect()
}

fn entry(entry: &Entry<'_>) -> Value {
    let block = entry.block;
    let state = match block.state {
        State::Used => "used",
        State::Free => "free",
        State::Cached => "threadcached",
        State::Unknown => "unknown",
    };
    let mut object = json!({
        "address": address(block.span.start),
        "size": block.span.len(),
        "state": state,
        "allocator": block.allocator.name(),
    });
    let notes = list(
        &entry.notes,
        |note| json!({"annotator": note.annotator.name(), "offset": note.offsets.start, "text": note.text}),
    );
    let optional = [
        (
            "status",
            Some(status_name(entry.status).to_lowercase())
                .filter(|status| status != "used" && status != "free")
                .into(),
        ),
        ("signature", entry.signature.as_ref().map(|signature| address(signature.address)).into()),
        (
            "type",
            entry
                .type_name
                .or(entry.signature.as_ref().and_then(|signature| signature.name.as_deref()))
                .into(),
        ),
        ("pattern", entry.pattern.into()),
        ("description", json!(entry.prose)),
        ("words", entry.words.as_ref().map(words).into()),
        ("annotations", notes),
        ("from", entry.trail.map(|trail| address(trail.from)).into()),
    ];
    for (key, value) in
        optional.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]))
    {
        object[key] = value;
    }
    object
}

fn place(place: &Place<'_>) -> Value {
    match place {
        Place::Block(at, block) => json!({"address": address(*at), "allocation": entry(block)}),
        Place::Other(at, text) => {
            json!({"address": address(*at), "description": format!("It {text}.")})
        }
    }
}

/// Each row has the last core's totals, each core's, and the changes between them.
fn comparison(Comparison { cores, rows, top }: &Comparison) -> Value {
    let row = |(name, each): &(String, Vec<Totals>)| {
        let last = each.last().copied().unwrap_or_default();
        let changes: Value = each.windows(2).map(|pair| change(pair[1] - pair[0])).collect();
        json!({"name": name, "count": last.count, "bytes": last.bytes, "cores": list(each, |sum| totals(*sum)), "changes": changes})
    };
    json!({"cores": cores, "rows": list(first_rows(rows, *top, 0).0, row)})
}
