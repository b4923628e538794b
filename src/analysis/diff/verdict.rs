//! Says what explains most of the growth, and whether it goes on.

use super::Step;
use crate::analysis::footprint::Footprint;
use crate::analysis::retainers::{Point, is_live};
use crate::base::units::{counted, size};
use crate::graph::Tier;

/// Growth is worth a verdict from this size on, and from this part of the heap.
const SMALLEST_GROWTH: u64 = 64 << 10;
const SMALLEST_SHARE: u64 = 1000;
/// Allocators take memory from the system in steps. This much untouched memory is just the last.
const ALLOCATOR_STEP: i64 = (1 << 20) + (256 << 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Free,
    Used,
    Leaked,
    Garbage,
    Mappings,
    None,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Free => "free",
            Verdict::Used => "used",
            Verdict::Leaked => "leaked",
            Verdict::Garbage => "garbage",
            Verdict::Mappings => "mappings",
            Verdict::None => "none",
        }
    }
}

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

impl Step {
    /// The bytes that the verdict is about.
    pub fn growth(&self) -> i64 {
        match self.verdict {
            Verdict::Free => self.free.bytes,
            Verdict::Used => self.live.bytes,
            Verdict::Leaked => self.leaked.bytes,
            Verdict::Garbage => self.garbage.bytes,
            Verdict::Mappings => self.mappings.bytes,
            Verdict::None => 0,
        }
    }

    /// The retainer that grew most, among those that the verdict is about.
    fn culprit(&self) -> Option<&Point> {
        let fits = |tier| match self.verdict {
            Verdict::Used => is_live(tier) || tier == Tier::Unattributed,
            Verdict::Leaked => tier == Tier::Leaked,
            Verdict::Garbage => tier == Tier::Garbage,
            _ => false,
        };
        self.retainers.iter().find(|point| point.amount.bytes > 0 && fits(point.tier))
    }
}

pub(super) fn judge(step: &Step, before: &Footprint, after: &Footprint) -> Verdict {
    // Blocks that were merely freed are no growth: only what the allocators took anew counts.
    let taken = step.writable.bytes.saturating_sub(step.mappings.bytes);
    let untouched = after.blocks.free().untouched.wrapping_sub(before.blocks.free().untouched);
    let free =
        step.free.bytes.min(taken).saturating_sub((untouched as i64).clamp(0, ALLOCATOR_STEP));
    let causes = [
        (step.mappings.bytes, Verdict::Mappings),
        (free, Verdict::Free),
        (step.live.bytes, Verdict::Used),
        (step.garbage.bytes, Verdict::Garbage),
        (step.leaked.bytes, Verdict::Leaked),
    ];
    let floor = SMALLEST_GROWTH.max(before.blocks.used().totals.bytes / SMALLEST_SHARE) as i64;
    let notable = causes.into_iter().filter(|(bytes, _)| *bytes >= floor);
    notable.max_by_key(|(bytes, _)| *bytes).map_or(Verdict::None, |(_, verdict)| verdict)
}

pub(super) fn conclude(step: &Step, before: &Footprint, after: &Footprint) -> String {
    let grown = size(step.growth().unsigned_abs());
    let kind = step.culprit().map_or(String::new(), Point::led_by);
    match step.verdict {
        Verdict::None if step.used.bytes.min(step.writable.bytes) < -(SMALLEST_GROWTH as i64) => {
            let (what, change) = match step.used.bytes < step.writable.bytes {
                true => ("used", step.used),
                false => ("writable", step.writable),
            };
            format!(
                "No growth to speak of; {what} memory fell by {}.",
                size(change.bytes.unsigned_abs())
            )
        }
        Verdict::None => "No growth to speak of.".into(),
        Verdict::Free => format!(
            "The growth is {grown} of free memory that the allocator keeps for reuse. It is no leak."
        ),
        Verdict::Used => {
            let place = step.culprit().map_or(String::new(), |point| {
                let part = match point.amount.bytes {
                    bytes if bytes >= step.growth() - step.growth() / 20 => "nearly all".into(),
                    bytes => size(bytes as u64),
                };
                format!(", {part} of it in {}", point.text)
            });
            format!("The growth is {grown} of live memory that the program still refers to{place}.")
        }
        Verdict::Leaked => {
            format!("The growth is a leak: {grown} more in blocks that nothing refers to{kind}.")
        }
        Verdict::Garbage => format!(
            "The growth is {grown} of garbage{kind}, which gc.collect() would free. It is no leak."
        ),
        Verdict::Mappings => {
            format!("The growth is {grown} outside any allocator: {}.", mapping(before, after))
        }
    }
}

/// The kind of mapping that grew most.
fn mapping(before: &Footprint, after: &Footprint) -> String {
    let stacks = after.stacks.totals - before.stacks.totals;
    let mut causes = vec![
        (stacks.bytes, counted(stacks.count.max(0) as u64, "more stack")),
        ((after.modules.totals - before.modules.totals).bytes, "the data of modules".into()),
    ];
    if stacks.count <= 0 {
        causes[0].1 = "deeper stacks".into();
    }
    for (name, share) in &after.mappings {
        let earlier = before.mappings.iter().find(|(other, _)| other == name);
        let change = share.totals - earlier.map(|(_, share)| share.totals).unwrap_or_default();
        causes.push((change.bytes, format!("ranges of the kind \"{name}\"")));
    }
    let cause = causes.into_iter().max().map(|(_, cause)| cause).unwrap_or_default();
    let touched = after.outside_allocators().touched();
    let written = touched.saturating_sub(before.outside_allocators().touched());
    let doubt = match after.left_out.saturating_sub(before.left_out) {
        ..SMALLEST_GROWTH => String::new(),
        bytes => format!(
            ". {} more is not in the core: never written, or kept out with MADV_DONTDUMP",
            size(bytes)
        ),
    };
    format!("{cause}, with {} of it touched{doubt}", size(written))
}

pub(super) fn trend(steps: &[Step]) -> Option<(Trend, String)> {
    let growths: Vec<i64> = steps.iter().map(Step::growth).collect();
    let trend = classify(&growths)?;
    let last = steps.last()?;
    let sum = growths.iter().fold(0u64, |sum, growth| sum.saturating_add(growth.unsigned_abs()));
    let sentence = match trend {
        Trend::Flat => "No step grows.".into(),
        Trend::WarmUp => format!(
            "If the load went on, this is a warm-up that levels off: of {} in all, the last step adds {}.",
            size(sum),
            if last.growth() == 0 { "nothing".into() } else { size(last.growth().unsigned_abs()) }
        ),
        Trend::Uneven => "Some steps grow and others do not; more cores would tell a trend.".into(),
        Trend::Steady => {
            let is_always = |point: &&Point| {
                steps.iter().all(|step| step.culprit().is_some_and(|p| p.shape == point.shape))
            };
            let place =
                last.culprit().filter(is_always).map(|p| format!(", each time in {}", p.text));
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
