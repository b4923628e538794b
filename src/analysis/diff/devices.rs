//! What changed on each device, and why.

use std::cmp::Reverse;

use super::causes::{self, Cause, CauseKind};
use super::verdict::{self, Verdict};
use crate::analysis::device_figures::{DeviceFigures, Kept};
use crate::analysis::devices::DeviceDigest;
use crate::analysis::digest::Digest;
use crate::analysis::leads::{Lead, grown};
use crate::analysis::retainers::{self, Retainer, policy};
use crate::base::{Change, Order, Totals};
use crate::graph::Tier;

/// The books are exact, so fewer bytes than on the host are growth too, if they are so many blocks.
const FEWEST_BLOCKS: i64 = 8;
/// What is left of the last segments that new blocks made the allocator take.
const SLACK: i64 = 22 << 20;
/// A block that stays splits a segment, so the cache may grow by so many times its size.
const PINNED_PER_BYTE: i64 = 10;

#[derive(Clone, Debug)]
pub struct DeviceStep {
    pub before: DeviceFigures,
    pub after: DeviceFigures,
    pub verdict: Verdict,
    /// The bytes that the verdict is about, and those of all kinds of growth.
    pub growth: i64,
    pub total: u64,
    pub retainers: Vec<Retainer>,
    /// The large ones, largest first.
    pub causes: Vec<Cause>,
    /// With only its growth, if that is most of the live growth.
    pub kept: Option<Kept>,
}

/// A device that only one core shows is left out, if the other has one that could not be read.
pub(super) fn steps(before: &Digest, after: &Digest) -> Vec<DeviceStep> {
    let find = |digest: &Digest, like: &DeviceDigest| {
        digest.devices.iter().position(|it| it.figures.name == like.figures.name)
    };
    let is_comparable = !before.has_undecoded_devices && !after.has_undecoded_devices;
    let has_roots = before.soundness.has_roots && after.soundness.has_roots;
    let mut steps = Vec::new();
    for later in &after.devices {
        match find(before, later) {
            Some(earlier) => {
                steps.push(DeviceStep::new(&before.devices[earlier], later, has_roots))
            }
            None if is_comparable => {
                steps.push(DeviceStep::new(&later.emptied(), later, has_roots))
            }
            None => {}
        }
    }
    let gone = before.devices.iter().filter(|it| is_comparable && find(after, it).is_none());
    steps.extend(gone.map(|earlier| DeviceStep::new(earlier, &earlier.emptied(), has_roots)));
    steps
}

impl DeviceStep {
    pub fn change(&self, part: impl Fn(&DeviceFigures) -> Totals) -> Change {
        part(&self.after) - part(&self.before)
    }

