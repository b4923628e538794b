//! The evidence and the mend in findings about memory that no variable owns.

use super::languages;
use super::leads::{lead_sentences, led_by_heads};
use crate::analysis::leads::{Cluster, Cycle};
use crate::base::Totals;
use crate::base::units::{counted, size};
use crate::notation::{Segment, Step};

pub(super) fn leak_evidence(totals: Totals, causes: &[Cluster]) -> String {
    let all = format!("No variable, stack or register leads to {}", counted(totals.count, "block"));
    match causes {
        [only] => format!("{all}{}.{}", led_by_heads(only, totals.count), details(only)),
        _ => causes.iter().fold(all + ".", |text, it| {
            format!(
                "{text} {} is in {}{}.{}",
                size(it.totals.bytes),
                counted(it.totals.count, "block"),
                led_by_heads(it, it.totals.count),
                details(it)
            )
        }),
    }
}

pub(super) fn one_cycle(cycle: &Cycle) -> String {
    let is_unnamed = |step: &Step| step.segments().iter().any(Segment::is_offset);
    let unsure = cycle.links.iter().find(|(_, steps)| steps.iter().any(is_unnamed));
    let doubt = unsure.map(|(name, _)| {
        format!(" If a collection leaves it, {name} hides its link from the collector.")
    });
    format!(" One cycle is {cycle}.{}", doubt.unwrap_or_default())
}

/// Of leaks, which a collector would have freed if it saw the cycle.
pub(super) fn in_cycles(cycle: &Cycle) -> String {
    match cycle.hidden_by {
        Some(_) => format!("in cycles that the collector cannot see: {cycle}"),
        None => format!("in cycles of counted references: {cycle}"),
    }
}

pub(super) fn details(cluster: &Cluster) -> String {
    let cycle = cluster.cycle.iter().map(|it| format!(" It is {}.", in_cycles(it)));
    cycle.chain([lead_sentences(&cluster.lead())]).collect()
}

pub(super) fn mend_leak(cluster: &Cluster) -> String {
    match cluster.cycle.as_ref().and_then(|cycle| cycle.hidden_by.as_ref()) {
        Some(hider) => format!(
            "The collector does not follow what {hider} refers to: make one link of the cycle weak, or clear it after use."
        ),
        None if cluster.cycle.is_some() => {
            "Their counts never reach zero: make one link of the cycle weak, or clear it after use."
                .into()
        }
        None => languages::of(cluster.language).mend_leak(cluster.cause).into(),
    }
}
