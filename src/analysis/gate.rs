//! Whether `check`, or `diff` with a budget, passes. Neither passes blind, nor fails on a doubt.

use super::device_figures::DeviceFigures;
use super::diff::{CoreFigures, Diff};
use super::footprint::left_out;
use crate::base::Totals;
use crate::objects::ProcessImage;
use crate::runtimes::undecoded::Runtime;

/// Less that is not in the core is not worth a warning.
const SMALLEST_LEFT_OUT: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Found,
    /// Nothing is sure, and too much is missing to pass.
    Incomplete,
}

impl Outcome {
    pub fn new(has_found: bool, is_complete: bool, allows_incomplete: bool) -> Outcome {
        match has_found {
            true => Outcome::Found,
            false if is_complete || allows_incomplete => Outcome::Passed,
            false => Outcome::Incomplete,
        }
    }
}

/// What a gate cannot look at even in a whole core.
#[derive(Clone, Copy, Debug)]
pub enum Unchecked {
    Runtime(&'static Runtime),
    /// Unless the core records residency, these bytes may just never have been written.
    LeftOut {
        bytes: u64,
        has_residency: bool,
    },
}

pub fn unchecked(image: &ProcessImage) -> Vec<Unchecked> {
    let runtimes = image.ranges.guests.iter().map(|guest| Unchecked::Runtime(guest.runtime));
    let (bytes, has_residency) = (left_out(&image.dump), image.dump.residency.is_some());
    let left_out =
        (bytes >= SMALLEST_LEFT_OUT).then_some(Unchecked::LeftOut { bytes, has_residency });
    runtimes.chain(left_out).collect()
}

#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// Used, writable or touched memory, whichever grew most.
    Any,
    Used,
    /// Used memory, and the real memory of mappings: all that a piece of code can hold on to.
    Kept,
    Leaked,
}

/// A limit on growth from the first core to the last, and what the growth was.
pub struct GrowthLimit {
    pub option: &'static str,
    pub limit: u64,
    pub growth: i64,
    /// Each device has the budget for itself. `None` is the host.
    pub device: Option<String>,
    /// So has each member of a family.
    pub pid: Option<u32>,
    /// It grew by this much whatever the cores lack.
    least_growth: i64,
}

impl GrowthLimit {
    /// For each process and each of its devices.
    pub fn all(
        option: &'static str,
        limit: u64,
        measure: Measure,
        diff: &Diff,
    ) -> Vec<GrowthLimit> {
        let of_process = |(pid, ends): &(Option<u32>, [CoreFigures; 2])| {
            let of_host = GrowthLimit::of_host(option, limit, measure, ends);
            let all =
                of_host.into_iter().chain(GrowthLimit::of_devices(option, limit, measure, ends));
            all.map(|it| GrowthLimit { pid: *pid, ..it }).collect::<Vec<_>>()
        };
        diff.ends.iter().flat_map(of_process).collect()
    }

    fn of_host(
        option: &'static str,
        limit: u64,
        measure: Measure,
        [first, last]: &[CoreFigures; 2],
    ) -> Option<GrowthLimit> {
        let (before, after) = (&first.footprint, &last.footprint);
        let change =
            |of: fn(&CoreFigures) -> u64| (Totals::one(of(last)) - Totals::one(of(first))).bytes;
        let less = |growth: i64, doubt: u64| (growth, growth.saturating_sub_unsigned(doubt));
        let unseen = before.truncated.saturating_add(before.undecoded.totals.bytes);
        let used = less(change(|core| core.footprint.blocks.used().totals.bytes), unseen);
        let leaked = change(|core| core.footprint.blocks.leaked.totals.bytes);
        let candidates = match measure {
            Measure::Used => vec![used],
            Measure::Kept => {
                let mapped = change(|core| core.footprint.mapped().real());
                vec![less(used.0.saturating_add(mapped), unseen)]
            }
            Measure::Leaked if !last.soundness.has_roots => vec![(leaked, i64::MIN)],
            Measure::Leaked => {
                vec![less(leaked, unseen.saturating_add(before.blocks.uncertain.totals.bytes))]
            }
            Measure::Any => vec![
                used,
                less(change(|core| core.footprint.writable.bytes), 0),
                less(change(|core| core.footprint.total().touched()), after.truncated),
            ],
        };
        let growth = candidates.iter().map(|(growth, _)| *growth).max()?;
        let least_growth = candidates.iter().map(|(_, least)| *least).max()?;
        Some(GrowthLimit { option, limit, growth, device: None, pid: None, least_growth })
    }

    /// One for each device of the last core, unless the first may have had it without showing it.
    fn of_devices(
        option: &'static str,
        limit: u64,
        measure: Measure,
        [first, last]: &[CoreFigures; 2],
    ) -> Vec<GrowthLimit> {
        let empty = DeviceFigures::default();
        let budget = |after: &DeviceFigures| {
            let before = first.devices.iter().find(|it| it.name == after.name);
            let before = before.or((!first.has_undecoded_devices).then_some(&empty))?;
            let used = (after.allocated() - before.allocated()).bytes;
            let growth = match measure {
                Measure::Used | Measure::Kept => used,
                Measure::Leaked => (after.leaked - before.leaked).bytes,
                Measure::Any => used.max((after.reserved - before.reserved).bytes),
            };
            let is_sure = last.soundness.has_roots || !matches!(measure, Measure::Leaked);
            let least_growth = if is_sure { growth } else { i64::MIN };
            Some(GrowthLimit {
                option,
                limit,
                growth,
                device: Some(after.name.clone()),
                pid: None,
                least_growth,
            })
        };
        last.devices.iter().filter_map(budget).collect()
    }

    pub fn seems_broken(&self) -> bool {
        u64::try_from(self.growth).is_ok_and(|growth| growth > self.limit)
    }

    pub fn is_broken(&self) -> bool {
        u64::try_from(self.least_growth).is_ok_and(|growth| growth > self.limit)
    }
}
