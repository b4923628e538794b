//! Summaries of one core, and of several side by side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::data_frame::FrameResult;
use crate::analysis::leads::{Cycle, Lead};
use crate::analysis::{Remark, Row, Table};
use crate::base::units::commas;
use crate::base::{Change, Order, Totals};
use crate::query::answer::Comparison;
use crate::render::wording;

/// The rows that `/top` asks for, or `default` of them, and the rest. 0 is all.
pub fn first_rows<T>(rows: &[T], top: Option<usize>, default: usize) -> (&[T], &[T]) {
    let wanted = Some(top.unwrap_or(default)).filter(|wanted| *wanted != 0);
    rows.split_at(wanted.map_or(rows.len(), |wanted| wanted.min(rows.len())))
}

#[derive(Default, Serialize)]
pub struct RowResult {
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trimmable: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    /// These two repeat `length` and `head_count` as strings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heads: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub real: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resident: Option<u64>,
    #[serde(flatten)]
    pub lead: LeadResult,
}

/// What a row says of blocks that have no names.
#[derive(Clone, Default, Serialize)]
pub struct LeadResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heaviest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<FrameResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guess: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<String>,
}

impl LeadResult {
    pub fn new(lead: &Lead, cycle: Option<&Cycle>) -> LeadResult {
        let cycle = cycle.map(ToString::to_string);
        LeadResult {
            cycle,
            heaviest: None,
            frame: None,
            lead: wording::lead(lead),
            guess: wording::guess(lead),
            sample: wording::sample(lead),
        }
    }
}

impl RowResult {
    pub fn named(name: impl ToString, Totals { count, bytes }: Totals) -> RowResult {
        RowResult { name: name.to_string(), count, bytes, ..RowResult::default() }
    }

    /// Largest first, and in the order of their names where they are equal.
    pub fn all(table: &Table) -> Vec<RowResult> {
        table.prepare_names();
        RowResult::in_order(&table.rows)
    }

    /// The first rows, and those as large as the last of them. The others' names are not read.
    pub fn largest(table: &Table, count: usize) -> Vec<RowResult> {
        let least = table.rows.get(count.saturating_sub(1)).map_or(0, |row| row.totals.bytes);
        RowResult::in_order(
            &table.rows[..table.rows.partition_point(|it| it.totals.bytes >= least)],
        )
    }

    fn in_order(rows: &[Row]) -> Vec<RowResult> {
        let mut rows: Vec<RowResult> = rows.iter().map(RowResult::of).collect();
        rows.order_by(|a, b| b.bytes.cmp(&a.bytes).then_with(|| a.name.cmp(&b.name)));
        rows
    }

    fn of(Row { subject, totals, details }: &Row) -> RowResult {
        RowResult {
            retained: details.retained,
            used: details.used,
            trimmable: details.trimmable,
            shared: details.shared,
            length: details.length,
            head_count: details.heads.map(|(count, _)| count),
            r#type: details.type_name.clone(),
            entries: details.length.map(commas),
            heads: details.heads.map(|(count, _)| count.to_string()),
            example: details.heads.map(|(_, first)| format!("{first:#x}")),
            device: details.device.clone(),
            file: details.file.clone(),
            view: details.visible.map(|bytes| format!("shows {bytes} of the bytes that it pins")),
            site: details.site.as_deref().map(wording::site),
            real: details.real,
            resident: details.resident,
            lead: LeadResult {
                frame: details.frame.as_ref().map(FrameResult::new),
                ..LeadResult::new(&details.lead, details.cycle.as_ref())
            },
            ..RowResult::named(subject, *totals)
        }
    }

    pub fn totals(&self) -> Totals {
        Totals { count: self.count, bytes: self.bytes }
    }
}

#[derive(Default, Serialize)]
pub struct TableResult {
    pub rows: Vec<RowResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// By device.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub totals: BTreeMap<String, Totals>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<OfDevice<TableResult>>,
}

#[derive(Serialize)]
pub struct OfDevice<T> {
    pub device: String,
    #[serde(flatten)]
    pub result: T,
}

impl TableResult {
    pub fn new(table: &Table, top: Option<usize>) -> TableResult {
        let mut rows = RowResult::all(table);
        rows.truncate(first_rows(&rows, top, 0).0.len());
        let totals = table.remarks.iter().filter_map(|remark| match remark {
            Remark::Buffers(place, totals) => {
                Some((wording::buffer_place(place).to_owned(), *totals))
            }
            _ => None,
        });
        let devices = table
            .devices
            .iter()
            .map(|(name, it)| OfDevice { device: name.clone(), result: TableResult::new(it, top) });
        TableResult {
            rows,
            remarks: wording::remarks(table),
            totals: totals.collect(),
            devices: devices.collect(),
        }
    }
}

#[derive(Serialize)]
pub struct ComparisonResult {
    pub cores: Vec<String>,
    pub rows: Vec<ComparisonRow>,
}

/// It has the last core's totals, each core's, and the changes between them.
#[derive(Serialize)]
pub struct ComparisonRow {
    pub name: String,
    #[serde(flatten)]
    pub last: Totals,
    pub cores: Vec<Totals>,
    pub changes: Vec<Change>,
}

impl ComparisonResult {
    /// Largest growth first.
    pub fn new(comparison: &Comparison, top: Option<usize>) -> ComparisonResult {
        let rows = comparison.rows.iter().map(|(subject, each)| ComparisonRow {
            name: subject.to_string(),
            last: each.last().copied().unwrap_or_default(),
            cores: each.clone(),
            changes: each.windows(2).map(|pair| pair[1] - pair[0]).collect(),
        });
        let mut rows: Vec<_> = rows.collect();
        let rank = |row: &ComparisonRow| Reverse(((row.last - row.cores[0]).bytes, row.last.bytes));
        rows.order_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.name.cmp(&b.name)));
        rows.truncate(first_rows(&rows, top, 0).0.len());
        ComparisonResult {
            cores: comparison.cores.iter().map(|it| it.display().to_string()).collect(),
            rows,
        }
    }
}
