//! All that a report shows of one core.

use super::Table;
use super::digest::Digest;
use super::fragmentation::{self, Fragmentation, HeapMap};
use super::retainers::Tree;
use super::why::Why;
use crate::base::{Caveat, Result};
use crate::snapshot::Snapshot;

pub struct Portrait {
    pub why: Why,
    pub tree: Tree,
    pub arenas: Table,
    pub maps: Vec<HeapMap>,
    pub caveats: Vec<Caveat>,
}

impl Portrait {
    pub fn new(snapshot: &Snapshot, digest: &Digest) -> Result<Portrait> {
        let image = snapshot.image()?;
        let free = Fragmentation::new(image, snapshot.objects()?)?;
        Ok(Portrait {
            why: Why::new(snapshot, digest, &free)?,
            tree: digest.tree.clone(),
            arenas: free.table(),
            maps: fragmentation::maps(image, &free.arenas)?,
            caveats: snapshot.caveats(),
        })
    }
}
