//! The data of the page's headline, charts and steps, where there are several cores.

use serde::Serialize;

use crate::analysis::diff::{Diff, DiffStep, History, Layer};
use crate::render::results::{DiffResult, StepResult};
use crate::render::wording;

#[derive(Serialize)]
pub struct GrowthData {
    headline: String,
    names: Vec<String>,
    /// The host's first.
    charts: Vec<ChartData>,
    steps: Vec<StepResult>,
}

#[derive(Serialize)]
struct ChartData {
    name: String,
    layers: Vec<LayerData>,
}

#[derive(Serialize)]
struct LayerData {
    name: &'static str,
    /// In each core.
    bytes: Vec<u64>,
}

impl GrowthData {
    pub fn new(diff: &Diff) -> Option<GrowthData> {
        let DiffResult { steps, .. } = DiffResult::new(diff, None);
        let reworded = |(result, step): (StepResult, &DiffStep)| StepResult {
            conclusion: wording::step_causes(&step.conclusion),
            ..result
        };
        (!steps.is_empty()).then(|| GrowthData {
            headline: wording::headline(diff),
            names: names(diff),
            charts: diff.histories().into_iter().map(chart).collect(),
            steps: steps.into_iter().zip(&diff.steps).map(reworded).collect(),
        })
    }
}

/// File names, numbered if they do not tell the cores apart.
fn names(diff: &Diff) -> Vec<String> {
    let names: Vec<String> = diff.cores.iter().map(|it| it.identity.name()).collect();
    if (1..names.len()).all(|at| !names[..at].contains(&names[at])) {
        return names;
    }
    (1..).zip(names).map(|(number, name)| format!("{name} ({number})")).collect()
}

fn chart(History { gauge, layers }: History) -> ChartData {
    let layer = |(layer, bytes): (Layer, _)| LayerData { name: wording::layer(layer), bytes };
    ChartData { name: wording::gauge(&gauge), layers: layers.into_iter().map(layer).collect() }
}
