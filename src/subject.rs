//! What a front end looks at: one process, or a family.

use std::path::Path;

use crate::analysis::family::Family;
use crate::base::{Context, Result};
use crate::capture::cores_in;
use crate::snapshot::Snapshot;
use crate::symbols::Search;

pub enum Subject {
    Process(Box<Snapshot>),
    Family(Family),
}

impl Subject {
    /// A folder with no core in it gets the error of any other path that is none.
    pub fn open(path: &Path, search: &Search, context: &Context) -> Result<Subject> {
        let cores = if path.is_dir() { cores_in(path)? } else { Vec::new() };
        let open = |core: &Path| Snapshot::open(core, search, context);
        if cores.is_empty() {
            return Ok(Subject::Process(Box::new(open(path)?)));
        }
        let snapshots = cores.iter().map(|core| open(core)).collect::<Result<_>>()?;
        Family::new(path.into(), snapshots).map(Subject::Family)
    }

    /// The head's first.
    pub fn into_snapshots(self) -> Vec<Snapshot> {
        match self {
            Subject::Process(snapshot) => vec![*snapshot],
            Subject::Family(family) => family.into_snapshots(),
        }
    }
}
