//! All that a report shows of one core, or of one family.

use super::diff::Moment;
use super::digest::Digest;
use super::family::{self, Family, FamilyWhy};
use super::fragmentation::{self, Fragmentation, HeapMap};
use super::retainers::{Holders, Tree};
use super::why::Why;
use super::{Table, leaks, mappings, tasks};
use crate::base::{Error, Result, Totals};
use crate::snapshot::Snapshot;

pub struct Portrait {
    pub diagnosis: Diagnosis,
    /// Of a family, its head's.
    pub interior: Interior,
}

pub enum Diagnosis {
    Process(Box<Why>),
    Family(Box<FamilyWhy>),
}

/// What `why` leaves to other commands.
pub struct Interior {
    pub tree: Tree,
    pub device_trees: Vec<(String, Tree)>,
    pub leaks: Table,
    pub tasks: Table,
    /// Empty unless mappings have much of the memory.
    pub mappings: Table,
    pub arenas: Table,
    pub maps: Vec<HeapMap>,
    /// The heaps that have no map.
    pub unmapped: Totals,
}

impl Portrait {
    pub fn new(snapshot: &Snapshot, digest: &Digest) -> Result<Portrait> {
        let free = Fragmentation::new(snapshot.image()?, snapshot.objects()?)?;
        Ok(Portrait {
            diagnosis: Diagnosis::Process(Box::new(Why::new(snapshot, digest, &free)?)),
            interior: Interior::new(snapshot, digest, &free)?,
        })
    }

    /// Unless it `is_compared` with another, the moment has digests only of the members that were
    /// looked into. `done` is given each core once its analysis is over.
    pub fn of_family(
        family: Family,
        is_compared: bool,
        mut done: impl FnMut(&Snapshot),
    ) -> Result<(Portrait, Moment)> {
        let mut digests: Vec<Option<Digest>> = family.members.iter().map(|_| None).collect();
        let mut interior = None;
        let why = family::diagnose_by(family, &mut |index, snapshot, is_chosen| {
            let digest = (is_chosen || is_compared).then(|| Digest::new(snapshot)).transpose()?;
            let why = digest.as_ref().filter(|_| is_chosen).map(|digest| {
                let free = Fragmentation::new(snapshot.image()?, snapshot.objects()?)?;
                if index == 0 {
                    interior = Some(Interior::new(snapshot, digest, &free)?);
                }
                Why::new(snapshot, digest, &free)
            });
            digests[index] = digest;
            done(snapshot);
            why.transpose()
        })?;
        let interior = interior.ok_or_else(|| Error::file(&why.path, "there is no core"))?;
        let (path, members) = (why.path.clone(), why.members.clone());
        let moment = Moment::of_walked(path, members, digests, why.copies.clone());
        let diagnosis = match why.members.len() {
            1 => Diagnosis::Process(Box::new(why.head)),
            _ => Diagnosis::Family(Box::new(why)),
        };
        Ok((Portrait { diagnosis, interior }, moment))
    }

    /// Of a family, its head's.
    pub fn why(&self) -> &Why {
        match &self.diagnosis {
            Diagnosis::Process(why) => why,
            Diagnosis::Family(family) => &family.head,
        }
    }
}

impl Interior {
    fn new(snapshot: &Snapshot, digest: &Digest, free: &Fragmentation<'_>) -> Result<Interior> {
        let (maps, unmapped) = fragmentation::maps(snapshot.image()?, &free.arenas)?;
        let devices = digest.devices.iter();
        Ok(Interior {
            tree: Holders::of(snapshot)?.tree_with_keys_apart()?,
            device_trees: devices.map(|it| (it.figures.name.clone(), it.tree.clone())).collect(),
            leaks: leaks::summarize(snapshot)?,
            tasks: tasks::summarize(snapshot)?,
            mappings: match digest.owners.is_empty() {
                true => Table::default(),
                false => mappings::summarize(snapshot)?,
            },
            arenas: free.table_of_all(),
            maps,
            unmapped,
        })
    }
}
