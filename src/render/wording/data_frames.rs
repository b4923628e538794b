//! Data frames.

use crate::analysis::data_frames::{ColumnSummary, FrameSummary};
use crate::base::units::size;

/// Such as `shape (1000, 12); heaviest columns: 'text' (object, 80.0 MB)`.
pub fn frame(FrameSummary { rows, columns, heaviest, .. }: &FrameSummary) -> String {
    let column = |it: &ColumnSummary| {
        let kind: String = it.element_type.iter().map(|name| format!("{name}, ")).collect();
        format!(
            "{} ({kind}{})",
            it.name.as_ref().map_or("a column", |name| &name.0),
            size(it.bytes)
        )
    };
    let heaviest: Vec<String> = heaviest.iter().map(column).collect();
    let start = if heaviest.is_empty() { "" } else { "; heaviest columns: " };
    format!("shape ({rows}, {columns}){start}{}", heaviest.join(", "))
}
