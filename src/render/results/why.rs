//! `why`.

use serde::Serialize;

use super::resident::ResidentResult;
use super::{DeviceResult, RetainerRow, RowResult};
use crate::analysis::Subject;
use crate::analysis::footprint::Part;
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resident: Option<ResidentResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceResult>,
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
        WhyResult::with_types(why, RowResult::all(&why.types))
    }

    pub fn with_types(why: &Why, types: Vec<RowResult>) -> WhyResult {
        let owners = why.owners.iter().filter(|it| it.owner.is_some()).map(|it| {
            let subject = Subject::Mappings(it.usage.clone(), it.owner.clone());
            RowResult::named(subject, Totals { bytes: it.share.real(), ..it.share.totals })
        });
        let missing = why.typed.missing.as_ref().map(|(module, bytes)| MissingDebugFile {
            path: module.path.clone(),
            build_id: module.build_id.as_deref().map(hex),
            bytes: *bytes,
        });
        let devices: Vec<_> = why.devices.iter().map(|it| &it.figures).collect();
        let sentences = [
            Some(wording::conclusion(&why.conclusion)),
            wording::device_conclusion(&devices, &why.conclusion),
        ];
        WhyResult {
            devices: why.devices.iter().map(DeviceResult::with_retainers).collect(),
            typed: TypedResult { bytes: why.typed.typed, used: why.typed.used, missing },
            owners: owners.collect(),
            retainers: why.retainers.iter().map(RetainerRow::new).collect(),
            types,
            ranges: RowResult::all(&why.ranges),
            memory: PartResult::new(&why.memory),
            resident: why
                .resident
                .as_ref()
                .zip(why.charge.as_ref())
                .map(|(tree, charge)| ResidentResult::new(tree, charge)),
            conclusion: sentences.into_iter().flatten().collect::<Vec<_>>().join(" "),
            findings: why.findings.iter().map(wording::advice).collect(),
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
