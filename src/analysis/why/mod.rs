//! Why the process is as big as it is: where the memory is, what holds it, and what to do.

mod conclusion;
mod devices;
mod findings;
mod views;

pub use conclusion::{Conclusion, LeakState, Whereabouts};
pub use devices::DeviceWhy;

use super::Table;
use super::charge::Charge;
use super::devices::OnDevices;
use super::digest::{Digest, Identity};
use super::finding::Finding;
use super::footprint::Part;
use super::fragmentation::Fragmentation;
use super::owned::Owned;
use super::resident::ResidentPart;
use super::retainers::{Holders, Retainer, retainers};
use super::typed_share::{self, TypedShare};
use crate::base::{Result, Soundness, parallel};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug)]
pub struct Why {
    pub identity: Identity,
    pub memory: Part,
    /// These two need the kernel's figures.
    pub resident: Option<ResidentPart>,
    pub charge: Option<Charge>,
    pub leaked: u64,
    pub ranges: Table,
    pub retainers: Vec<Retainer>,
    pub types: Table,
    pub typed: TypedShare,
    pub owners: Vec<Owned>,
    pub devices: Vec<DeviceWhy>,
    pub conclusion: Conclusion,
    /// Weightiest first.
    pub findings: Vec<Finding>,
}

pub fn diagnose(snapshot: &Snapshot) -> Result<Why> {
    let (holders, on_devices) = (Holders::of(snapshot)?, OnDevices::of(snapshot)?);
    let soundness = Soundness::of(&snapshot.caveats());
    let (digest, free) = parallel::join(
        || Digest::of(holders, on_devices, soundness),
        || Fragmentation::new(holders.paths.image, holders.paths.objects),
    );
    let mut digest = digest?;
    // It can have tens of thousands of rows.
    let types = std::mem::take(&mut digest.types);
    Why::with_types(snapshot, &digest, types, &free?)
}

impl Why {
    pub fn new(snapshot: &Snapshot, digest: &Digest, free: &Fragmentation<'_>) -> Result<Why> {
        Why::with_types(snapshot, digest, digest.types.clone(), free)
    }

    fn with_types(
        snapshot: &Snapshot,
        digest: &Digest,
        types: Table,
        free: &Fragmentation<'_>,
    ) -> Result<Why> {
        let (footprint, retainers) = (&digest.footprint, retainers(&digest.tree));
        let devices: Vec<_> = digest.devices.iter().map(DeviceWhy::new).collect();
        let resident = ResidentPart::of(snapshot.image()?, snapshot.ownership()?)?;
        let holders = Holders::of(snapshot)?;
        let (findings, typed) = parallel::join(
            || findings::of(snapshot, digest, &retainers, &devices, free, resident.as_ref()),
            || typed_share::of(holders, &types),
        );
        Ok(Why {
            identity: digest.identity.clone(),
            memory: footprint.tree(),
            charge: digest.charge.clone(),
            leaked: footprint.blocks.leaked.totals.bytes,
            ranges: footprint.ranges.clone(),
            types,
            typed,
            owners: digest.owners.clone(),
            conclusion: conclusion::conclude(footprint, resident.as_ref(), digest.soundness),
            findings: findings?,
            resident,
            retainers,
            devices,
        })
    }
}
