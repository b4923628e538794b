//! Tables as text: numbers in columns, and the name last, where its length does no harm.

use super::writer::{FAINT, HEADING, Text};
use crate::analysis::Table;
use crate::base::units::{commas, signed, size};
use crate::base::{Result, Totals};
use crate::query::answer::Comparison;
use crate::render::results::{ComparisonResult, ComparisonRow, LeadResult, RowResult, first_rows};
use crate::render::wording;

const DEFAULT_ROWS: usize = 20;

/// Those that some row has get a column each.
fn sizes(row: &RowResult) -> [(&'static str, Option<u64>); 6] {
    [
        ("real", row.real),
        ("resident", row.resident),
        ("retained", row.retained),
        ("used", row.used),
        ("trimmable", row.trimmable),
        ("shared", row.shared),
    ]
}

/// The name, and the notes that follow it.
fn caption(row: &RowResult) -> String {
    let notes = [
        ("type", &row.r#type),
        ("entries", &row.entries),
        ("heads", &row.heads),
        ("example", &row.example),
        ("device", &row.device),
        ("file", &row.file),
        ("view", &row.view),
        ("site", &row.site),
    ];
    let notes =
        notes.into_iter().filter_map(|(key, note)| Some(format!("  {key}: {}", note.as_ref()?)));
    [row.name.clone()].into_iter().chain(notes).collect()
}

/// A row, and below it a line for each part of its lead.
pub(super) fn with_lead(row: Vec<String>, lead: &LeadResult) -> Vec<Vec<String>> {
    let frame = lead.frame.as_ref().map(|it| it.description.clone());
    let parts = [
        ("frame of", &frame),
        ("cycle:", &lead.cycle),
        ("mostly in", &lead.heaviest),
        ("tied to", &lead.lead),
        ("perhaps from", &lead.guess),
        ("such as", &lead.sample),
    ];
    let blanks = vec![String::new(); row.len().saturating_sub(1)];
    let notes = parts.into_iter().filter_map(|(words, text)| {
        Some([&blanks[..], &[format!("  {words} {}", text.as_ref()?)]].concat())
    });
    [row].into_iter().chain(notes).collect()
}

pub(super) fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(str::to_owned).into()
}

/// For a column that only some cores have.
pub(super) fn with_second(mut row: Vec<String>, cell: Option<String>) -> Vec<String> {
    row.splice(1..1, cell);
    row
}

impl Text<'_> {
    /// The first row is the heading. All cells but the last of each row are aligned to the right.
    pub(super) fn columns(&mut self, rows: &[Vec<String>]) -> Result<()> {
        let width = |column| {
            rows.iter().filter_map(|row| Some(row.get::<usize>(column)?.chars().count())).max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for (number, row) in rows.iter().enumerate() {
            let Some((name, numbers)) = row.split_last() else { continue };
            let cells: String = numbers
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell:>width$}  "))
                .collect();
            self.styled(
                if number == 0 { HEADING } else { Default::default() },
                (cells + name).trim_end(),
            )?;
        }
        Ok(())
    }

    /// A blank line and a table, unless it has no rows.
    pub(super) fn section(
        &mut self,
        heading: Vec<String>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Result<()> {
        let lines: Vec<_> = [heading].into_iter().chain(rows).collect();
        if lines.len() > 1 {
            self.line("")?;
            self.columns(&lines)?;
        }
        Ok(())
    }

    pub(super) fn table(&mut self, table: &Table, top: Option<usize>) -> Result<()> {
        let rows = RowResult::all(table);
        let (shown, rest) = first_rows(&rows, top, DEFAULT_ROWS);
        let mut lines = vec![cells(["bytes", "count"])];
        lines.extend(shown.iter().map(|row| vec![size(row.bytes), commas(row.count)]));
        for (column, (heading, _)) in sizes(&RowResult::default()).into_iter().enumerate() {
            let values = shown.iter().map(|row| sizes(row)[column].1);
            if values.clone().any(|value| value.is_some()) {
                let texts = values.map(|value| value.map(size).unwrap_or_default());
                lines
                    .iter_mut()
                    .zip([heading.into()].into_iter().chain(texts))
                    .for_each(|(line, text)| line.push(text));
            }
        }
        let names =
            [wording::heading(table.topic).into()].into_iter().chain(shown.iter().map(caption));
        lines.iter_mut().zip(names).for_each(|(line, name)| line.push(name));
        let leads = [&LeadResult::default()]
            .into_iter()
            .chain(shown.iter().map(|row| &row.lead))
            .cloned()
            .collect::<Vec<_>>();
        let lines: Vec<_> =
            lines.into_iter().zip(&leads).flat_map(|(line, lead)| with_lead(line, lead)).collect();
        if shown.is_empty() { self.line("None found.") } else { self.columns(&lines) }?;
        self.omitted(rest.len(), rest.iter().map(RowResult::totals).sum())?;
        wording::remarks(table).iter().try_for_each(|remark| self.line(remark))?;
        table
            .devices
            .iter()
            .try_for_each(|(name, it)| self.device_heading(name).and_then(|()| self.table(it, top)))
    }

    pub(super) fn device_heading(&mut self, name: &str) -> Result<()> {
        self.line("")?;
        self.styled(HEADING, &format!("On {name}:"))
    }

    pub(super) fn omitted(&mut self, rows: usize, totals: Totals) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        self.styled(
            FAINT,
            &format!(
                "... and {} more rows with {}; `/top 0` shows all.",
                commas(rows as u64),
                size(totals.bytes)
            ),
        )
    }

    pub(super) fn comparison(&mut self, comparison: &Comparison) -> Result<()> {
        let ComparisonResult { cores, rows } = &ComparisonResult::new(comparison, None);
        for (number, core) in (1..).zip(cores) {
            self.line(&format!("core {number}: {core}"))?;
        }
        let (shown, rest) = first_rows(rows, comparison.top, DEFAULT_ROWS);
        let mut lines = vec![Vec::new(); shown.len() + 1];
        for core in 0..cores.len() {
            let both = |bytes: String, count: String| format!("{bytes} ({count})");
            if core > 0 {
                lines[0].push("change".into());
                for (line, ComparisonRow { cores: totals, .. }) in lines[1..].iter_mut().zip(shown)
                {
                    let change = totals[core] - totals[core - 1];
                    line.push(both(signed(change.bytes, commas), signed(change.count, commas)));
                }
            }
            lines[0].push(format!("core {}", core + 1));
            for (line, ComparisonRow { cores: totals, .. }) in lines[1..].iter_mut().zip(shown) {
                line.push(both(commas(totals[core].bytes), commas(totals[core].count)));
            }
        }
        let names = ["bytes (count)"].into_iter().chain(shown.iter().map(|row| row.name.as_str()));
        lines.iter_mut().zip(names).for_each(|(line, name)| line.push(name.into()));
        self.columns(&lines)?;
        self.omitted(rest.len(), rest.iter().map(|row| row.last).sum())
    }
}
