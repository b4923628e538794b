//! Devices, their blocks, and their changes.

use serde::Serialize;

use super::Address;
use super::retainer::RetainerRow;
use super::table::first_rows;
use crate::analysis::device_figures::DeviceFigures;
use crate::analysis::devices::DeviceBlockReport;
use crate::analysis::diff::DeviceStep;
use crate::analysis::why::DeviceWhy;
use crate::base::{Change, Totals};
use crate::devices::DeviceState;
use crate::query::answer::DeviceSummary;
use crate::render::wording;

#[derive(Serialize)]
pub struct DevicesResult {
    pub rows: Vec<DeviceResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned: Option<PinnedResult>,
}

#[derive(Serialize)]
pub struct PinnedResult {
    pub allocated: u64,
    pub reserved: u64,
    pub cached: u64,
}

#[derive(Serialize)]
pub struct DeviceResult {
    pub name: String,
    /// Its allocated blocks.
    #[serde(flatten)]
    pub totals: Totals,
    pub allocated: u64,
    pub reserved: u64,
    pub cached: u64,
    pub releasable: u64,
    pub awaiting: u64,
    pub leaked: u64,
    pub garbage: u64,
    pub ownerless: u64,
    pub peak: u64,
    pub segments: u64,
    pub retries: u64,
    pub failures: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retainers: Option<Vec<RetainerRow>>,
}

#[derive(Serialize)]
pub struct DeviceStepResult {
    pub name: String,
    pub verdict: &'static str,
    pub reserved: Change,
    pub allocated: Change,
    pub cached: Change,
    pub leaked: Change,
    pub garbage: Change,
    pub retainers: Vec<RetainerRow>,
}

#[derive(Serialize)]
pub struct DeviceBlockResult {
    pub address: Address,
    pub size: u64,
    pub state: &'static str,
    pub allocator: &'static str,
    pub device: String,
    pub requested: u64,
    pub awaiting: bool,
    pub segment: Address,
    pub stream: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub description: Vec<String>,
}

impl DevicesResult {
    pub fn new(
        &DeviceSummary { ref devices, pinned: [used, free] }: &DeviceSummary,
    ) -> DevicesResult {
        let pinned =
            PinnedResult { allocated: used, reserved: used.saturating_add(free), cached: free };
        DevicesResult {
            rows: devices.iter().map(DeviceResult::new).collect(),
            pinned: Some(pinned).filter(|it| it.reserved > 0),
        }
    }
}

impl DeviceResult {
    fn new(figures: &DeviceFigures) -> DeviceResult {
        DeviceResult {
            name: figures.name.clone(),
            totals: figures.allocated(),
            allocated: figures.allocated().bytes,
            reserved: figures.reserved.bytes,
            cached: figures.cached.bytes,
            releasable: figures.releasable,
            awaiting: figures.awaiting,
            leaked: figures.leaked.bytes,
            garbage: figures.garbage.bytes,
            ownerless: figures.ownerless.bytes,
            peak: figures.statistics.peak_allocated,
            segments: figures.reserved.count,
            retries: figures.statistics.retries,
            failures: figures.statistics.failures,
            retainers: None,
        }
    }

    pub(super) fn with_retainers(why: &DeviceWhy) -> DeviceResult {
        let retainers = Some(why.retainers.iter().map(RetainerRow::new).collect());
        DeviceResult { retainers, ..DeviceResult::new(&why.figures) }
    }
}

impl DeviceStepResult {
    pub(super) fn new(step: &DeviceStep, top: Option<usize>) -> DeviceStepResult {
        DeviceStepResult {
            name: step.after.name.clone(),
            verdict: wording::verdict(step.verdict),
            reserved: step.change(|it| it.reserved),
            allocated: step.change(DeviceFigures::allocated),
            cached: step.change(|it| it.cached),
            leaked: step.change(|it| it.leaked),
            garbage: step.change(|it| it.garbage),
            retainers: first_rows(&step.retainers, top, 0).0.iter().map(RetainerRow::new).collect(),
        }
    }
}

impl DeviceBlockResult {
    pub fn new(report: &DeviceBlockReport<'_>, is_described: bool) -> DeviceBlockResult {
        let block = report.block;
        DeviceBlockResult {
            address: Address(block.span.start),
            size: block.span.len(),
            state: if block.is_allocated() { "used" } else { "free" },
            allocator: "c10",
            device: report.device.name.clone(),
            requested: block.requested,
            awaiting: block.state == DeviceState::Awaiting,
            segment: Address(report.segment.span.start),
            stream: Address(report.segment.stream),
            status: report.standing.map(|_| wording::device_status(report).to_lowercase()),
            r#type: report.array.as_ref().map(ToString::to_string),
            path: report.path.as_ref().map(ToString::to_string),
            description: if is_described {
                wording::device_description(report)
            } else {
                Vec::new()
            },
        }
    }
}
