//! All that a report shows of one core.

use super::Table;
use super::digest::Digest;
use super::fragmentation::{self, Fragmentation, HeapMap};
use super::retainers::Tree;
use super::why::Why;
use crate::base::{Finding, Result};
use crate::snapshot::Snapshot;

pub struct Portrait {
    pub why: Why,
    pub tree: Tree,
    pub arenas: Table,
    pub maps: Vec<HeapMap>,
    pub problems: Vec<Finding>,
}

impl Portrait {
    pub fn new(snapshot: &Snapshot, digest: &Digest) -> Result<Portrait> {
        let scene = snapshot.scene()?;
        let free = Fragmentation::new(scene, &snapshot.objects()?.labels)?;
        Ok(Portrait {
            why: Why::new(snapshot, digest, &free)?,
            tree: digest.tree.clone(),
            arenas: free.table(),
            maps: fragmentation::maps(scene, &free.arenas)?,
            problems: snapshot.findings(),
        })
    }
}
