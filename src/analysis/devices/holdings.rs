//! The tree of owners, weighed by the blocks of one device.

use crate::analysis::device_figures::DeviceFigures;
use crate::analysis::lost::LEAKED_ON_A_DEVICE;
use crate::analysis::paths::Paths;
use crate::base::{Result, Totals};
use crate::devices::{Device, DeviceBlock, DeviceState, Devices};
use crate::graph::{DeviceHolders, Node, Tier};
use crate::snapshot::Snapshot;

/// As with [`crate::analysis::retainers::Holders`], these stages are all computed.
#[derive(Clone, Copy)]
pub struct OnDevices<'a> {
    pub paths: Paths<'a>,
    pub devices: &'a Devices,
    pub(super) holders: &'a DeviceHolders,
}

/// Of an allocated block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Live,
    Leaked,
    Garbage,
    /// Nothing on the host is known to hold it, which does not make it a leak.
    Ownerless,
}

impl<'a> OnDevices<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Result<OnDevices<'a>> {
        let (paths, devices) = (Paths::of(snapshot)?, snapshot.devices()?);
        Ok(OnDevices { paths, devices, holders: snapshot.device_holders()? })
    }

    pub fn has_undecoded(self) -> bool {
        self.devices.has_undecoded || self.holders.has_undecoded
    }

    pub fn holder(self, block: &DeviceBlock) -> Option<Node> {
        self.paths
            .ownership
            .node(self.holders.of(block.span.start).filter(|_| block.is_allocated())?)
    }

    pub fn standing(self, block: &DeviceBlock) -> Option<Standing> {
        let standing = match self.holder(block).map(|node| self.paths.ownership.tier(node)) {
            None => Standing::Ownerless,
            Some(tier) if LEAKED_ON_A_DEVICE.contains(&tier) => Standing::Leaked,
            Some(Tier::Garbage) => Standing::Garbage,
            Some(_) => Standing::Live,
        };
        block.is_allocated().then_some(standing)
    }

    /// Each block that has a holder: that, and its bytes.
    pub fn weights(self, device: &'a Device) -> impl Iterator<Item = (Node, u64)> + 'a {
        device.blocks.iter().filter_map(move |block| Some((self.holder(block)?, block.span.len())))
    }

    pub fn figures(self, device: &Device) -> DeviceFigures {
        let mut figures = DeviceFigures {
            name: device.name.clone(),
            reserved: device.reserved(),
            awaiting: device.total(DeviceState::Awaiting).bytes,
            statistics: device.statistics,
            failed_request: super::failures::request(self.paths.image, device),
            ..DeviceFigures::default()
        };
        for segment in &device.segments {
            let releasable = device.releasable(segment);
            figures.releasable += releasable;
            figures.is_expandable |= segment.pages.is_some();
            for block in &device.blocks[segment.blocks.clone()] {
                let (size, is_cached) = (block.span.len(), !block.is_allocated());
                *match self.standing(block) {
                    None => &mut figures.cached,
                    Some(Standing::Live) => &mut figures.live,
                    Some(Standing::Leaked) => &mut figures.leaked,
                    Some(Standing::Garbage) => &mut figures.garbage,
                    Some(Standing::Ownerless) => &mut figures.ownerless,
                } += Totals::one(size);
                let tier = self.holder(block).map(|node| self.paths.ownership.tier(node));
                if tier == Some(Tier::Unattributed) {
                    figures.unattributed += Totals::one(size);
                }
                if is_cached && segment.pool.is_some() {
                    figures.in_pools += size;
                } else if is_cached
                    && segment.pages.map_or(releasable == 0, |(_, page)| size < 2 * page)
                {
                    figures.largest_gap = figures.largest_gap.max(size);
                }
            }
        }
        figures
    }
}
