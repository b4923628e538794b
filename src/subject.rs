//! What a front end looks at: one process, or a family.

use std::path::{Path, PathBuf};

use crate::analysis::family::Family;
use crate::base::{Context, Error, Result};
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
        if cores.is_empty() {
            return Ok(Subject::Process(Box::new(Snapshot::open(path, search, context)?)));
        }
        let search = search.for_several();
        let snapshots = cores
            .iter()
            .map(|core| Snapshot::open(core, &search, context))
            .collect::<Result<_>>()?;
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

/// A family compares only with families. `has_children` is of the running process, if there is one.
pub fn refuse_a_mixture(cores: &[PathBuf], has_children: Option<bool>) -> Result<()> {
    let (folders, files): (Vec<_>, Vec<_>) = cores.iter().partition(|it| it.is_dir());
    let (path, problem) = match (folders.first(), files.first(), has_children) {
        (Some(folder), Some(_), _) => {
            (folder, "this is a folder; name a core file in it, or only folders")
        }
        (Some(folder), _, Some(false)) => {
            (folder, "this is a folder; name a core file in it, or add --children")
        }
        (_, Some(file), Some(true)) => {
            (file, "this is one process; name a family's folder, or leave out --children")
        }
        _ => return Ok(()),
    };
    Err(Error::file(path, problem))
}
