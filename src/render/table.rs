//! Tables as text: numbers in columns, and the name last, where its length does no harm.

use super::text::{FAINT, HEADING, Text};
use crate::analysis::{Row, Table};
use crate::base::units::{commas, signed, size};
use crate::base::{Result, Totals};
use crate::query::answer::Comparison;

const DEFAULT_ROWS: usize = 20;

/// The rows that `/top` asks for, or `default` of them, and the rest.
pub(super) fn first_rows<T>(rows: &[T], top: Option<usize>, default: usize) -> (&[T], &[T]) {
    let wanted = Some(top.unwrap_or(default)).filter(|wanted| *wanted != 0);
    rows.split_at(wanted.map_or(rows.len(), |wanted| wanted.min(rows.len())))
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

    pub(super) fn table(&mut self, table: &Table, top: Option<usize>) -> Result<()> {
        let (shown, rest) = first_rows(&table.rows, top, DEFAULT_ROWS);
        let keys = shown
            .iter()
            .map(|row| &row.sizes)
            .max_by_key(|sizes| sizes.len())
            .into_iter()
            .flatten();
        let keys: Vec<&str> = keys.map(|(key, _)| *key).collect();
        let heading = [&["bytes", "count"], &keys[..], &[table.heading]].concat();
        let cells = |row: &Row| {
            let size_of = |key: &&str| {
                row.sizes.iter().find(|(known, _)| known == key).map(|(_, bytes)| size(*bytes))
            };
            let notes: String =
                row.notes.iter().map(|(key, note)| format!("  {key}: {note}")).collect();
            let sizes = keys.iter().map(|key| size_of(key).unwrap_or_default());
            [size(row.totals.bytes), commas(row.totals.count)]
                .into_iter()
                .chain(sizes)
                .chain([row.name.clone() + &notes])
                .collect()
        };
        if shown.is_empty() {
            self.line("None found.")?;
        } else {
            let heading = heading.into_iter().map(str::to_owned).collect();
            self.columns(
                &[heading].into_iter().chain(shown.iter().map(cells)).collect::<Vec<_>>(),
            )?;
        }
        self.omitted(rest.len(), rest.iter().map(|row| row.totals).sum())?;
        table.remarks.iter().try_for_each(|remark| self.line(remark))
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

    pub(super) fn comparison(
        &mut self,
        Comparison { cores, rows, top }: &Comparison,
    ) -> Result<()> {
        for (number, core) in (1..).zip(cores) {
            self.line(&format!("core {number}: {core}"))?;
        }
        let (shown, rest) = first_rows(rows, *top, DEFAULT_ROWS);
        let mut lines = vec![Vec::new(); shown.len() + 1];
        for core in 0..cores.len() {
            let both = |bytes: String, count: String| format!("{bytes} ({count})");
            if core > 0 {
                lines[0].push("change".into());
                for (line, (_, totals)) in lines[1..].iter_mut().zip(shown) {
                    let change = totals[core] - totals[core - 1];
                    line.push(both(signed(change.bytes, commas), signed(change.count, commas)));
                }
            }
            lines[0].push(format!("core {}", core + 1));
            for (line, (_, totals)) in lines[1..].iter_mut().zip(shown) {
                line.push(both(commas(totals[core].bytes), commas(totals[core].count)));
            }
        }
        let names =
            ["bytes (count)"].into_iter().chain(shown.iter().map(|(name, _)| name.as_str()));
        lines.iter_mut().zip(names).for_each(|(line, name)| line.push(name.into()));
        self.columns(&lines)?;
        self.omitted(rest.len(), rest.iter().filter_map(|(_, totals)| totals.last().copied()).sum())
    }
}
