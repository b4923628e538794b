//! What changed between cores. Each step closes on its verdict.

use serde_json::{Value, json};

use super::json;
use super::text::{HEADING, Text};
use super::why::{caption, cells, retainer};
use crate::analysis::diff::{ChangeRow, Core, Diff, Step};
use crate::base::units::{commas, signed, size};
use crate::base::{Change, Result, Totals};

const DEFAULT_ROWS: usize = 5;
/// Unless rows are asked for, a change is shown only from this part of the step's largest on.
const SMALLEST_SHARE: u64 = 200;
const SMALLEST_SHOWN: u64 = 4096;

/// `top` is the number of rows in each table; 0 is all.
pub fn text(out: &mut Text<'_>, diff: &Diff, top: Option<usize>) -> Result<()> {
    for (index, (step, cores)) in diff.steps.iter().zip(diff.cores.windows(2)).enumerate() {
        if index > 0 {
            out.line("")?;
        }
        let [from, to] = [0, 1].map(|side| cores[side].identity.path.display());
        out.styled(HEADING, &format!("{from} -> {to}"))?;
        totals(out, step, &cores[1])?;
        tables(out, step, top)?;
        out.line("")?;
        out.styled(HEADING, &format!("Verdict: {}. {}", step.verdict.name(), step.conclusion))?;
    }
    if let Some((trend, sentence)) = diff.trend() {
        out.line("")?;
        out.styled(HEADING, &format!("Trend: {}. {sentence}", trend.name()))?;
    }
    Ok(())
}

fn line(change: Change, name: String) -> Vec<String> {
    vec![signed(change.bytes, size), signed(change.count, commas), name]
}

fn totals(out: &mut Text<'_>, step: &Step, later: &Core) -> Result<()> {
    let (all, blocks) = (&later.footprint, &later.footprint.blocks);
    let figures: [(&str, Change, Totals); 6] = [
        ("writable", step.writable, all.writable),
        ("  used", step.used, blocks.used().totals),
        ("    leaked", step.leaked, blocks.leaked.totals),
        ("    garbage", step.garbage, blocks.garbage.totals),
        ("  free", step.free, blocks.free().totals),
        ("  outside allocators", step.mappings, all.outside_allocators().totals),
    ];
    let mut lines = vec![cells(["change", "count", "now", "memory"])];
    for (name, change, now) in figures {
        if now.bytes > 0 || change.bytes != 0 {
            lines.push(line(change, size(now.bytes)).into_iter().chain([name.into()]).collect());
        }
    }
    let name = if all.has_residency { "resident" } else { "touched" };
    let real = [signed(step.real, size), String::new(), size(all.total().real()), name.into()];
    lines.push(real.into());
    out.section(&lines)
}

fn tables(out: &mut Text<'_>, step: &Step, top: Option<usize>) -> Result<()> {
    let named =
        |rows: &[ChangeRow]| rows.iter().map(|row| (row.change, row.name.clone())).collect();
    let retainers = step.retainers.iter().map(|point| (point.amount, caption(point))).collect();
    let tables: [(&str, Vec<(Change, String)>); 5] = [
        ("range use", named(&step.ranges)),
        ("allocator", named(&step.allocators)),
        ("block size", named(&step.sizes)),
        ("type", named(&step.types)),
        ("retainer", retainers),
    ];
    let largest = [step.writable, step.used, step.free].map(|change| change.bytes.unsigned_abs());
    let floor =
        largest.into_iter().fold(SMALLEST_SHOWN, |floor, bytes| floor.max(bytes / SMALLEST_SHARE));
    let floor = if top.is_some() { 0 } else { floor };
    let limit = Some(top.unwrap_or(DEFAULT_ROWS)).filter(|rows| *rows != 0).unwrap_or(usize::MAX);
    for (heading, mut rows) in tables {
        // The largest changes in either direction.
        rows.retain(|(change, _)| change.bytes.unsigned_abs() >= floor);
        rows.sort_by_key(|(change, _)| std::cmp::Reverse(change.bytes.unsigned_abs()));
        rows.truncate(limit);
        rows.sort_by_key(|(change, _)| std::cmp::Reverse(change.bytes));
        let rows = rows.into_iter().map(|(change, name)| line(change, name));
        out.section(&[vec![cells(["change", "count", heading])], rows.collect()].concat())?;
    }
    Ok(())
}

pub fn json(diff: &Diff, top: Option<usize>) -> Value {
    let limit = top.filter(|rows| *rows != 0).unwrap_or(usize::MAX);
    let rows = |rows: &[ChangeRow]| -> Value {
        let row = |ChangeRow { name, change }: &ChangeRow| json!({"name": name, "count": change.count, "bytes": change.bytes});
        rows.iter().take(limit).map(row).collect()
    };
    let step = |(step, cores): (&Step, &[Core])| {
        json!({
            "verdict": step.verdict.name(),
            "conclusion": step.conclusion,
            "before": cores[0].identity.path.to_string_lossy(),
            "after": cores[1].identity.path.to_string_lossy(),
            "writable": json::change(step.writable),
            "touched": {"bytes": step.touched},
            "real": {"bytes": step.real},
            "reliable": step.is_reliable,
            "used": json::change(step.used),
            "free": json::change(step.free),
            "leaked": json::change(step.leaked),
            "garbage": json::change(step.garbage),
            "mappings": json::change(step.mappings),
            "ranges": rows(&step.ranges),
            "allocators": rows(&step.allocators),
            "sizes": rows(&step.sizes),
            "types": rows(&step.types),
            "retainers": step.retainers.iter().take(limit).map(retainer).collect::<Value>(),
        })
    };
    let steps: Value = diff.steps.iter().zip(diff.cores.windows(2)).map(step).collect();
    let mut object = json!({"steps": steps});
    if let Some((trend, sentence)) = diff.trend() {
        (object["trend"], object["conclusion"]) = (trend.name().into(), sentence.into());
    }
    object
}
