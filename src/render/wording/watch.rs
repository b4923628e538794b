//! The end of a watch.

use std::time::Duration;

use super::diff::step_conclusion;
use crate::analysis::diff::Trend;
use crate::analysis::watch::Outlook;
use crate::base::units::{counted, size};

/// In its two largest units, such as `3h 20m`.
pub fn duration(time: Duration) -> String {
    if time < Duration::from_secs(60) {
        return format!("{:.1}s", time.as_secs_f64());
    }
    let text = humantime::format_duration(Duration::from_secs(time.as_secs())).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

fn rate(bytes_a_second: f64) -> String {
    let units = [(1.0, "a second"), (60.0, "a minute"), (3600.0, "an hour")];
    let (seconds, unit) =
        units.into_iter().find(|it| bytes_a_second * it.0 >= 1e6).unwrap_or(units[2]);
    format!("{} {unit}", size((bytes_a_second * seconds) as u64))
}

/// Its stable name, and some sentences.
pub fn outlook(outlook: &Outlook) -> (&'static str, String) {
    let (time, total) = (duration(outlook.elapsed), size(outlook.total));
    let (name, first) = match outlook.trend {
        None if outlook.steps < 2 => (
            "uneven",
            format!(
                "A trend takes two steps, and this watch had {}.",
                counted(outlook.steps, "step")
            ),
        ),
        None => ("uneven", "Too much is missing from a core to tell a trend.".into()),
        Some(Trend::Flat) => ("flat", format!("Memory did not grow in {time}.")),
        Some(Trend::Uneven) => (
            "uneven",
            format!(
                "Memory grew by {total} in {time}, but not at one rate; a longer watch would tell more."
            ),
        ),
        Some(Trend::WarmUp) => {
            let now = match outlook.rate > 0.0 {
                true => format!("has slowed to {}", rate(outlook.rate)),
                false => "has stopped".into(),
            };
            (
                "warm-up",
                format!(
                    "If the load went on, this is a warm-up: after {total} in {time}, the growth {now}."
                ),
            )
        }
        Some(Trend::Steady) => (
            "steady",
            format!("Memory grows by {}, with no sign of levelling off.", rate(outlook.rate)),
        ),
    };
    let cause = outlook.cause.iter().map(|(step, span)| {
        let told = step_conclusion(&step.conclusion);
        match *span == outlook.elapsed {
            true => format!(" {told}"),
            false => format!(" Over the last {}: {told}", duration(*span)),
        }
    });
    let limit =
        outlook.cgroup.and_then(|it| it.limit).zip(outlook.time_left).map(|(limit, left)| {
            format!(
                " At this rate its cgroup reaches the limit of {} in {}.",
                size(limit),
                duration(left)
            )
        });
    (name, [first].into_iter().chain(cause).chain(limit).collect())
}
