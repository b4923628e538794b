//! `check`.

use serde::Serialize;

use super::{Address, RowResult};
use crate::analysis::gate::Outcome;
use crate::analysis::leaks::Check;
use crate::base::Totals;
use crate::render::wording;

#[derive(Serialize)]
pub struct CheckResult {
    pub leaked: Totals,
    pub corruption: Vec<CorruptionResult>,
    pub groups: Vec<RowResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceLeaks>,
    pub suppressed: Totals,
    pub uncertain: Totals,
    pub doubts: Vec<RowResult>,
    pub reliable: bool,
    pub passed: bool,
}

#[derive(Serialize)]
pub struct DeviceLeaks {
    pub name: String,
    pub leaked: Totals,
    pub groups: Vec<RowResult>,
}

#[derive(Serialize)]
pub struct CorruptionResult {
    pub address: Address,
    pub kind: &'static str,
    pub detail: String,
    pub suspect: Option<Address>,
}

impl CheckResult {
    pub fn new(check: &Check, outcome: Outcome) -> CheckResult {
        let corruption = check.corruption.iter().map(|damage| CorruptionResult {
            address: Address(damage.address),
            kind: damage.kind,
            detail: damage.detail.clone(),
            suspect: damage.suspect.map(Address),
        });
        let doubts =
            check.uncertain.iter().map(|it| RowResult::named(wording::doubt(it.doubt), it.totals));
        let devices = check.leaks.devices.iter().map(|(name, table)| DeviceLeaks {
            name: name.clone(),
            leaked: table.totals(),
            groups: RowResult::all(table),
        });
        CheckResult {
            devices: devices.collect(),
            leaked: check.leaks.totals(),
            corruption: corruption.collect(),
            groups: RowResult::all(&check.leaks),
            suppressed: check.suppressed,
            uncertain: check.uncertain.iter().map(|part| part.totals).sum(),
            doubts: doubts.collect(),
            reliable: check.soundness.is_reliable,
            passed: outcome == Outcome::Passed,
        }
    }
}
