//! The cores of a family, and the one walk over them that compares each child with its parent.

use std::path::PathBuf;

use crate::analysis::charge::Charge;
use crate::analysis::copies::Copies;
use crate::analysis::forks::{Inheritance, Origin};
use crate::base::{Error, Order, Result};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug)]
pub struct Member {
    /// The kernel's short name for it, and the start of its command line, which may hold secrets.
    pub name: String,
    pub arguments: String,
    pub charge: Charge,
    /// Its parent is in the family, and no `exec` lies between them.
    pub is_fork: bool,
    /// The bytes that it has copied from that, once the walk has told.
    pub copied: u64,
}

impl Member {
    pub fn pid(&self) -> u32 {
        self.charge.lineage.pid
    }
}

#[derive(Clone, Debug, Default)]
pub struct FamilyCopies {
    pub by_children: Copies,
    /// Of pages that the children still share with each other.
    pub by_parents: Copies,
    /// Some core lacks the bits of its pages.
    pub is_incomplete: bool,
}

pub struct Family {
    /// Its folder, or what stands for that.
    pub path: PathBuf,
    /// The head first, and each after its parent.
    pub members: Vec<Member>,
    /// For each member, until the walk is done with it.
    snapshots: Vec<Option<Snapshot>>,
}

/// It is given a member's index and core, and what that has copied if it is a fork.
type Visitor<'v> = dyn FnMut(usize, &Snapshot, Option<&Inheritance<'_>>) -> Result<()> + 'v;

impl Family {
    /// There is at least one core, in any order.
    pub fn new(path: PathBuf, snapshots: Vec<Snapshot>) -> Result<Family> {
        let mut all = Vec::<(Charge, Snapshot)>::new();
        for snapshot in snapshots {
            let refused = |problem| Err(Error::file(&snapshot.dump.path, problem));
            let Some(charge) = Charge::of(&snapshot.dump) else {
                return refused(
                    "this core does not say which pages are shared, so it cannot be read as one of a \
                     family; name it alone, or take all with `heapcore capture PID --children`",
                );
            };
            if all.iter().any(|(other, _)| other.lineage.pid == charge.lineage.pid) {
                return refused(
                    "its folder has another core of the same process, so it is no family; name the \
                     cores themselves",
                );
            }
            all.push((charge, snapshot));
        }
        let parents: Vec<(u32, u32)> =
            all.iter().map(|(it, _)| (it.lineage.pid, it.lineage.parent)).collect();
        let depth = |pid: u32| {
            let parent = |pid: &u32| Some(parents.iter().find(|(own, _)| own == pid)?.1);
            std::iter::successors(Some(pid), parent).take(parents.len() + 1).count()
        };
        all.order_by_key(|(it, _)| (depth(it.lineage.pid), it.lineage.started, it.lineage.pid));
        let member = |(charge, snapshot): &(Charge, Snapshot)| {
            let dump = &snapshot.dump;
            let parent = all.iter().find(|(it, _)| it.lineage.pid == charge.lineage.parent);
            let arguments = Some(dump.process.arguments.clone());
            Member {
                name: dump.process.name.clone(),
                arguments: arguments.filter(|_| !dump.context.hides_values).unwrap_or_default(),
                charge: charge.clone(),
                is_fork: parent
                    .is_some_and(|(_, it)| dump.run().is_some() && it.dump.run() == dump.run()),
                copied: 0,
            }
        };
        let members = all.iter().map(member).collect();
        Ok(Family { path, members, snapshots: all.into_iter().map(|(_, it)| Some(it)).collect() })
    }

    /// In the order of the members.
    pub fn into_snapshots(self) -> Vec<Snapshot> {
        self.snapshots.into_iter().flatten().collect()
    }

    /// Visits each member once, a parent before its forks. Only the analyses of one member and of
    /// those that it was forked from take memory at a time.
    pub fn walk(&mut self, visit: &mut Visitor<'_>) -> Result<FamilyCopies> {
        let mut copies = FamilyCopies::default();
        for index in 0..self.members.len() {
            self.descend(index, None, visit, &mut copies)?;
        }
        Ok(copies)
    }

    fn descend(
        &mut self,
        index: usize,
        origin: Option<&mut Origin<'_>>,
        visit: &mut Visitor<'_>,
        copies: &mut FamilyCopies,
    ) -> Result<()> {
        let Some(snapshot) = self.snapshots[index].take() else { return Ok(()) };
        let inheritance = origin.map(|it| it.add(&snapshot)).transpose()?.flatten();
        copies.is_incomplete |= self.members[index].is_fork && inheritance.is_none();
        self.members[index].copied = inheritance.as_ref().map_or(0, |it| it.copied);
        visit(index, &snapshot, inheritance.as_ref())?;

        let pid = self.members[index].pid();
        let is_its_fork = |it: &Member| it.is_fork && it.charge.lineage.parent == pid;
        let forks: Vec<usize> =
            (index + 1..self.members.len()).filter(|at| is_its_fork(&self.members[*at])).collect();
        let mut origin = if forks.is_empty() { None } else { Origin::new(&snapshot)? };
        for fork in forks {
            self.descend(fork, origin.as_mut(), visit, copies)?;
        }
        if let Some([by_children, by_parent]) = origin.map(Origin::finish).transpose()? {
            copies.by_children.add(by_children.rows);
            copies.by_parents.add(by_parent.rows);
        }
        Ok(())
    }
}

/// The processes that shared pages with a member, and that the family lacks.
pub fn missing(members: &[Member]) -> Option<Vec<u32>> {
    let forks = members.iter().flat_map(|it| &it.charge.lineage.forks).copied();
    let mut pids: Vec<u32> =
        forks.filter(|pid| members.iter().all(|it| it.pid() != *pid)).collect();
    pids.sort_unstable();
    pids.dedup();
    Some(pids).filter(|it| !it.is_empty())
}
