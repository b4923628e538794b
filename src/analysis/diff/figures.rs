//! What a diff keeps of every core.

use crate::analysis::device_figures::DeviceFigures;
use crate::analysis::digest::{Digest, Identity};
use crate::analysis::family::FamilyPart;
use crate::analysis::footprint::Footprint;
use crate::base::{Resident, Soundness};

#[derive(Clone, Debug)]
pub struct CoreFigures {
    pub identity: Identity,
    pub footprint: Footprint,
    /// If the core has the kernel's figures.
    pub resident: Option<Resident>,
    /// The PSS of the family that it stands for.
    pub family: Option<Vec<(FamilyPart, u64)>>,
    pub devices: Vec<DeviceFigures>,
    pub has_undecoded_devices: bool,
    pub soundness: Soundness,
}

impl CoreFigures {
    pub(super) fn of(digest: &Digest) -> CoreFigures {
        CoreFigures {
            identity: digest.identity.clone(),
            footprint: digest.footprint.clone(),
            resident: digest.charge.as_ref().map(|it| it.resident),
            family: None,
            devices: digest.devices.iter().map(|it| it.figures.clone()).collect(),
            has_undecoded_devices: digest.has_undecoded_devices,
            soundness: digest.soundness,
        }
    }
}
