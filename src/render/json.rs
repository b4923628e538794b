//! Answers as JSON: a value, or one line with long lists written as they come.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Map, Value};

use super::escape::is_unprintable;
use super::results::{
    Address, ArenaResult, BlockResult, ComparisonResult, CoreResult, DeviceBlockResult,
    DevicesResult, DiffResult, LimbResult, ModuleResult, PlaceResult, RangeResult, RowResult,
    StackResult, TableResult, ThreadResult, WhyResult, WordsResult,
};
use super::wording;
use crate::analysis::{Subject, Table};
use crate::base::{Result, Totals};
use crate::query::Answer;
use crate::query::answer::Stream;

/// `{"KEY": [ITEM...], "count": N}`, and `"bytes"` if the items have any.
struct Listing<'a> {
    key: &'static str,
    has_bytes: bool,
    items: Stream<'a, (Value, u64)>,
}

enum Object<'a> {
    Whole(Value),
    Listing(Listing<'a>),
}

/// A result, with the key `warnings` if there are any.
pub fn value(result: impl Serialize, warnings: &[String]) -> Result<Value> {
    let mut object = serde_json::to_value(result).map_err(io::Error::from)?;
    add_warnings(&mut object, warnings);
    Ok(object)
}

/// Writes a result and a newline.
pub fn write(out: &mut dyn Write, result: impl Serialize, warnings: &[String]) -> Result<()> {
    write_value(out, &value(result, warnings)?)?;
    Ok(writeln!(out)?)
}

/// `warnings` is called last, since a listing runs stages of its own.
pub fn answer_value(answer: Answer<'_>, warnings: impl FnOnce() -> Vec<String>) -> Result<Value> {
    let mut object = match object(answer)? {
        Object::Whole(object) => object,
        Object::Listing(Listing { key, has_bytes, items }) => {
            let (values, sizes): (Vec<Value>, Vec<u64>) = items.collect::<Result<_>>()?;
            let sum = sizes.into_iter().map(Totals::one).sum();
            Value::Object(
                [(key.to_owned(), values.into())].into_iter().chain(sums(sum, has_bytes)).collect(),
            )
        }
    };
    add_warnings(&mut object, &warnings());
    Ok(object)
}

pub fn write_answer(out: &mut dyn Write, answer: Answer<'_>, warnings: &[String]) -> Result<()> {
    match object(answer)? {
        Object::Whole(mut object) => {
            add_warnings(&mut object, warnings);
            write_value(out, &object)?;
            Ok(writeln!(out)?)
        }
        Object::Listing(listing) => write_listing(out, listing, warnings),
    }
}

fn add_warnings(object: &mut Value, warnings: &[String]) {
    if !warnings.is_empty() {
        object["warnings"] = warnings.into();
    }
}

fn sums(sum: Totals, has_bytes: bool) -> impl Iterator<Item = (String, Value)> {
    let bytes = has_bytes.then(|| ("bytes".into(), sum.bytes.into()));
    [("count".into(), sum.count.into())].into_iter().chain(bytes)
}

fn write_listing(out: &mut dyn Write, listing: Listing<'_>, warnings: &[String]) -> Result<()> {
    // The first item is where the work happens. If it fails, no object has been begun.
    let mut items = listing.items.peekable();
    items.next_if(Result::is_err).transpose()?;
    write!(out, "{{\"{}\":[", listing.key)?;
    let (mut sum, mut failure) = (Totals::default(), None);
    for item in items {
        let Ok((value, bytes)) = item.map_err(|error| failure = Some(error)) else { break };
        out.write_all(if sum.count == 0 { b"" } else { b"," })?;
        write_value(out, &value)?;
        sum += Totals::one(bytes);
    }
    write!(out, "]")?;
    let warnings = (!warnings.is_empty()).then(|| ("warnings".into(), warnings.into()));
    let incomplete = failure.is_some().then(|| ("incomplete".into(), true.into()));
    for (key, value) in sums(sum, listing.has_bytes).chain(warnings).chain(incomplete) {
        write!(out, ",\"{key}\":")?;
        write_value(out, &value)?;
    }
    writeln!(out, "}}")?;
    failure.map_or(Ok(()), Err)
}

