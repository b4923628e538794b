//! Why a family is as big as it is.

use std::cmp::Reverse;
use std::mem::discriminant;
use std::path::PathBuf;

use super::groups::{self, Group, size};
use super::members::{Family, FamilyCopies, Member};
use crate::analysis::copies::Copies;
use crate::analysis::finding::{Finding, Matter, Processes};
use crate::analysis::forks::Inheritance;
use crate::analysis::retainers::{Holders, Retainer};
use crate::analysis::why::{self, LeakState, Why};
use crate::base::{Error, Order, Resident, Result};
use crate::graph::Node;
use crate::heap::SHARED_MEMORY;
use crate::snapshot::Snapshot;

/// So many groups of workers are looked into, beside the head.
const MOST_LOOKED_INTO: usize = 6;
/// A finding needs this share of the family's PSS, and this size in each process.
const NOTABLE_SHARE: u64 = 10;
const SMALLEST_NOTED: u64 = 1 << 20;
/// Each fork orphans a little: the locks that runtimes replace, and what its parent's other threads had.
pub const SMALLEST_LEAK: u64 = 256 << 10;

/// They add up to the family's PSS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FamilyPart {
    /// Anonymous pages that only the head has.
    Head,
    Copied,
    /// The rest of those that only one child has.
    ChildrensOwn,
    Inherited,
    SharedMemory,
    Files,
}

pub struct FamilyWhy {
    pub path: PathBuf,
    pub head: Why,
    pub members: Vec<Member>,
    pub groups: Vec<Group>,
    pub resident: Resident,
    pub parts: Vec<(FamilyPart, u64)>,
    pub copies: FamilyCopies,
    /// Of those that were looked into, by index.
    pub leaks: Vec<(usize, Option<LeakState>, u64)>,
    /// The head's too. Weightiest first.
    pub findings: Vec<Finding>,
}

/// `done` is given each core once its analysis is over.
pub fn diagnose(family: Family, mut done: impl FnMut(&Snapshot)) -> Result<FamilyWhy> {
    diagnose_by(family, &mut |_, snapshot, is_chosen| {
        is_chosen.then(|| why::diagnose(snapshot)).transpose().inspect(|_| done(snapshot))
    })
}

/// It is given each member's index and core, and gives the diagnosis if the member is chosen for one.
type Examiner<'e> = dyn FnMut(usize, &Snapshot, bool) -> Result<Option<Why>> + 'e;

/// For a caller that wants more of each core, since a family is walked only once.
pub fn diagnose_by(mut family: Family, examine: &mut Examiner<'_>) -> Result<FamilyWhy> {
    let mut groups = groups::of(&family.members);
    let mut whys = Vec::<(usize, Why)>::new();
    let copies = family.walk(&mut |index, snapshot, inheritance| {
        let chosen = groups.iter_mut().take(MOST_LOOKED_INTO + 1).find(|it| it.spokesman == index);
        if let Some((why, group)) = examine(index, snapshot, chosen.is_some())?.zip(chosen) {
            whys.push((index, why));
            group.own = if index > 0 { own_retainers(snapshot, inheritance)? } else { Vec::new() };
        }
        Ok(())
    })?;
    let Family { path, members, .. } = family;
    let leaks = whys.iter().map(|(at, it)| (*at, it.conclusion.leaks, it.leaked)).collect();
    let mut whys = whys.into_iter();
    let (_, head) = whys.next().ok_or_else(|| Error::file(&path, "there is no core"))?;
    let resident: Resident = members.iter().map(|it| it.charge.resident).sum();
    let case = Case { members: &members, head: &head, pss: resident.pss };
    let forks = members.iter().filter(|it| it.is_fork).count();
    let mut findings = case.copied(&copies.by_children, Some(forks));
    findings.extend(case.copied(&copies.by_parents, None));
    let workers: Vec<(usize, Why)> = whys.collect();
    for (index, why) in &workers {
        let group = groups.iter().find(|it| it.spokesman == *index);
        findings.extend(group.iter().flat_map(|group| case.of_workers(group, why)));
    }
    findings.extend(case.shared_memory(&workers));
    findings.extend(case.of_head());
    // What the parent holds is there once, however many share it.
    let is_plain = |it: &Finding| matches!(it.about, Matter::Retainer { .. });
    findings.order_by_key(|it| (!it.about.is_corruption(), is_plain(it), Reverse(it.bytes)));
    let parts = parts(&members);
    Ok(FamilyWhy { path, head, members, groups, resident, parts, copies, leaks, findings })
}

/// There is at least one member.
pub fn parts(members: &[Member]) -> Vec<(FamilyPart, u64)> {
    let sum = |members: &[Member], part: fn(&Member) -> u64| {
        members.iter().map(part).fold(0, u64::saturating_add)
    };
    let (head, children) = members.split_at(1);
    vec![
        (FamilyPart::Head, sum(head, |it| it.charge.own)),
        (FamilyPart::Copied, sum(children, |it| it.copied.min(it.charge.own))),
        (FamilyPart::ChildrensOwn, sum(children, |it| it.charge.own.saturating_sub(it.copied))),
        (FamilyPart::Inherited, sum(members, |it| it.charge.inherited)),
        (FamilyPart::SharedMemory, sum(members, |it| it.charge.shared_memory)),
        (FamilyPart::Files, sum(members, |it| it.charge.files())),
    ]
}

