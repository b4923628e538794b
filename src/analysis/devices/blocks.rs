//! What is known of one block of a device.

use rustc_hash::FxHashMap;

use super::holdings::{OnDevices, Standing};
use crate::analysis::buffers;
use crate::analysis::paths::Path;
use crate::analysis::sites::Tracebacks;
use crate::base::{Addr, Result};
use crate::devices::{Device, DeviceBlock, Segment};
use crate::notation::ArraySummary;
use crate::objects::{Buffer, CodePlace};
use crate::snapshot::Snapshot;

pub struct DeviceBlockReport<'a> {
    pub device: &'a Device,
    pub segment: &'a Segment,
    pub block: &'a DeviceBlock,
    /// The rest is there only for an allocated block, and only if it was described.
    pub standing: Option<Standing>,
    pub array: Option<ArraySummary>,
    pub path: Option<Path>,
    pub traceback: Vec<CodePlace>,
}

impl<'a> DeviceBlockReport<'a> {
    pub fn bare(device: &'a Device, index: usize) -> DeviceBlockReport<'a> {
        let (segment, block) = (device.segment_of(index), &device.blocks[index]);
        let (standing, array, path, traceback) = Default::default();
        DeviceBlockReport { device, segment, block, standing, array, path, traceback }
    }
}

pub struct Describer<'a> {
    all: OnDevices<'a>,
    buffers: FxHashMap<Addr, Buffer>,
    tracebacks: Tracebacks<'a>,
}

impl<'a> Describer<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Describer<'a>> {
        let all = OnDevices::of(snapshot)?;
        let buffers = buffers::all(all.paths.image, all.paths.objects, all.devices)?.into_iter();
        Ok(Describer {
            all,
            buffers: buffers.filter(|it| it.device.is_some()).map(|it| (it.data, it)).collect(),
            tracebacks: Tracebacks::new(&snapshot.dump, all.paths.objects),
        })
    }

    pub(super) fn array(&self, block: &DeviceBlock) -> Option<&ArraySummary> {
        self.buffers.get(&block.span.start).filter(|_| block.is_allocated()).map(|it| &it.array)
    }

    pub fn report(&mut self, device: &'a Device, index: usize) -> Result<DeviceBlockReport<'a>> {
        self.all.paths.image.context().check()?;
        let block = &device.blocks[index];
        Ok(DeviceBlockReport {
            standing: self.all.standing(block),
            array: self.array(block).cloned(),
            path: self.all.holder(block).and_then(|node| self.all.paths.of_node(node)),
            traceback: if block.is_allocated() { self.tracebacks.of(block) } else { Vec::new() },
            ..DeviceBlockReport::bare(device, index)
        })
    }
}
