//! `diff`, with its budgets if it is a gate.

use serde::Serialize;

use super::resident::{CopiedResult, ResidentFigures};
use super::{DeviceStepResult, LeadResult, RetainerRow, first_rows};
use crate::analysis::Subject;
use crate::analysis::diff::{CoreFigures, Diff, DiffStep, Presence, ProcessStep};
use crate::analysis::gate::{GrowthLimit, Outcome};
use crate::analysis::leads::{Cluster, Lead};
use crate::analysis::owned::Owned;
use crate::base::{Change, Order};
use crate::render::wording;

#[derive(Serialize)]
pub struct DiffResult {
    pub steps: Vec<StepResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trend: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conclusion: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<BudgetResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reliable: Option<bool>,
}

#[derive(Serialize)]
pub struct StepResult {
    pub verdict: &'static str,
    pub conclusion: String,
    pub before: String,
    pub after: String,
    pub writable: Change,
    pub touched: Bytes,
    pub real: Bytes,
    pub reliable: bool,
    pub used: Change,
    pub free: Change,
    pub leaked: Change,
    pub garbage: Change,
    pub mappings: Change,
    pub ranges: Vec<ChangeRow>,
    pub allocators: Vec<ChangeRow>,
    pub sizes: Vec<ChangeRow>,
    pub types: Vec<ChangeRow>,
    pub retainers: Vec<RetainerRow>,
    pub leaks: Vec<ChangeRow>,
    pub tasks: Vec<ChangeRow>,
    pub owners: Vec<ChangeRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceStepResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resident: Option<ResidentFigures>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copied: Vec<CopiedResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<ProcessStepResult>,
}

#[derive(Serialize)]
pub struct ProcessStepResult {
    pub pid: u32,
    pub name: String,
    pub state: &'static str,
    #[serde(flatten)]
    pub change: ResidentFigures,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conclusion: Option<String>,
}

#[derive(Serialize)]
pub struct Bytes {
    pub bytes: i64,
}

#[derive(Clone, Serialize)]
pub struct ChangeRow {
    pub name: String,
    pub count: i64,
    pub bytes: i64,
    #[serde(flatten)]
    pub lead: LeadResult,
}

#[derive(Serialize)]
pub struct BudgetResult {
    pub option: &'static str,
    pub limit: u64,
    pub growth: i64,
    pub passed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
}

impl DiffResult {
    /// `top` is the number of rows in each table; 0 or `None` is all.
    pub fn new(diff: &Diff, top: Option<usize>) -> DiffResult {
        let steps = diff.steps.iter().zip(diff.cores.windows(2));
        let names =
            |cores: &[CoreFigures]| [0, 1].map(|at| cores[at].identity.path.display().to_string());
        let steps = steps.map(|(step, cores)| StepResult::new(step, names(cores), top)).collect();
        let (trend, conclusion) = diff.trend().as_ref().map(wording::trend).unzip();
        DiffResult { steps, trend, conclusion, budgets: Vec::new(), reliable: None }
    }

    pub fn with_budgets(self, budgets: &[GrowthLimit], outcome: Outcome) -> DiffResult {
        let result = |budget: &GrowthLimit| BudgetResult {
            option: budget.option,
            limit: budget.limit,
            growth: budget.growth,
            device: budget.device.clone(),
            pid: budget.pid,
            passed: !budget.is_broken() && outcome != Outcome::Incomplete,
        };
        let reliable = (!budgets.is_empty()).then(|| self.steps.iter().all(|step| step.reliable));
        DiffResult { budgets: budgets.iter().map(result).collect(), reliable, ..self }
    }
}

impl StepResult {
    pub(super) fn new(
        step: &DiffStep,
        [before, after]: [String; 2],
        top: Option<usize>,
    ) -> StepResult {
        let rows = |rows: &[(Subject, Change)]| {
            let row = |(subject, Change { count, bytes }): &(Subject, Change)| ChangeRow {
                name: subject.to_string(),
                count: *count,
                bytes: *bytes,
                lead: LeadResult::default(),
            };
            let mut rows: Vec<ChangeRow> = rows.iter().map(row).collect();
            rows.order_by(|a, b| b.bytes.cmp(&a.bytes).then_with(|| a.name.cmp(&b.name)));
            first_rows(&rows, top, 0).0.to_vec()
        };
        let leak = |(cluster, lead): &(Cluster, Lead)| ChangeRow {
            name: cluster.kind.to_string(),
            count: cluster.totals.count as i64,
            bytes: cluster.totals.bytes as i64,
            lead: LeadResult::new(lead, cluster.cycle.as_ref()),
        };
        let mut owners = rows(&step.owners);
        for Owned { usage, lead, .. } in &step.ownerless {
            let name = Subject::Mappings(usage.clone(), None).to_string();
            owners
                .iter_mut()
                .filter(|row| row.name == name)
                .for_each(|row| row.lead = LeadResult::new(lead, None));
        }
        let mut copied = CopiedResult::all(&step.copied);
        copied.truncate(first_rows(&copied, top, 0).0.len());
        StepResult {
            verdict: wording::verdict(step.verdict),
            conclusion: wording::step_conclusion(&step.conclusion),
            before,
            after,
            writable: step.writable,
            touched: Bytes { bytes: step.touched },
            real: Bytes { bytes: step.real },
            reliable: step.is_reliable,
            used: step.used,
            free: step.free,
            leaked: step.leaked,
            garbage: step.garbage,
            mappings: step.mappings,
            ranges: rows(&step.ranges),
            allocators: rows(&step.allocators),
            sizes: rows(&step.sizes),
            types: rows(&step.types),
            leaks: first_rows(&step.leaks, top, 0).0.iter().map(leak).collect(),
            tasks: rows(&step.tasks),
            owners,
            resident: step.resident.map(ResidentFigures::change),
            copied,
            processes: step.processes.iter().map(ProcessStepResult::new).collect(),
            devices: step.devices.iter().map(|it| DeviceStepResult::new(it, top)).collect(),
            retainers: first_rows(&step.retainers, top, 0).0.iter().map(RetainerRow::new).collect(),
        }
    }
}

impl ProcessStepResult {
    fn new(step: &ProcessStep) -> ProcessStepResult {
        ProcessStepResult {
            pid: step.pid,
            name: step.name.clone(),
            state: match step.presence {
                Presence::Stayed => "stayed",
                Presence::Started => "started",
                Presence::Ended => "ended",
            },
            change: ResidentFigures::change([step.before, step.after]),
            verdict: step.verdict.map(wording::verdict),
            conclusion: step.verdict.map(|_| wording::step_conclusion(&step.conclusion)),
        }
    }
}
