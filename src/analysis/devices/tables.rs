//! The summaries of one device.

use std::collections::BTreeMap;

use super::blocks::Describer;
use super::holdings::OnDevices;
use crate::analysis::finding::{DeviceMatter, Finding};
use crate::analysis::retainers::Weighed;
use crate::analysis::retainers::{self, Holders};
use crate::analysis::{ArenaName, Remark, Row, Subject, Table, Topic};
use crate::base::{Result, Totals};
use crate::devices::Device;
use crate::snapshot::Snapshot;

pub fn retainers(snapshot: &Snapshot, device: &Device) -> Result<Table> {
    let all = OnDevices::of(snapshot)?;
    let tree = Weighed::new(Holders::of(snapshot)?, all.weights(device))?.holders().tree()?;
    let ownerless = Some(all.figures(device).ownerless).filter(|it| it.count > 0);
    let rows = retainers::table(&tree).rows.into_iter();
    Ok(Table::new(
        Topic::Retainers,
        rows.chain(ownerless.map(|it| Row::new(Subject::Ownerless, it))),
    ))
}

/// Some of its blocks, by the arrays in them.
pub fn types(snapshot: &Snapshot, device: &Device, blocks: &[usize]) -> Result<Table> {
    let describer = Describer::new(snapshot)?;
    let rows = blocks.iter().map(|index| &device.blocks[*index]).map(|block| {
        let array = describer
            .array(block)
            .map(|array| Subject::Buffer { array: array.clone(), path: None });
        (array.unwrap_or(Subject::Unrecognized(None)), Totals::one(block.span.len()))
    });
    Ok(Table::merged(Topic::Types, rows))
}

/// Cached memory, by the requests that it can serve.
pub fn fragmentation(snapshot: &Snapshot, device: &Device) -> Result<Table> {
    let mut rows = BTreeMap::<ArenaName, Row>::new();
    for segment in &device.segments {
        let name = ArenaName::OnDevice {
            is_small: segment.is_small,
            stream: segment.stream,
            pool: segment.pool,
        };
        let row =
            rows.entry(name).or_insert_with(|| Row::new(Subject::Arena(name), Totals::default()));
        let cached = device.blocks[segment.blocks.clone()].iter().filter(|it| !it.is_allocated());
        let cached: Totals = cached.map(|it| Totals::one(it.span.len())).sum();
        row.totals += cached;
        *row.details.used.get_or_insert(0) += segment.span.len() - cached.bytes;
        *row.details.trimmable.get_or_insert(0) += device.releasable(segment);
    }
    let figures = OnDevices::of(snapshot)?.figures(device);
    let failure = (figures.statistics.failures > 0).then(|| DeviceMatter::Failure(figures.clone()));
    let (bytes, matters) =
        (figures.cached.bytes, [DeviceMatter::Cache(figures)].into_iter().chain(failure));
    let remarks =
        matters.map(|it| Remark::Finding(Finding::on_device(&device.name, bytes, it))).collect();
    Ok(Table {
        remarks,
        ..Table::new(Topic::FreeMemory, rows.into_values().filter(|it| it.totals.count > 0))
    })
}
