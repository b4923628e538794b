//! Named totals: the shape of most summaries.

use crate::base::Totals;

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub name: String,
    pub totals: Totals,
    /// Further sizes in bytes, by JSON key, such as `retained`. Each gets a column in text.
    pub sizes: Vec<(&'static str, u64)>,
    /// Further facts, by JSON key, such as `type`. In text they follow the name.
    pub notes: Vec<(&'static str, String)>,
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
}

impl Table {
    pub fn new(heading: &'static str, rows: impl IntoIterator<Item = Row>) -> Table {
        let mut rows: Vec<Row> = rows.into_iter().collect();
        rows.sort_by(|a, b| b.totals.bytes.cmp(&a.totals.bytes).then_with(|| a.name.cmp(&b.name)));
        Table { heading, rows, remarks: Vec::new() }
    }
}
