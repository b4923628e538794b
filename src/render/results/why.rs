//! `why`.

use serde::Serialize;

use super::{LeadResult, RowResult};
use crate::analysis::Subject;
use crate::analysis::footprint::Part;
use crate::analysis::retainers::Retainer;
use crate::analysis::why::Why;
use crate::base::Totals;
use crate::base::units::hex;
use crate::render::wording::{self, Advice};

#[derive(Serialize)]
pub struct WhyResult {
    pub retainers: Vec<RetainerRow>,
    pub types: Vec<RowResult>,
    pub typed: TypedResult,
    pub ranges: Vec<RowResult>,
    /// Of mappings, in real memory.
    pub owners: Vec<RowResult>,
    pub memory: PartResult,
    pub conclusion: String,
    pub findings: Vec<Advice>,
}

#[derive(Serialize)]
pub struct TypedResult {
    pub bytes: u64,
    pub used: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<MissingDebugFile>,
}

#[derive(Serialize)]
pub struct MissingDebugFile {
    pub path: String,
    pub build_id: Option<String>,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct RetainerRow {
    pub name: String,
    pub count: i64,
    pub bytes: i64,
    pub shape: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length_before: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<i64>,
    #[serde(flatten)]
    pub lead: LeadResult,
}

#[derive(Serialize)]
pub struct PartResult {
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    pub untouched: u64,
    pub real: u64,
    pub parts: Vec<PartResult>,
}

impl WhyResult {
    pub fn new(why: &Why) -> WhyResult {
        let owners = why.owners.iter().filter(|it| it.owner.is_some()).map(|it| {
            let subject = Subject::Mappings(it.usage.clone(), it.owner.clone());
            RowResult::named(subject, Totals { bytes: it.share.real(), ..it.share.totals })
        });
        let missing = why.typed.missing.as_ref().map(|(module, bytes)| MissingDebugFile {
            path: module.path.clone(),
            build_id: module.build_id.as_deref().map(hex),
            bytes: *bytes,
        });
        WhyResult {
            typed: TypedResult { bytes: why.typed.typed, used: why.typed.used, missing },
            owners: owners.collect(),
            retainers: why.retainers.iter().map(RetainerRow::new).collect(),
            types: RowResult::all(&why.types),
            ranges: RowResult::all(&why.ranges),
            memory: PartResult::new(&why.memory),
            conclusion: wording::conclusion(&why.conclusion),
            findings: why.findings.iter().map(wording::advice).collect(),
        }
    }
}

impl RetainerRow {
    pub(super) fn new(retainer: &Retainer) -> RetainerRow {
        RetainerRow {
            name: retainer.path.to_string(),
            count: retainer.amount.count,
            bytes: retainer.amount.bytes,
            shape: retainer.shape.to_string(),
            r#type: retainer.head.type_name.clone(),
            length_before: retainer.lengths.0,
            length: retainer.lengths.1,
            shared: Some(retainer.shared).filter(|bytes| *bytes != 0),
            lead: LeadResult {
                heaviest: wording::heaviest(retainer),
                ..LeadResult::new(&retainer.lead, None)
            },
        }
    }
}

impl PartResult {
    fn new(Part { kind, share, parts }: &Part) -> PartResult {
        PartResult {
            name: wording::part_name(kind),
            count: share.totals.count,
            bytes: share.totals.bytes,
            untouched: share.untouched,
            real: share.real(),
            parts: parts.iter().map(PartResult::new).collect(),
        }
    }
}
