//! Devices and their blocks.

use super::table::cells;
use super::writer::Text;
use crate::analysis::devices::DeviceBlockReport;
use crate::base::units::size;
use crate::base::{Result, Totals};
use crate::query::answer::{Stream, Unit};
use crate::render::results::{DeviceBlockResult, DeviceResult, DevicesResult};
use crate::render::wording;

pub(super) fn device_rows(devices: &[DeviceResult]) -> (Vec<String>, Vec<Vec<String>>) {
    let row = |it: &DeviceResult| {
        let figures = [it.reserved, it.allocated, it.leaked, it.garbage, it.cached, it.releasable];
        let figures = figures.map(|bytes| if bytes == 0 { String::new() } else { size(bytes) });
        figures.into_iter().chain([it.name.clone()]).collect()
    };
    let heading = ["reserved", "allocated", "leaked", "garbage", "cached", "releasable", "device"];
    (cells(heading), devices.iter().map(row).collect())
}

impl Text<'_> {
    pub(super) fn devices(&mut self, DevicesResult { rows, pinned }: &DevicesResult) -> Result<()> {
        let (heading, lines) = device_rows(rows);
        if lines.is_empty() {
            self.line("None found.")?;
        } else {
            self.columns(&[vec![heading], lines].concat())?;
            self.line("Releasable is what torch.cuda.empty_cache() would give back.")?;
        }
        pinned.iter().try_for_each(|it| {
            let (allocated, cached) = (size(it.allocated), size(it.cached));
            self.line(&format!("Pinned on the host: {allocated} allocated, and {cached} cached."))
        })
    }

    pub(super) fn device_blocks(
        &mut self,
        blocks: Stream<'_, DeviceBlockReport<'_>>,
        is_described: bool,
    ) -> Result<()> {
        let mut totals = Totals::default();
        for report in blocks {
            let report = report?;
            self.device_block(&report, is_described)?;
            totals += Totals::one(report.block.span.len());
        }
        self.total(Unit::Allocations, totals)
    }

    pub(super) fn device_block(
        &mut self,
        report: &DeviceBlockReport<'_>,
        is_described: bool,
    ) -> Result<()> {
        let DeviceBlockResult { address, size, device, r#type, path, description, .. } =
            DeviceBlockResult::new(report, is_described);
        let status = wording::device_status(report);
        self.line(&format!("{status} allocation at {:x} of size {size:x} on {device}", address.0))?;
        let known = [r#type.map(|it| format!("Type: {it}")), path.map(|it| format!("Path: {it}"))];
        known.into_iter().flatten().chain(description).try_for_each(|line| self.line(&line))?;
        self.line("")
    }
}
