//! The headline of a report on several cores, and the names in its charts.

use super::diff::{main_clause, step_causes, trend};
use super::families::family_part;
use crate::analysis::diff::{Course, Diff, Gauge, Layer, Outline, Statement, Trend, Verdict};
use crate::analysis::paths::Path;
use crate::base::units::size;

/// The subject of a sentence.
pub fn gauge(gauge: &Gauge) -> String {
    match gauge {
        Gauge::Touched => "Touched memory",
        Gauge::Resident => "Resident writable memory",
        Gauge::Rss { has_swap: false } => "Resident memory (RSS)",
        Gauge::Rss { has_swap: true } => "Memory resident or in swap",
        Gauge::Private => "Private memory",
        Gauge::FamilyPss => "The family's memory (PSS)",
        Gauge::Reserved(device) => return format!("Memory reserved on {device}"),
        Gauge::Allocated(device) => return format!("Memory allocated on {device}"),
    }
    .into()
}

pub fn layer(layer: Layer) -> &'static str {
    match layer {
        Layer::Live => "live",
        Layer::HeldByLeaks => "held by leaks",
        Layer::Leaked => "leaked",
        Layer::Garbage => "garbage",
        Layer::Free => "free",
        Layer::Overhead => "overhead",
        Layer::Undecoded => "not decoded",
        Layer::OutsideAllocators => "stacks and mappings",
        Layer::Files => "the rest of RSS",
        Layer::Cached => "cached",
        Layer::Family(part) => family_part(part),
    }
}

/// The trend with its variable, and then the change in the measure of a chart. Where no one variable
/// is behind a trend, or there is no trend yet, the main causes of the last step follow.
pub fn headline(diff: &Diff) -> String {
    let course = diff.trend();
    let is_steady = course.as_ref().is_some_and(|it| it.trend == Some(Trend::Steady));
    let causes = diff.steps.last().and_then(|last| match &course {
        None if last.verdict == Verdict::None => Some(step_causes(&[Statement::NoGrowth])),
        None => Some(step_causes(last.conclusion.get(..1)?)),
        Some(course) if course.last == 0 || (is_steady && variable(course).is_some()) => None,
        Some(_) => Some(format!("In the last step, {}", main_clause(last.conclusion.first()?))),
    });
    // What a core lacks passes for touched memory.
    let is_spoilt = diff.steps.iter().any(|it| it.verdict == Verdict::Unknown && !it.is_reliable);
    let outline = diff.outline().filter(|_| !is_spoilt);
    let sentences = [
        course.as_ref().map(tendency),
        outline.as_ref().map(|it| change(it, is_steady)),
        outline.and_then(|it| it.refilled).map(|bytes| {
            format!(
                "{} of growth went into memory that was free, and does not show in that.",
                size(bytes)
            )
        }),
        causes,
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// A row such as `(leaked)` is better told by its cause.
fn variable(course: &Course) -> Option<&Path> {
    course.place.as_ref().filter(|path| path.root.is_specific())
}

fn tendency(course: &Course) -> String {
    match course.trend {
        Some(Trend::Steady) => {
            let device = course.device.iter().map(|name| format!(" on {name}"));
            let place = variable(course).map(|path| format!(", most of all in {path}"));
            let whereabouts: String = device.chain(place).collect();
            format!("The growth is steady{whereabouts}, with no sign of levelling off.")
        }
        Some(Trend::WarmUp) => "If the load went on, this is a warm-up that levels off.".into(),
        _ => trend(course).1,
    }
}

fn change(outline: &Outline, is_steady: bool) -> String {
    let ([first, last], subject) = (outline.ends, gauge(&outline.gauge));
    if first == last {
        return format!("{subject} stayed at {}.", size(last));
    }
    let (verb, bytes) = (if last > first { "grew" } else { "fell" }, last.abs_diff(first));
    let rate = (is_steady && last > first)
        .then(|| format!(": {} a step on average", size(bytes / outline.steps.max(1) as u64)));
    let [bytes, first, last] = [bytes, first, last].map(size);
    format!("{subject} {verb} by {bytes}, from {first} to {last}{}.", rate.unwrap_or_default())
}
