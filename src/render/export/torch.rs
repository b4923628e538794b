//! A snapshot as `torch.cuda.memory._dump_snapshot` writes it, for PyTorch's memory viewer.
//!
//! Where that has the stack of each allocation, this has its owner too, as further frames.

use std::io::{self, Write};

use serde::Serialize;

use crate::analysis::devices::{Describer, DeviceBlockReport};
use crate::analysis::paths::Path;
use crate::base::{Addr, Error, Result};
use crate::devices::{Device, DeviceState, Segment};
use crate::snapshot::Snapshot;

const OWNER: &str = "<owner>";

#[derive(Serialize)]
struct TorchSnapshot {
    segments: Vec<TorchSegment>,
    /// By device. A core has no past, so each has only the event that the viewer shows a state for.
    device_traces: Vec<Vec<Event>>,
}

#[derive(Serialize)]
struct TorchSegment {
    device: u8,
    address: Addr,
    total_size: u64,
    allocated_size: u64,
    active_size: u64,
    requested_size: u64,
    stream: Addr,
    segment_type: &'static str,
    segment_pool_id: (u64, u64),
    is_expandable: bool,
    frames: Vec<Frame>,
    blocks: Vec<TorchBlock>,
}

#[derive(Serialize)]
struct TorchBlock {
    address: Addr,
    size: u64,
    requested_size: u64,
    state: &'static str,
    frames: Vec<Frame>,
}

#[derive(Clone, Serialize)]
struct Frame {
    name: String,
    filename: String,
    line: u64,
}

#[derive(Clone, Default, Serialize)]
struct Event {
    action: &'static str,
    addr: Addr,
    size: u64,
    stream: Addr,
    time_us: u64,
    frames: Vec<Frame>,
}

pub fn write(out: &mut dyn Write, snapshot: &Snapshot, has_values: bool) -> Result<()> {
    let devices = &snapshot.devices()?.all;
    let no_device = || {
        Error::command("the core has no device memory that heapcore can read; try --format pprof")
    };
    let last = devices.last().ok_or_else(no_device)?;
    let (mut describer, mut segments) = (Describer::new(snapshot)?, Vec::new());
    for device in devices {
        for segment in &device.segments {
            let reports = segment
                .blocks
                .clone()
                .map(|index| Ok(block(describer.report(device, index)?, has_values)));
            segments.push(TorchSegment::new(device, segment, reports.collect::<Result<_>>()?));
        }
    }
    let events = vec![Event { action: "snapshot", ..Event::default() }];
    let whole =
        TorchSnapshot { segments, device_traces: vec![events; usize::from(last.number) + 1] };
    Ok(serde_pickle::to_writer(&mut &mut *out, &whole, Default::default())
        .map_err(io::Error::other)?)
}

impl TorchSegment {
    fn new(device: &Device, segment: &Segment, blocks: Vec<TorchBlock>) -> TorchSegment {
        let own = device.blocks[segment.blocks.clone()].iter();
        let active = own.clone().filter(|it| it.state != DeviceState::Free);
        TorchSegment {
            device: device.number,
            address: segment.span.start,
            total_size: segment.span.len(),
            allocated_size: own.filter(|it| it.is_allocated()).map(|it| it.span.len()).sum(),
            active_size: active.clone().map(|it| it.span.len()).sum(),
            requested_size: active.map(|it| it.requested).fold(0, u64::saturating_add),
            stream: segment.stream,
            segment_type: if segment.is_small { "small" } else { "large" },
            segment_pool_id: segment.pool.unwrap_or_default().into(),
            is_expandable: segment.pages.is_some(),
            frames: Vec::new(),
            blocks,
        }
    }
}

fn block(report: DeviceBlockReport<'_>, has_values: bool) -> TorchBlock {
    let DeviceBlockReport { block, array, path, traceback, .. } = report;
    let owner = |name: String| Frame { name, filename: OWNER.into(), line: 0 };
    let mut frames = match path.map(|it| if has_values { it } else { it.shape() }) {
        // Innermost first: the whole path, and then ever shorter starts of it.
        Some(Path { root, hops }) => {
            let start = |length| Path { root: root.clone(), hops: hops[..length].into() };
            (0..=hops.len()).rev().map(|length| owner(start(length).to_string())).collect()
        }
        None => Vec::from_iter(block.is_allocated().then(|| owner("(no owner found)".into()))),
    };
    if let Some((first, array)) = frames.first_mut().zip(array) {
        first.filename = format!("<{array}>");
    }
    frames.extend(traceback.into_iter().map(|it| Frame {
        name: it.function,
        filename: it.file,
        line: it.line,
    }));
    TorchBlock {
        address: block.span.start,
        size: block.span.len(),
        requested_size: block.requested,
        state: match block.state {
            DeviceState::Allocated => "active_allocated",
            DeviceState::Awaiting => "active_pending_free",
            DeviceState::Free => "inactive",
        },
        frames,
    }
}
