//! Why the process is as big as it is: where the memory is, what holds it, and what to do.

mod conclusion;
mod findings;

use super::Table;
use super::advice::Advice;
use super::digest::{Digest, Identity};
use super::footprint::Part;
use super::fragmentation::Fragmentation;
use super::retainers::{Holders, Point, points};
use crate::base::{Result, Soundness};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug)]
pub struct Why {
    pub identity: Identity,
    pub memory: Part,
    /// The core records which pages were resident.
    pub has_residency: bool,
    pub ranges: Table,
    pub retainers: Vec<Point>,
    pub types: Table,
    /// Whether it is a leak, in a few sentences.
    pub conclusion: String,
    /// Weightiest first.
    pub findings: Vec<Advice>,
}

pub fn diagnose(snapshot: &Snapshot) -> Result<Why> {
    let holders = Holders::of(snapshot)?;
    let soundness = Soundness::of(&snapshot.caveats());
    let (digest, free) = rayon::join(
        || Digest::of(holders, soundness),
        || Fragmentation::new(holders.paths.image, &holders.paths.objects.labels),
    );
    Why::new(snapshot, &digest?, &free?)
}

impl Why {
    pub fn new(snapshot: &Snapshot, digest: &Digest, free: &Fragmentation<'_>) -> Result<Why> {
        let (footprint, retainers) = (&digest.footprint, points(&digest.tree));
        Ok(Why {
            identity: digest.identity.clone(),
            memory: footprint.tree(),
            has_residency: footprint.has_residency,
            ranges: footprint.ranges.clone(),
            types: digest.types.clone(),
            conclusion: conclusion::conclude(footprint, digest.soundness),
            findings: findings::of(snapshot, digest, &retainers, free)?,
            retainers,
        })
    }
}
