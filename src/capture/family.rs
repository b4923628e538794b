//! The cores of a process, alone or with all that descend from it. Each is paused in its turn.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::destination::{Destination, Need};
use super::target::{Captured, Target};
use crate::base::output::{Draft, FOR_OWNER, finish_together, unwritable};
use crate::base::{Error, Result};

/// Each takes descriptors until all are done.
const MOST_PROCESSES: usize = 256;
const OTHER_OUTPUT: &str = "write it elsewhere";
pub(super) const OTHER_TMPDIR: &str = "set TMPDIR to a larger disk";

pub struct Family {
    pub head: Target,
    pub has_children: bool,
}

/// A process of the family that has no core.
pub struct Absentee {
    pub pid: u32,
    pub reason: Absence,
}

pub enum Absence {
    Ended,
    /// After the family was listed.
    Started,
    Failed(Error),
}

/// The head's comes first.
pub struct Taken<T> {
    pub cores: Vec<(Captured, T)>,
    pub absentees: Vec<Absentee>,
}

/// A core that has no name, and is gone once it is closed.
pub struct PrivateCopy {
    pub file: File,
    /// See [`Target::root`].
    pub root: Option<File>,
}

trait Store {
    fn destination<'a>(&'a self, temporary: &'a Path) -> Destination<'a>;
}

impl Store for Draft {
    fn destination<'a>(&'a self, _: &Path) -> Destination<'a> {
        Destination { file: &self.file, path: self.path(), elsewhere: OTHER_OUTPUT }
    }
}

impl Store for PrivateCopy {
    fn destination<'a>(&'a self, temporary: &'a Path) -> Destination<'a> {
        Destination { file: &self.file, path: temporary, elsewhere: OTHER_TMPDIR }
    }
}

impl Family {
    /// To the file `path`, or with children to `PID.core` in that folder. All appear at the end.
    pub fn capture(&self, path: &Path) -> Result<Taken<()>> {
        self.require_place(path)?;
        let Taken { cores, absentees } = self.take(|target| match self.has_children {
            true => {
                let path = path.join(format!("{}.core", target.pid()));
                Draft::create_ahead_of_folders(&path, FOR_OWNER)
            }
            false => Draft::create(path, FOR_OWNER),
        })?;
        let (cores, drafts): (Vec<_>, Vec<_>) =
            cores.into_iter().map(|(core, draft)| ((core, ()), draft)).unzip();
        finish_together(&drafts)?;
        Ok(Taken { cores, absentees })
    }

    /// Refuses a `path` that [`Family::capture`] could not write, or that has another family's cores.
    pub fn require_place(&self, path: &Path) -> Result<()> {
        let is_folder = path.is_dir();
        if !self.has_children {
            return match path.as_os_str() == "-" || is_folder {
                true => Err(Error::file(path, "this is not a regular file; name one for the core")),
                false => Draft::create(path, FOR_OWNER).map(drop),
            };
        }
        if path.as_os_str() == "-" || path.exists() && !is_folder {
            return Err(Error::file(path, "this is no folder; name one for the family's cores"));
        }
        if is_folder && !cores_in(path)?.is_empty() {
            return Err(Error::file(
                path,
                "this folder has cores already; name a new or empty one",
            ));
        }
        Draft::create_ahead_of_folders(&path.join("core"), FOR_OWNER).map(drop)
    }

    pub fn copy(&self) -> Result<Taken<PrivateCopy>> {
        self.take(|target| Ok(PrivateCopy { file: temporary_file()?, root: target.root() }))
    }

    pub fn members(&self) -> Vec<Target> {
        let others = if self.has_children { self.head.descendants() } else { Vec::new() };
        [self.head.clone()].into_iter().chain(others).collect()
    }

    fn take<T: Store>(&self, create: impl Fn(&Target) -> Result<T>) -> Result<Taken<T>> {
        let (members, temporary) = (self.members(), std::env::temp_dir());
        if members.len() > MOST_PROCESSES {
            return Err(Error::Resource(format!(
                "process {} has {} descendants, and the limit for a family is {MOST_PROCESSES} \
                 processes; name one further down",
                self.head.pid(),
                members.len() - 1
            )));
        }
        let stores = members.iter().map(create).collect::<Result<Vec<T>>>()?;
        if members.len() > 1 {
            let stored = members.iter().map(|it| it.need().stored).sum();
            stores[0].destination(&temporary).require_room(Need { stored, length: 0 })?;
        }
        let mut taken = Taken { cores: Vec::new(), absentees: Vec::new() };
        for (target, store) in members.iter().zip(stores) {
            let reason = match target.capture(store.destination(&temporary)) {
                Ok(core) => {
                    taken.cores.push((core, store));
                    continue;
                }
                Err(error) if taken.cores.is_empty() => return Err(error),
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(_) if target.has_ended() => Absence::Ended,
                Err(error @ Error::Resource(_)) => Absence::Failed(error),
                Err(error) => return Err(error),
            };
            taken.absentees.push(Absentee { pid: target.pid(), reason });
        }
        let pids = self.members().into_iter().map(|it| it.pid());
        let new = pids.filter(|pid| members.iter().all(|it| it.pid() != *pid));
        taken.absentees.extend(new.map(|pid| Absentee { pid, reason: Absence::Started }));
        Ok(taken)
    }
}

pub(super) fn temporary_file() -> Result<File> {
    tempfile::tempfile().map_err(|cause| {
        Error::Resource(format!("{}; set TMPDIR", unwritable(&std::env::temp_dir(), cause)))
    })
}

/// The files of a folder that have `core` between the dots of their names, as `7.core.zst` has.
pub fn cores_in(folder: &Path) -> Result<Vec<PathBuf>> {
    const BESIDE_A_CORE: [&str; 2] = ["symdefs", "symreqs"];
    let entries = fs::read_dir(folder).map_err(|cause| Error::file(folder, cause))?;
    let is_core = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let has = |word: &str| name.split('.').any(|part| part == word);
        has("core")
            && !name.starts_with('.')
            && !BESIDE_A_CORE.into_iter().any(has)
            && path.is_file()
    };
    let mut cores: Vec<PathBuf> = entries.flatten().map(|it| it.path()).filter(is_core).collect();
    cores.sort_unstable();
    Ok(cores)
}
