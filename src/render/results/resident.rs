//! Memory as the kernel counts it, and the pages that were copied.

use serde::Serialize;

use crate::analysis::charge::Charge;
use crate::analysis::copies::{CopiedRow, Copies};
use crate::analysis::resident::ResidentPart;
use crate::base::{Cgroup, Resident};
use crate::render::wording;

/// Sizes, or changes in them.
#[derive(Clone, Copy, Serialize)]
pub struct ResidentFigures {
    pub rss: i64,
    pub pss: i64,
    pub private: i64,
    pub shared: i64,
    pub swap: i64,
}

impl ResidentFigures {
    pub fn of(resident: Resident) -> ResidentFigures {
        ResidentFigures::change([Resident::default(), resident])
    }

    pub fn change([before, after]: [Resident; 2]) -> ResidentFigures {
        let change =
            |figure: fn(Resident) -> u64| figure(after).wrapping_sub(figure(before)) as i64;
        ResidentFigures {
            rss: change(|it| it.rss),
            pss: change(|it| it.pss),
            private: change(|it| it.private),
            shared: change(Resident::shared),
            swap: change(|it| it.swap),
        }
    }
}

#[derive(Serialize)]
pub struct ResidentResult {
    #[serde(flatten)]
    pub figures: ResidentFigures,
    pub hugetlb: u64,
    pub tree: ResidentPartResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<CgroupResult>,
}

#[derive(Serialize)]
pub struct ResidentPartResult {
    pub name: String,
    /// The same as `rss`, under the key that all other rows have.
    pub bytes: u64,
    #[serde(flatten)]
    pub figures: ResidentFigures,
    pub parts: Vec<ResidentPartResult>,
}

#[derive(Serialize)]
pub struct CgroupResult {
    pub limit: Option<u64>,
    pub usage: u64,
    pub cache: u64,
    pub anonymous: u64,
    pub shared: u64,
}

#[derive(Serialize)]
pub struct CopiedResult {
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    /// The key, of the three below, that has most.
    pub cause: &'static str,
    pub refcounts: u64,
    pub collector: u64,
    pub writes: u64,
}

impl ResidentResult {
    pub fn new(tree: &ResidentPart, charge: &Charge) -> ResidentResult {
        ResidentResult {
            figures: ResidentFigures::of(charge.resident),
            hugetlb: charge.hugetlb,
            tree: ResidentPartResult::new(tree),
            cgroup: charge.cgroup.map(CgroupResult::new),
        }
    }
}

impl ResidentPartResult {
    fn new(ResidentPart { kind, resident, parts }: &ResidentPart) -> ResidentPartResult {
        ResidentPartResult {
            name: wording::part_name(kind),
            bytes: resident.rss,
            figures: ResidentFigures::of(*resident),
            parts: parts.iter().map(ResidentPartResult::new).collect(),
        }
    }
}

impl CgroupResult {
    pub fn new(Cgroup { limit, usage, cache, anonymous, shared }: Cgroup) -> CgroupResult {
        CgroupResult { limit, usage, cache, anonymous, shared }
    }
}

impl CopiedResult {
    pub fn all(copies: &Copies) -> Vec<CopiedResult> {
        let result = |row: &CopiedRow| {
            let [refcounts, collector, writes] = row.by_cause;
            CopiedResult {
                name: wording::copied_place(row),
                count: row.blocks,
                bytes: row.bytes(),
                r#type: row.type_name.clone(),
                cause: wording::main_copy_cause(row),
                refcounts,
                collector,
                writes,
            }
        };
        copies.rows.iter().map(result).collect()
    }
}
