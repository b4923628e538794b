//! Named totals: the shape of most summaries.

use std::collections::BTreeMap;

use crate::base::Totals;

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub name: String,
    pub totals: Totals,
    /// Further sizes in bytes, by JSON key, such as `retained`. Each gets a column in text.
    pub sizes: Vec<(&'static str, u64)>,
    /// Further facts, by JSON key, such as `type`. In text they follow the name.
    pub notes: Vec<(&'static str, String)>,
    /// What the notes say as numbers, for JSON alone.
    pub numbers: Vec<(&'static str, u64)>,
}

impl Row {
    pub fn new(name: impl Into<String>, totals: Totals) -> Row {
        Row { name: name.into(), totals, ..Row::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// What a row is, such as `type`.
    pub heading: &'static str,
    /// Largest first.
    pub rows: Vec<Row>,
    /// Sentences to show below the rows.
    pub remarks: Vec<String>,
    /// Subtotals for JSON, by name, where the rows are of kinds that must not be added up.
    pub sums: Vec<(String, Totals)>,
}

impl Table {
    pub fn new(heading: &'static str, rows: impl IntoIterator<Item = Row>) -> Table {
        let mut rows: Vec<Row> = rows.into_iter().collect();
        rows.sort_by(|a, b| b.totals.bytes.cmp(&a.totals.bytes).then_with(|| a.name.cmp(&b.name)));
        Table { heading, rows, ..Table::default() }
    }

    /// Rows of one name are added up.
    pub fn merged(heading: &'static str, rows: impl IntoIterator<Item = Row>) -> Table {
        let mut by_name = BTreeMap::<String, Totals>::new();
        rows.into_iter().for_each(|row| *by_name.entry(row.name).or_default() += row.totals);
        Table::new(heading, by_name.into_iter().map(|(name, totals)| Row::new(name, totals)))
    }

    pub fn totals(&self) -> Totals {
        self.rows.iter().map(|row| row.totals).sum()
    }
}
