//! `why` for a family.

use serde::Serialize;

use super::resident::{CopiedResult, ResidentFigures};
use super::{RetainerRow, WhyResult};
use crate::analysis::family::{FamilyWhy, Group, Member};
use crate::render::wording;

#[derive(Serialize)]
pub struct FamilyResult {
    /// The head's, but for the conclusion and the findings.
    #[serde(flatten)]
    pub why: WhyResult,
    pub family: FamilyTotals,
    pub processes: Vec<MemberResult>,
    pub groups: Vec<GroupResult>,
    pub copied: Vec<CopiedResult>,
    pub copied_by_parents: Vec<CopiedResult>,
}

#[derive(Serialize)]
pub struct FamilyTotals {
    #[serde(flatten)]
    pub figures: ResidentFigures,
    /// They add up to `pss`.
    pub parts: Vec<FamilyPartResult>,
}

#[derive(Serialize)]
pub struct FamilyPartResult {
    pub name: &'static str,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct MemberResult {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    #[serde(flatten)]
    pub figures: ResidentFigures,
    pub forked: bool,
    pub copied: u64,
}

#[derive(Serialize)]
pub struct GroupResult {
    pub pids: Vec<u32>,
    /// The one that `retainers` are of.
    pub pid: u32,
    pub odd: bool,
    pub retainers: Vec<RetainerRow>,
}

impl FamilyResult {
    pub fn new(why: &FamilyWhy) -> FamilyResult {
        let member = |it: &Member| MemberResult {
            pid: it.pid(),
            parent: it.charge.lineage.parent,
            name: it.name.clone(),
            figures: ResidentFigures::of(it.charge.resident),
            forked: it.is_fork,
            copied: it.copied,
        };
        let group = |it: &Group| GroupResult {
            pids: it.members.iter().map(|at| why.members[*at].pid()).collect(),
            pid: why.members[it.spokesman].pid(),
            odd: it.outgrows.is_some(),
            retainers: it.own.iter().map(RetainerRow::new).collect(),
        };
        let parts = why.parts.iter();
        let parts = parts
            .map(|&(part, bytes)| FamilyPartResult { name: wording::family_part(part), bytes });
        FamilyResult {
            why: WhyResult {
                conclusion: wording::family_conclusion(why),
                findings: why.findings.iter().map(wording::advice).collect(),
                ..WhyResult::new(&why.head)
            },
            family: FamilyTotals {
                figures: ResidentFigures::of(why.resident),
                parts: parts.collect(),
            },
            processes: why.members.iter().map(member).collect(),
            groups: why.groups.iter().map(group).collect(),
            copied: CopiedResult::all(&why.copies.by_children),
            copied_by_parents: CopiedResult::all(&why.copies.by_parents),
        }
    }
}
