//! Whether the growth goes on from step to step.

use super::{Step, Verdict};
use crate::analysis::retainers::Point;
use crate::base::units::size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    Steady,
    WarmUp,
    Uneven,
    Flat,
}

impl Trend {
    pub fn name(self) -> &'static str {
        match self {
            Trend::Steady => "steady",
            Trend::WarmUp => "warm-up",
            Trend::Uneven => "uneven",
            Trend::Flat => "flat",
        }
    }
}

pub(super) fn trend(steps: &[Step]) -> Option<(Trend, String)> {
    let growths: Vec<i64> = steps.iter().map(|step| step.growth).collect();
    let trend = classify(&growths)?;
    if steps.iter().any(|step| step.verdict == Verdict::Unknown) {
        return Some((Trend::Uneven, "Too much is missing from a core to tell a trend.".into()));
    }
    let last = steps.last()?;
    let sum = growths.iter().fold(0u64, |sum, growth| sum.saturating_add(growth.unsigned_abs()));
    let sentence = match trend {
        Trend::Flat => "No step grows.".into(),
        Trend::WarmUp => format!(
            "If the load went on, this is a warm-up that levels off: of {} in all, the last step adds {}.",
            size(sum),
            if last.growth == 0 { "nothing".into() } else { size(last.growth.unsigned_abs()) }
        ),
        Trend::Uneven => "Some steps grow and others do not; more cores would tell a trend.".into(),
        Trend::Steady => {
            let is_always = |point: &&Point| {
                steps.iter().all(|step| step.culprit().is_some_and(|p| p.shape == point.shape))
            };
            let place =
                last.culprit().filter(is_always).map(|p| format!(", each time in {}", p.shape));
            format!(
                "The growth is steady, {} a step on average{}, with no sign of levelling off.",
                size(sum / steps.len() as u64),
                place.unwrap_or_default()
            )
        }
    };
    Some((trend, sentence))
}

fn classify(growths: &[i64]) -> Option<Trend> {
    let (last, earlier) = growths.split_last()?;
    let peak = *earlier.iter().max()?;
    let still = growths.iter().filter(|growth| **growth == 0).count();
    // Growth that goes on at one rate after a larger start is steady too.
    let has_settled = earlier.len() > 1 && *last > 0 && *last >= earlier[earlier.len() - 1] / 4 * 3;
    let resumed = growths.windows(2).any(|pair| pair[0] == 0 && pair[1] > 0);
    Some(match still {
        _ if still == growths.len() => Trend::Flat,
        0 if has_settled || *last > peak / 3 => Trend::Steady,
        _ if *last <= peak / 3 && !resumed => Trend::WarmUp,
        _ => Trend::Uneven,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_growth_is_told_from_a_warm_up() {
        let cases: [(&[i64], Option<Trend>); 9] = [
            (&[500], None),
            (&[0, 0], Some(Trend::Flat)),
            (&[500, 480], Some(Trend::Steady)),
            (&[100, 200, 400], Some(Trend::Steady)),
            (&[900, 100, 100], Some(Trend::Steady)),
            (&[500, 0], Some(Trend::WarmUp)),
            (&[900, 300, 80], Some(Trend::WarmUp)),
            (&[0, 500], Some(Trend::Uneven)),
            (&[500, 0, 500, 0], Some(Trend::Uneven)),
        ];
        cases
            .into_iter()
            .for_each(|(steps, trend)| assert_eq!(classify(steps), trend, "{steps:?}"));
    }
}
