//! The stages that say who holds what.

use crate::analysis::paths::Paths;
use crate::base::Result;
use crate::graph::Retention;
use crate::snapshot::Snapshot;

/// They are all computed, so work on rayon's threads can use them without starting a stage.
#[derive(Clone, Copy)]
pub struct Holders<'a> {
    pub paths: Paths<'a>,
    pub retention: &'a Retention,
}

impl Holders<'_> {
    pub fn of(snapshot: &Snapshot) -> Result<Holders<'_>> {
        Ok(Holders { paths: Paths::of(snapshot)?, retention: snapshot.retention()? })
    }
}
