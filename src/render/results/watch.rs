//! `watch`: an object for each step, and one for the trend.

use serde::Serialize;

use super::diff::StepResult;
use super::resident::{CgroupResult, ResidentFigures};
use crate::analysis::diff::DiffStep;
use crate::analysis::watch::{Outlook, Watch};
use crate::render::wording;

const ROWS_OF_A_STEP: usize = 5;

#[derive(Serialize)]
pub struct WatchStepResult {
    pub step: u64,
    pub seconds: f64,
    pub pause_seconds: f64,
    /// The sizes now. The step's `resident` has their change.
    #[serde(flatten)]
    pub figures: ResidentFigures,
    #[serde(flatten)]
    pub change: StepResult,
}

#[derive(Serialize)]
pub struct OutlookResult {
    pub trend: &'static str,
    pub conclusion: String,
    pub steps: u64,
    pub seconds: f64,
    pub bytes: u64,
    pub bytes_per_second: f64,
    /// The shape of the path that grew most, and the whole step that shows it.
    pub variable: Option<String>,
    pub cause: Option<StepResult>,
    pub cgroup: Option<CgroupResult>,
    pub seconds_left: Option<f64>,
}

fn step_of(step: &DiffStep, name: &str) -> StepResult {
    StepResult::new(step, [name; 2].map(Into::into), Some(ROWS_OF_A_STEP))
}

impl WatchStepResult {
    pub fn new(watch: &Watch, step: &DiffStep, pause_seconds: f64) -> WatchStepResult {
        WatchStepResult {
            step: watch.steps,
            seconds: watch.elapsed().as_secs_f64(),
            pause_seconds,
            figures: ResidentFigures::of(watch.resident()),
            change: step_of(step, &watch.last().path.to_string_lossy()),
        }
    }
}

impl OutlookResult {
    pub fn new(watch: &Watch, outlook: &Outlook) -> OutlookResult {
        let ((trend, conclusion), cause) = (wording::outlook(outlook), outlook.cause.as_ref());
        OutlookResult {
            trend,
            conclusion,
            steps: outlook.steps,
            seconds: outlook.elapsed.as_secs_f64(),
            bytes: outlook.total,
            bytes_per_second: outlook.rate,
            variable: cause.and_then(|(step, _)| step.place.1.as_ref()).map(ToString::to_string),
            cause: cause.map(|(step, _)| step_of(step, &watch.last().path.to_string_lossy())),
            cgroup: outlook.cgroup.map(CgroupResult::new),
            seconds_left: outlook.time_left.map(|it| it.as_secs_f64()),
        }
    }
}