    fn new(before: &DeviceDigest, after: &DeviceDigest, has_roots: bool) -> DeviceStep {
        let mut step = DeviceStep {
            before: before.figures.clone(),
            after: after.figures.clone(),
            verdict: Verdict::None,
            growth: 0,
            total: 0,
            retainers: retainers::changes(&before.tree, &after.tree),
            causes: Vec::new(),
            kept: None,
        };
        let kinds = step.kinds();
        let Some(&(first, bytes)) = kinds.first() else { return step };
        let total = kinds.iter().map(|(_, bytes)| *bytes).fold(0, i64::saturating_add);
        (step.verdict, step.growth, step.total) = (first, bytes, total.unsigned_abs());
        // Without their roots, live blocks pass for leaks.
        if !has_roots && kinds.iter().any(|(kind, _)| *kind == Verdict::Leaked) {
            return DeviceStep { verdict: Verdict::Unknown, ..step };
        }
        let is_large = |bytes: i64| bytes >= total / verdict::LARGE_SHARE;
        for (kind, bytes) in kinds.into_iter().filter(|it| {
            is_large(it.1) || it.0 == first || it.0 == Verdict::Leaked || first == Verdict::Free
        }) {
            let mut culprits = kind.culprits(&step.retainers);
            if step.change(|it| it.unattributed).bytes <= step.hidden_leaks().bytes {
                culprits.retain(|it| it.tier != Tier::Unattributed);
            }
            let causes = match kind {
                Verdict::Leaked => {
                    causes::leaks(step.leak_growth(), bytes, &grown(&before.leaks, &after.leaks))
                }
                Verdict::Garbage => {
                    vec![causes::garbage(bytes, &culprits, &grown(&before.garbage, &after.garbage))]
                }
                Verdict::Used => {
                    step.kept = grown_most(&before.kept, &after.kept)
                        .filter(|it| policy::is_heavy(it.totals.bytes as i64, bytes));
                    let ownerless = step.change(|it| it.ownerless).bytes.clamp(0, bytes);
                    let mut causes = causes::live(&is_large, bytes - ownerless, &culprits, &[]);
                    causes.push(Cause { bytes: ownerless, kind: CauseKind::Ownerless });
                    causes.order_by_key(|cause| Reverse(cause.bytes));
                    causes.truncate(causes.iter().filter(|it| is_large(it.bytes)).count().max(1));
                    causes
                }
                _ => vec![Cause { bytes, kind: CauseKind::Free }],
            };
            step.causes.extend(causes);
        }
        // The samples of a leak say more of the host's blocks that lead it than of the device's.
        for cause in &mut step.causes {
            if let CauseKind::Leak { cause: Some(cluster), .. } = &mut cause.kind {
                cluster.1 = Lead::default();
            }
        }
        step.causes.order_by_key(|cause| Reverse(cause.bytes));
        step
    }

    /// The leaks that a stale pointer has come to lead to, or if negative has ceased to.
    fn hidden_leaks(&self) -> Change {
        let (leaked, stale) = (self.change(|it| it.leaked), self.change(|it| it.unattributed));
        let moved = |leaked: i64, stale: i64| {
            let lost = leaked.saturating_neg();
            stale.clamp(lost.min(0), lost.max(0))
        };
        Change { count: moved(leaked.count, stale.count), bytes: moved(leaked.bytes, stale.bytes) }
    }

    fn leak_growth(&self) -> Change {
        let mut growth = self.change(|it| it.leaked);
        growth += self.hidden_leaks();
        growth
    }

    /// Those that are worth a word, weightiest first.
    fn kinds(&self) -> Vec<(Verdict, i64)> {
        let floor = verdict::floor(self.before.allocated().bytes);
        let (live, hidden) = (self.change(|it| it.live + it.ownerless), self.hidden_leaks());
        let used = Change {
            count: live.count.saturating_sub(hidden.count),
            bytes: live.bytes.saturating_sub(hidden.bytes),
        };
        let held = [
            (Verdict::Leaked, self.leak_growth()),
            (Verdict::Garbage, self.change(|it| it.garbage)),
            (Verdict::Used, used),
        ];
        let is_growth = |change: &Change| {
            change.bytes >= floor || change.bytes > 0 && change.count >= FEWEST_BLOCKS
        };
        let mut kinds: Vec<_> =
            held.iter().filter(|it| is_growth(&it.1)).map(|(kind, it)| (*kind, it.bytes)).collect();
        // Blocks that were merely freed are no growth.
        let spare = self.change(|it| it.cached).bytes.min(self.change(|it| it.reserved).bytes);
        let least = if kinds.is_empty() { floor } else { floor.max(SLACK) };
        kinds.extend((spare >= least).then_some((Verdict::Free, spare)));
        kinds.order_by_key(|(kind, bytes)| {
            Reverse(if *kind == Verdict::Free { bytes / PINNED_PER_BYTE } else { *bytes })
        });
        kinds
    }
}

fn grown_most(before: &[Kept], after: &[Kept]) -> Option<Kept> {
    let grown = after.iter().map(|later| {
        let earlier =
            before.iter().find(|it| (it.keeper, &it.shape) == (later.keeper, &later.shape));
        Kept {
            totals: later.totals.less(earlier.map(|it| it.totals).unwrap_or_default()),
            ..later.clone()
        }
    });
    grown.max_by_key(|it| it.totals.bytes)
}
