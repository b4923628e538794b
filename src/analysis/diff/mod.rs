//! What changed between consecutive cores, and why.

mod causes;
mod conclusion;
mod devices;
mod family;
mod figures;
mod history;
mod moment;
mod order;
mod step;
mod trend;
mod verdict;

pub use causes::{Cause, CauseKind};
pub use conclusion::Statement;
pub use devices::DeviceStep;
pub use figures::CoreFigures;
pub use history::{Gauge, History, Layer, Outline};
pub use moment::Moment;
pub use order::{Mismatch, MismatchKind};
pub use step::{DiffStep, Presence, ProcessStep};
pub use trend::{Course, Trend};
pub use verdict::{Verdict, floor};

use super::digest::Digest;
use crate::base::Result;
use crate::snapshot::Snapshot;

#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// For a family, its head's under the name of its folder.
    pub cores: Vec<CoreFigures>,
    /// The first and the last figures of each process that is there at both times. Only the
    /// members of a family have a pid here.
    pub ends: Vec<(Option<u32>, [CoreFigures; 2])>,
    /// One fewer than `cores`.
    pub steps: Vec<DiffStep>,
    /// Why the cores may not be comparable.
    pub mismatches: Vec<Mismatch>,
}

impl Diff {
    /// With three cores or more: how the growth goes on.
    pub fn trend(&self) -> Option<Course> {
        trend::course(&self.steps)
    }

    /// The host's first, and then each device's.
    pub fn histories(&self) -> Vec<History> {
        history::all(&self.cores)
    }

    /// From the first core to the last, in the figure that the latest growth is in.
    pub fn outline(&self) -> Option<Outline> {
        history::outline(&self.cores, self.steps.iter().rfind(|it| it.growth > 0))
    }
}

/// Compares cores that are open already, earliest first.
pub fn between<'a>(snapshots: impl IntoIterator<Item = &'a Snapshot>) -> Result<Diff> {
    let mut differ = Differ::default();
    for snapshot in snapshots {
        differ.push(Moment::of(snapshot, Digest::new(snapshot)?, differ.last())?);
    }
    Ok(differ.finish())
}

/// `None` for a moment without a process.
pub fn step(before: &Moment, after: &Moment) -> Option<DiffStep> {
    if before.is_family() && after.is_family() {
        return family::step(before, after);
    }
    let (copied, bequeathed) =
        (after.copied.since(&before.copied), after.bequeathed.saturating_sub(before.bequeathed));
    before.paired(after).next().map(|[a, b]| DiffStep::new(a, b, copied, bequeathed))
}

/// Takes moments one at a time, and keeps only the last.
#[derive(Default)]
pub struct Differ {
    /// The figures of the first moment's processes, each with its key.
    first: Vec<(Option<(u32, u64)>, CoreFigures)>,
    last: Option<Moment>,
    diff: Diff,
}

impl Differ {
    pub fn last(&self) -> Option<&Moment> {
        self.last.as_ref()
    }

    pub fn push(&mut self, moment: Moment) {
        let Some(head) = moment.digests.first() else { return };
        let mut figures = CoreFigures::of(head);
        figures.identity.path = moment.path.clone();
        figures.family = moment.is_family().then(|| super::family::parts(&moment.members));
        match self.last.as_ref().zip(self.diff.cores.last()) {
            Some((last, earlier)) => {
                self.diff.mismatches.extend(order::mismatch(&earlier.identity, &figures.identity));
                self.diff.steps.extend(step(last, &moment));
            }
            None => {
                let keyed = |it: &Digest| (it.process_key(), CoreFigures::of(it));
                self.first = moment.digests.iter().map(keyed).collect();
            }
        }
        self.diff.cores.push(figures);
        self.last = Some(moment);
    }

    pub fn finish(self) -> Diff {
        let Some(last) = self.last else { return self.diff };
        let ends = self.first.into_iter().enumerate().filter_map(|(index, (key, first))| {
            let is_it = |it: &&Digest| index == 0 || it.process_key() == key;
            let digest = last.digests.iter().find(is_it)?;
            let pid = digest.charge.as_ref().map(|it| it.lineage.pid).filter(|_| last.is_family());
            Some((pid, [first, CoreFigures::of(digest)]))
        });
        Diff { ends: ends.collect(), ..self.diff }
    }
}
