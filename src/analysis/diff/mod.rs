//! What changed between consecutive cores, and why.

mod causes;
mod conclusion;
mod devices;
mod order;
mod step;
mod trend;
mod verdict;

pub use causes::{Cause, CauseKind};
pub use conclusion::Statement;
pub use devices::DeviceStep;
pub use order::{Mismatch, MismatchKind};
pub use step::DiffStep;
pub use trend::{Course, Trend};
pub use verdict::Verdict;

use super::device_figures::DeviceFigures;
use super::digest::{Digest, Identity};
use super::footprint::Footprint;
use crate::base::{Result, Soundness};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug)]
pub struct CoreFigures {
    pub identity: Identity,
    pub footprint: Footprint,
    pub devices: Vec<DeviceFigures>,
    pub has_undecoded_devices: bool,
    pub soundness: Soundness,
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub cores: Vec<CoreFigures>,
    /// One fewer than `cores`.
    pub steps: Vec<DiffStep>,
    /// Why the cores may not be comparable.
    pub mismatches: Vec<Mismatch>,
}

impl Diff {
    /// With three cores or more: how the growth goes on.
    pub fn trend(&self) -> Option<Course> {
        trend::course(&self.steps)
    }
}

/// Compares cores that are open already, earliest first.
pub fn between<'a>(snapshots: impl IntoIterator<Item = &'a Snapshot>) -> Result<Diff> {
    let mut differ = Differ::default();
    for snapshot in snapshots {
        differ.push(Digest::new(snapshot)?);
    }
    Ok(differ.finish())
}

/// Takes digests one at a time, and keeps only the last.
#[derive(Default)]
pub struct Differ {
    last: Option<Digest>,
    diff: Diff,
}

impl Differ {
    pub fn push(&mut self, digest: Digest) {
        if let Some(last) = &self.last {
            self.diff.mismatches.extend(order::mismatch(&last.identity, &digest.identity));
            self.diff.steps.push(DiffStep::new(last, &digest));
        }
        let (identity, footprint) = (digest.identity.clone(), digest.footprint.clone());
        let devices = digest.devices.iter().map(|it| it.figures.clone()).collect();
        let Digest { soundness, has_undecoded_devices, .. } = digest;
        self.diff.cores.push(CoreFigures {
            identity,
            footprint,
            devices,
            has_undecoded_devices,
            soundness,
        });
        self.last = Some(digest);
    }

    pub fn finish(self) -> Diff {
        self.diff
    }
}