/// What holds the bytes that a worker alone has, and that are no copies.
fn own_retainers(
    snapshot: &Snapshot,
    inheritance: Option<&Inheritance<'_>>,
) -> Result<Vec<Retainer>> {
    let holders = Holders::of(snapshot)?;
    let (heap, mut weights) = (&holders.paths.image.heap, Vec::<(Node, u64)>::new());
    let runs = snapshot.dump.residency.iter().flat_map(|it| it.runs_in(heap.extent()));
    for run in runs.filter(|run| run.is_own()) {
        for block in heap.blocks_in(run.span) {
            let Some(node) = holders.paths.ownership.node(block.id) else { continue };
            let span = block.span.intersect(run.span);
            let copied = inheritance.map_or(0, |it| it.copied_in(block, span));
            match (span.len().saturating_sub(copied), weights.last_mut()) {
                (0, _) => {}
                (bytes, Some((last, sum))) if *last == node => *sum += bytes,
                (bytes, _) => weights.push((node, bytes)),
            }
        }
    }
    holders.weighed_retainers(weights)
}

fn is_shared_memory(finding: &Finding) -> bool {
    matches!(&finding.about, Matter::Mappings { usage, .. } if usage == SHARED_MEMORY)
}

struct Case<'a> {
    members: &'a [Member],
    head: &'a Why,
    pss: u64,
}

impl Case<'_> {
    fn is_notable(&self, each: u64, count: usize) -> bool {
        each >= SMALLEST_NOTED && each.saturating_mul(count as u64) >= self.pss / NOTABLE_SHARE
    }

    fn processes(&self, indexes: &[usize], spokesman: usize) -> Processes {
        let pids = indexes.iter().map(|at| self.members[*at].pid()).collect();
        Processes { pids, spokesman: self.members[spokesman].pid() }
    }

    fn copied(&self, copies: &Copies, children: Option<usize>) -> Vec<Finding> {
        let is_told = copies.is_notable(children.unwrap_or(1));
        let rows =
            copies.leaders().into_iter().filter(|it| is_told && self.is_notable(it.bytes(), 1));
        rows.map(|row| Finding { bytes: row.bytes(), about: Matter::Copied { row, children } })
            .collect()
    }

    /// All may map it, so only the member that has most of it in memory tells.
    fn shared_memory(&self, workers: &[(usize, Why)]) -> Option<Finding> {
        let all = workers.iter().map(|(at, why)| (*at, why)).chain([(0, self.head)]);
        let told = all.flat_map(|(at, why)| why.findings.iter().map(move |it| (at, it)));
        let (index, own) =
            told.filter(|(_, it)| is_shared_memory(it)).max_by_key(|(_, it)| it.bytes)?;
        let about = match index {
            0 => own.about.clone(),
            _ => Matter::InProcesses(self.processes(&[index], index), Box::new(own.clone())),
        };
        self.is_notable(own.bytes, 1).then_some(Finding { bytes: own.bytes, about })
    }

    /// Address space says nothing of a family.
    fn of_head(&self) -> impl Iterator<Item = Finding> {
        let is_told = |it: &&Finding| match it.about {
            Matter::Untouched { .. } => false,
            Matter::Leak { .. } | Matter::Corruption { .. } | Matter::OnDevice(..) => true,
            _ => self.is_notable(it.bytes, 1) && !is_shared_memory(it),
        };
        self.head.findings.iter().filter(is_told).cloned()
    }

    fn of_workers(&self, group: &Group, why: &Why) -> Vec<Finding> {
        let (count, spokesman) = (group.members.len(), &self.members[group.spokesman]);
        let processes = self.processes(&group.members, group.spokesman);
        let finding = |each: u64, about: Matter| Finding {
            bytes: each.saturating_mul(count as u64),
            about: Matter::InProcesses(processes.clone(), Box::new(Finding { bytes: each, about })),
        };
        let live = group.own.iter().filter(|it| it.tier.is_live());
        let largest = live.map(|it| (it.path.clone(), it.amount.bytes.max(0) as u64)).next();
        let mut findings = Vec::new();
        if let Some((usual, siblings)) = group.outgrows {
            let usual = &self.members[usual];
            let more = size(spokesman).saturating_sub(size(usual));
            let first =
                group.own.first().map(|it| (it.path.clone(), it.amount.bytes.max(0) as u64));
            let about = Matter::OddOneOut {
                processes: processes.clone(),
                siblings,
                usual: size(usual),
                copied: spokesman.copied.saturating_sub(usual.copied),
                holder: first.filter(|(_, bytes)| *bytes >= more / NOTABLE_SHARE),
            };
            findings.push(Finding { bytes: more.saturating_mul(count as u64), about });
        } else if let Some((path, each)) = largest.filter(|(_, each)| self.is_notable(*each, count))
        {
            findings.push(finding(each, Matter::Own(path)));
        }
        for own in &why.findings {
            let inherited = self.head.findings.iter().filter(|_| spokesman.is_fork);
            let alike = inherited.filter(|it| discriminant(&it.about) == discriminant(&own.about));
            let more = own.bytes.saturating_sub(alike.map(|it| it.bytes).max().unwrap_or(0));
            let is_told = match own.about {
                Matter::Retainer { .. } | Matter::Untouched { .. } | Matter::Files { .. } => false,
                Matter::Corruption { .. } | Matter::OnDevice(..) => true,
                Matter::Leak { .. } => more >= SMALLEST_LEAK,
                _ => self.is_notable(more.min(size(spokesman)), count) && !is_shared_memory(own),
            };
            findings.extend(is_told.then(|| finding(own.bytes, own.about.clone())));
        }
        findings
    }
}