fn object(answer: Answer<'_>) -> Result<Object<'_>> {
    let merged = |rows: Vec<(Subject, Totals)>, top| {
        whole(TableResult::new(&Table::merged(Default::default(), rows), top))
    };
    match answer {
        Answer::Addresses(all) => listing("addresses", false, all, |at| (Address(at), 0)),
        Answer::Places(all) => listing("places", false, all, |at| (PlaceResult::new(&at), 0)),
        Answer::Blocks(all) => {
            let all = all.filter(|item| !item.as_ref().is_ok_and(|item| item.is_repeat));
            listing("allocations", true, all, |it| (BlockResult::new(&it), it.block.span.len()))
        }
        Answer::Ranges { ranges, .. } => {
            listing("ranges", true, ranges.into_iter().map(Ok), |it| {
                (RangeResult::new(&it), it.span.len())
            })
        }
        Answer::Stacks { stacks, .. } => {
            listing("stacks", true, stacks.into_iter().map(Ok), |it| {
                (StackResult::new(&it), it.span.len())
            })
        }
        Answer::Nothing => whole(Map::new()),
        Answer::Lines(lines) => under("lines", lines),
        Answer::Setup { allocators, runtimes } => {
            under("lines", wording::setup(&allocators, &runtimes))
        }
        Answer::Path(path) => under("path", path.to_string()),
        Answer::Modules { modules, .. } => each("modules", &modules, ModuleResult::new),
        Answer::Arenas(arenas) => each("arenas", &arenas, ArenaResult::new),
        Answer::Threads(threads) => each("threads", &threads, ThreadResult::new),
        Answer::Cores(cores) => each("cores", &cores, CoreResult::new),
        Answer::Signatures(counts) => each("rows", &counts, |&(source, count)| {
            RowResult::named(wording::signature_source(source), Totals { count, bytes: 0 })
        }),
        Answer::Count(_, totals) => whole(totals),
        Answer::Words(words) => whole(WordsResult::new(&words)),
        Answer::Uses(_, table, top) | Answer::Table(table, top) => {
            whole(TableResult::new(&table, top))
        }
        Answer::Kinds(kinds, top) => {
            merged(kinds.iter().map(|it| (it.key.subject(), it.totals)).collect(), top)
        }
        Answer::StringUsers(report) => {
            let users = report.users.into_iter();
            merged(
                users
                    .map(|it| (Subject::Name(it.type_name.into()), it.fields.into_values().sum()))
                    .collect(),
                None,
            )
        }
        Answer::Tree(path, top, devices) => whole(LimbResult::new(path, &top, &devices)),
        Answer::Devices(summary) => whole(DevicesResult::new(&summary)),
        Answer::DeviceBlocks { blocks, is_described } => {
            listing("allocations", true, blocks, move |it| {
                (DeviceBlockResult::new(&it, is_described), it.block.span.len())
            })
        }
        Answer::Value(value) => under("value", value.to_string()),
        Answer::Why(why) => whole(WhyResult::new(&why)),
        Answer::Diff(diff) => whole(DiffResult::new(&diff, None)),
        Answer::Comparison(all) => whole(ComparisonResult::new(&all, all.top)),
    }
}

fn whole<'a>(result: impl Serialize) -> Result<Object<'a>> {
    value(result, &[]).map(Object::Whole)
}

/// An object of one key.
fn under<'a>(key: &str, result: impl Serialize) -> Result<Object<'a>> {
    Ok(Object::Whole([(key, value(result, &[])?)].into_iter().collect()))
}

fn each<'a, T, R: Serialize>(
    key: &str,
    items: &[T],
    convert: impl Fn(&T) -> R,
) -> Result<Object<'a>> {
    under(key, items.iter().map(convert).collect::<Vec<R>>())
}

fn listing<'a, T, R: Serialize>(
    key: &'static str,
    has_bytes: bool,
    items: impl Iterator<Item = Result<T>> + 'a,
    convert: impl Fn(T) -> (R, u64) + 'a,
) -> Result<Object<'a>> {
    let items = items.map(move |item| {
        let (result, bytes) = convert(item?);
        Ok((value(result, &[])?, bytes))
    });
    Ok(Object::Listing(Listing { key, has_bytes, items: Box::new(items) }))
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
