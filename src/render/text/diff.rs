//! What changed between cores. Each step closes on its verdict.

use std::cmp::Reverse;

use super::table::{cells, with_lead};
use super::why::caption;
use super::writer::{HEADING, Text};
use crate::analysis::device_figures::DeviceFigures;
use crate::analysis::diff::{Diff, DiffStep};
use crate::analysis::footprint::Footprint;
use crate::base::units::{commas, signed, size};
use crate::base::{Change, Order, Result, Totals};
use crate::render::results::{
    ChangeRow, DeviceStepResult, DiffResult, ResidentFigures, RetainerRow, StepResult, first_rows,
};

const DEFAULT_ROWS: usize = 5;
/// Unless rows are asked for, a change is shown only from this part of the step's largest on.
const SMALLEST_SHARE: u64 = 200;
/// A row shows its lead if it has this part of the first.
const SHARE_WITH_A_LEAD: i64 = 50;
const SMALLEST_SHOWN: u64 = 4096;
const SMALLEST_COPIED: u64 = 1 << 20;
const MOST_PROCESSES: usize = 8;

impl Text<'_> {
    /// `top` is the number of rows in each table; 0 is all.
    pub fn diff(&mut self, diff: &Diff, top: Option<usize>) -> Result<()> {
        let result = DiffResult::new(diff, None);
        for (index, step) in result.steps.iter().enumerate() {
            if index > 0 {
                self.line("")?;
            }
            self.styled(HEADING, &format!("{} -> {}", step.before, step.after))?;
            let figures = &diff.steps[index];
            if figures.processes.is_empty() {
                self.step_totals(step, &diff.cores[index + 1].footprint)?;
            }
            self.kernel_totals(step, figures)?;
            self.step_tables(step, top)?;
            if figures.copied.bytes() >= SMALLEST_COPIED || top.is_some() {
                self.copies("variable", &figures.copied, top.unwrap_or(DEFAULT_ROWS))?;
            }
            let mut devices = step.devices.iter().zip(&figures.devices);
            devices
                .try_for_each(|(change, device)| self.device_step(change, &device.after, top))?;
            self.line("")?;
            self.styled(HEADING, &format!("Verdict: {}. {}", step.verdict, step.conclusion))?;
        }
        if let Some((trend, sentence)) = result.trend.zip(result.conclusion) {
            self.line("")?;
            self.styled(HEADING, &format!("Trend: {trend}. {sentence}"))?;
        }
        Ok(())
    }

    fn step_totals(&mut self, step: &StepResult, all: &Footprint) -> Result<()> {
        let blocks = &all.blocks;
        let figures: [(&str, Change, Totals); 6] = [
            ("writable", step.writable, all.writable),
            ("  used", step.used, blocks.used().totals),
            ("    leaked", step.leaked, blocks.leaked.totals),
            ("    garbage", step.garbage, blocks.garbage.totals),
            ("  free", step.free, blocks.free().totals),
            ("  outside allocators", step.mappings, all.outside_allocators().totals),
        ];
        let name = if all.has_residency { "resident" } else { "touched" };
        let real = vec![
            signed(step.real.bytes, size),
            String::new(),
            size(all.total().real()),
            name.into(),
        ];
        self.section(
            cells(["change", "count", "now", "memory"]),
            total_lines(figures).chain([real]),
        )
    }

    /// A line for the process or the family, and for the members that changed most.
    fn kernel_totals(&mut self, step: &StepResult, figures: &DiffStep) -> Result<()> {
        let Some((change, [_, now])) = step.resident.zip(figures.resident) else { return Ok(()) };
        let line = |it: ResidentFigures, now: u64, name: String| {
            let changes = [it.rss, it.pss, it.private].map(|bytes| signed(bytes, size));
            changes.into_iter().chain([size(now), name]).collect::<Vec<_>>()
        };
        let mut each: Vec<_> = step.processes.iter().zip(&figures.processes).collect();
        each.order_by_key(|(it, _)| Reverse(it.change.private.unsigned_abs()));
        let rest = each.split_off(each.len().min(MOST_PROCESSES)).len();
        let lines = each.into_iter().map(|(it, own)| {
            let state = it.verdict.unwrap_or(it.state);
            line(it.change, own.after.pss, format!("  {} {}: {state}", it.pid, it.name))
        });
        let rest = (rest > 0).then(|| cells(["", "", "", "", &format!("  ... and {rest} more")]));
        let all = line(
            change,
            now.pss,
            if step.processes.is_empty() { "the process" } else { "the family" }.into(),
        );
        let heading = cells(["rss", "pss", "private", "pss now", "as the kernel counts"]);
        self.section(heading, [all].into_iter().chain(lines).chain(rest))
    }

    fn device_step(
        &mut self,
        step: &DeviceStepResult,
        now: &DeviceFigures,
        top: Option<usize>,
    ) -> Result<()> {
        let figures = [
            ("reserved", step.reserved, now.reserved),
            ("  allocated", step.allocated, now.allocated()),
            ("    leaked", step.leaked, now.leaked),
            ("    garbage", step.garbage, now.garbage),
            ("  cached", step.cached, now.cached),
        ];
        self.section(cells(["change", "count", "now", &step.name]), total_lines(figures))?;
        let floor =
            if top.is_some() { 0 } else { step.allocated.bytes.unsigned_abs() / SMALLEST_SHARE };
        self.changes(
            &format!("retainer on {}", step.name),
            &retainer_rows(&step.retainers),
            floor,
            top,
        )
    }

    fn step_tables(&mut self, step: &StepResult, top: Option<usize>) -> Result<()> {
        let tables = [
            ("range use", &step.ranges),
            ("allocator", &step.allocators),
            ("block size", &step.sizes),
            ("type", &step.types),
            ("tasks", &step.tasks),
            ("owner of mappings", &step.owners),
            ("retainer", &retainer_rows(&step.retainers)),
            ("leak headed by", &step.leaks),
        ];
        let largest =
            [step.writable, step.used, step.free].map(|change| change.bytes.unsigned_abs());
        let floor = largest
            .into_iter()
            .fold(SMALLEST_SHOWN, |floor, bytes| floor.max(bytes / SMALLEST_SHARE));
        let floor = if top.is_some() { 0 } else { floor };
        tables.into_iter().try_for_each(|(heading, rows)| self.changes(heading, rows, floor, top))
    }

    fn changes(
        &mut self,
        heading: &str,
        rows: &[ChangeRow],
        floor: u64,
        top: Option<usize>,
    ) -> Result<()> {
        // The largest changes in either direction.
        let mut rows: Vec<_> = rows.iter().filter(|it| it.bytes.unsigned_abs() >= floor).collect();
        rows.order_by_key(|row| Reverse(row.bytes.unsigned_abs()));
        rows.truncate(first_rows(&rows, top, DEFAULT_ROWS).0.len());
        rows.order_by_key(|row| Reverse(row.bytes));
        let lines = rows.iter().flat_map(|row| {
            let line = vec![signed(row.bytes, size), signed(row.count, commas), row.name.clone()];
            if row.bytes >= rows[0].bytes / SHARE_WITH_A_LEAD {
                with_lead(line, &row.lead)
            } else {
                vec![line]
            }
        });
        self.section(cells(["change", "count", heading]), lines)
    }
}

fn total_lines<const N: usize>(
    figures: [(&str, Change, Totals); N],
) -> impl Iterator<Item = Vec<String>> {
    let present = figures.into_iter().filter(|(_, change, now)| now.bytes > 0 || change.bytes != 0);
    present.map(|(name, change, now)| {
        vec![signed(change.bytes, size), signed(change.count, commas), size(now.bytes), name.into()]
    })
}

fn retainer_rows(retainers: &[RetainerRow]) -> Vec<ChangeRow> {
    let row = |it: &RetainerRow| ChangeRow {
        name: caption(it),
        count: it.count,
        bytes: it.bytes,
        lead: it.lead.clone(),
    };
    retainers.iter().map(row).collect()
}
