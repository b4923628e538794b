//! Whether the growth goes on from step to step.

use super::step::DiffStep;
use super::verdict::Verdict;
use crate::analysis::paths::Path;

/// A step has levelled off if it adds no more than this part of the largest before it.
const LEVELLED_OFF: i64 = 3;
/// It goes on at one rate if it adds no less than the step before it, short of this part.
const RATE_TOLERANCE: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    Steady,
    WarmUp,
    Uneven,
    Flat,
}

#[derive(Clone, Debug)]
pub struct Course {
    /// `None` if too much is missing from a core to tell.
    pub trend: Option<Trend>,
    /// The growth of all steps, on average and of the last.
    pub total: u64,
    pub average: u64,
    pub last: u64,
    /// The shape of the path that grew most, if that is the same in every step.
    pub place: Option<Path>,
    /// Likewise the device.
    pub device: Option<String>,
}

pub(super) fn course(steps: &[DiffStep]) -> Option<Course> {
    let growths: Vec<i64> = steps.iter().map(|step| step.growth).collect();
    let (trend, last) = (classify(&growths)?, steps.last()?);
    let total = growths.iter().fold(0u64, |sum, growth| sum.saturating_add(growth.unsigned_abs()));
    let (device, place) = &last.place;
    Some(Course {
        trend: steps.iter().all(|step| step.verdict != Verdict::Unknown).then_some(trend),
        total,
        average: total / steps.len() as u64,
        last: last.growth.unsigned_abs(),
        place: place.clone().filter(|_| steps.iter().all(|it| it.place == last.place)),
        device: device.clone().filter(|_| steps.iter().all(|it| it.place.0 == *device)),
    })
}

fn classify(growths: &[i64]) -> Option<Trend> {
    let (last, earlier) = growths.split_last()?;
    let peak = *earlier.iter().max()?;
    let still = growths.iter().filter(|growth| **growth == 0).count();
    // Growth that goes on at one rate after a larger start is steady too.
    let previous = earlier[earlier.len() - 1];
    let has_settled = earlier.len() > 1 && *last >= previous - previous / RATE_TOLERANCE;
    let has_levelled_off = *last <= peak / LEVELLED_OFF;
    let resumed = growths.windows(2).any(|pair| pair[0] == 0 && pair[1] > 0);
    Some(match still {
        _ if still == growths.len() => Trend::Flat,
        0 if has_settled || !has_levelled_off => Trend::Steady,
        _ if has_levelled_off && !resumed => Trend::WarmUp,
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
