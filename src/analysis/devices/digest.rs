//! One device's part of a digest.

use super::holdings::OnDevices;
use super::keepers;
use crate::analysis::device_figures::{DeviceFigures, Kept};
use crate::analysis::leads::Cluster;
use crate::analysis::lost;
use crate::analysis::retainers::{Holders, Tree, Weighed};
use crate::base::{Result, Totals};
use crate::devices::Device;
use crate::graph::Tier;

#[derive(Clone)]
pub struct DeviceDigest {
    pub figures: DeviceFigures,
    pub tree: Tree,
    /// All largest first.
    pub leaks: Vec<Cluster>,
    pub garbage: Vec<Cluster>,
    pub kept: Vec<Kept>,
}

impl DeviceDigest {
    pub fn new(host: Holders<'_>, all: OnDevices<'_>, device: &Device) -> Result<DeviceDigest> {
        let (holdings, figures) = (Weighed::new(host, all.weights(device))?, all.figures(device));
        let own = all.holders.weights(device);
        let weight = |id| own.get(&id).copied().unwrap_or_default();
        let lost = |tiers: &[Tier], totals: Totals| match totals.count {
            0 => Ok(Vec::new()),
            _ => lost::by_weight(host, tiers, &weight),
        };
        Ok(DeviceDigest {
            tree: holdings.holders().tree()?,
            leaks: lost(&lost::LEAKED_ON_A_DEVICE, figures.leaked)?,
            garbage: lost(&[Tier::Garbage], figures.garbage)?,
            kept: keepers::kept(host.paths, all.weights(device))?,
            figures,
        })
    }

    /// The same device in a core in which it has no memory.
    pub fn emptied(&self) -> DeviceDigest {
        let figures = DeviceFigures { name: self.figures.name.clone(), ..DeviceFigures::default() };
        let (leaks, garbage, kept) = Default::default();
        DeviceDigest { figures, tree: self.tree.emptied(), leaks, garbage, kept }
    }

    pub fn forget_values(&mut self) {
        self.tree.forget_values();
        self.leaks.iter_mut().chain(&mut self.garbage).for_each(|it| it.clues.forget_values());
    }
}
