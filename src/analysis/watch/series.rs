//! The trend of one figure over time. A busy process makes each point noisy, so the last third of
//! the points is set against the third before it, each by a line that outliers do not bend.

use crate::analysis::diff::Trend;
use crate::base::Order;

/// A rise counts if it is so many times the scatter around its line.
const TIMES_THE_SCATTER: f64 = 4.0;
/// Growth goes on if the last third has this part of the rate of the one before.
const RATE_KEPT: f64 = 0.7;
/// Or else if the second half of that third has this part of the rate of its first, as when a
/// warm-up has ended and a leak has not.
const RATE_KEPT_AT_THE_END: f64 = 0.9;
/// Fewer steps show too little of the scatter, so the floor rises in proportion.
const FEWEST_FOR_SCATTER: f64 = 12.0;
/// A third is halved only if it has so many steps.
const FEWEST_HALVED: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub seconds: f64,
    pub bytes: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Course {
    pub trend: Trend,
    /// The rise in all, and in a second at the end. Neither is negative.
    pub total: f64,
    pub rate: f64,
}

/// Theil and Sen's line: the median of the slopes between all pairs of points.
struct Line {
    rate: f64,
    /// Its value at the first point and at the last.
    start: f64,
    end: f64,
    /// The median distance of the points from it.
    scatter: f64,
}

impl Line {
    /// Of two points or more.
    fn through(points: &[Point]) -> Line {
        let pairs = points
            .iter()
            .enumerate()
            .flat_map(|(at, a)| points[at + 1..].iter().map(move |b| (a, b)));
        let pairs = pairs.filter(|(a, b)| b.seconds > a.seconds);
        let rate = median(pairs.map(|(a, b)| (b.bytes - a.bytes) / (b.seconds - a.seconds)));
        let origin = median(points.iter().map(|it| it.bytes - rate * it.seconds));
        let at = |point: &Point| origin + rate * point.seconds;
        let scatter = median(points.iter().map(|it| (it.bytes - at(it)).abs()));
        Line { rate, start: at(&points[0]), end: at(&points[points.len() - 1]), scatter }
    }

    fn rises(&self, floor: f64) -> bool {
        self.end - self.start >= floor.max(self.scatter * TIMES_THE_SCATTER)
    }
}

fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.order_by(f64::total_cmp);
    let middle = [numbers.len().saturating_sub(1) / 2, numbers.len() / 2];
    middle.map(|at| numbers.get(at).copied().unwrap_or(0.0)).iter().sum::<f64>() / 2.0
}

/// `None` with fewer than two steps. A smaller rise than `floor` is none.
pub(super) fn course(points: &[Point], floor: f64) -> Option<Course> {
    let steps = points.len().checked_sub(1).filter(|steps| *steps >= 2)?;
    let third = (steps + 1) / 3;
    let floor = floor * (FEWEST_FOR_SCATTER / steps as f64).max(1.0);
    let line = |from: usize, to: usize| Line::through(&points[steps - from..=steps - to]);
    let (middle, last, both) = (line(2 * third, third), line(third, 0), line(2 * third, 0));
    let total = last.end - points[0].bytes;
    let has_grown = total >= floor.max(last.scatter.max(middle.scatter) * TIMES_THE_SCATTER);
    // What falls back now and then, as a cache that is emptied does, is bounded.
    let is_higher = last.end > middle.end.max(middle.start);
    let goes_on = both.rises(floor)
        && middle.rate > 0.0
        && last.rate >= middle.rate * RATE_KEPT
        && middle.end - middle.start >= middle.scatter.max(floor / 4.0);
    let has_settled = || {
        let (early, late) = (line(third, third / 2), line(third / 2, 0));
        early.rises(floor / 2.0)
            && late.rises(floor / 2.0)
            && late.rate >= early.rate * RATE_KEPT_AT_THE_END
    };
    let (trend, rate) = if is_higher && goes_on {
        (Trend::Steady, both.rate.max(last.rate.min(middle.rate)))
    } else if is_higher && third >= FEWEST_HALVED && last.rises(floor) && has_settled() {
        (Trend::Steady, last.rate)
    } else if !has_grown {
        (Trend::Flat, 0.0)
    } else if last.end - middle.end.max(middle.start) >= floor.max(total / 2.0)
        || last.rises(floor) && last.rate >= middle.rate
    {
        (Trend::Uneven, last.rate)
    } else {
        (Trend::WarmUp, if last.rises(floor) { last.rate } else { 0.0 })
    };
    Some(Course { trend, total: total.max(0.0), rate: rate.max(0.0) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const FLOOR: f64 = 65_536.0;
    const MB: f64 = 1e6;

    /// Over 100 seconds, with one point more than `noise` has steps.
    fn course_of(noise: &[f64], shape: impl Fn(f64) -> f64) -> Course {
        let point = |(step, noise): (usize, &f64), steps: usize| {
            let seconds = step as f64 * 100.0 / steps as f64;
            Point { seconds, bytes: 20.0 * MB + shape(seconds) + noise }
        };
        let points: Vec<Point> =
            noise.iter().enumerate().map(|it| point(it, noise.len() - 1)).collect();
        course(&points, FLOOR).unwrap()
    }

    #[test]
    fn a_few_steps_tell_a_trend_too() {
        let trend = |megabytes: &[f64]| {
            let sizes: Vec<f64> = megabytes.iter().map(|it| it * MB).collect();
            course_of(&sizes, |_| 0.0).trend
        };
        assert_eq!(trend(&[0.0, 5.0, 9.8]), Trend::Steady);
        assert_eq!(trend(&[0.0, 9.0, 10.0, 11.0]), Trend::Steady);
        assert_eq!(trend(&[0.0, 5.0, 5.0]), Trend::WarmUp);
        assert_eq!(trend(&[0.0, 9.0, 12.0, 12.8]), Trend::WarmUp);
        assert_eq!(trend(&[0.0, 0.0, 5.0]), Trend::Uneven);
        assert_eq!(trend(&[0.0, 0.01, -0.01, 0.02]), Trend::Flat);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

        #[test]
        fn noise_hides_no_leak_and_makes_none(
            noise in prop::collection::vec(-0.1 * MB..0.1 * MB, 30..120),
        ) {
            let warm_up = |seconds: f64| 30.0 * MB * (1.0 - (-seconds / 15.0).exp());
            let filling = |seconds: f64| seconds.min(50.0) * MB;
            let leak = course_of(&noise, |it| it * 0.1 * MB);
            prop_assert_eq!(leak.trend, Trend::Steady);
            prop_assert!((leak.rate / (0.1 * MB) - 1.0).abs() < 0.1);
            let both = course_of(&noise, |it| it.min(20.0) * MB + it * 0.1 * MB);
            prop_assert_eq!(both.trend, Trend::Steady);
            prop_assert_eq!(course_of(&noise, warm_up).trend, Trend::WarmUp);
            prop_assert_eq!(course_of(&noise, filling).trend, Trend::WarmUp);
            prop_assert_ne!(course_of(&noise, |_| 0.0).trend, Trend::Steady);
            prop_assert_ne!(course_of(&noise, |it| it % 7.0 * MB).trend, Trend::Steady);
        }
    }
}
