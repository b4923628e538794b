//! Whether two cores are of one process, and in the order in which they were taken.

use std::path::PathBuf;
use std::time::Duration;

use crate::analysis::digest::Identity;

/// Files that were written closer together than this were probably copied.
const SMALLEST_LAPSE: Duration = Duration::from_millis(100);

/// Why two cores may not be comparable.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub cores: [PathBuf; 2],
    pub programs: [String; 2],
    pub kind: MismatchKind,
}

#[derive(Clone, Copy, Debug)]
pub enum MismatchKind {
    Programs,
    Scripts,
    Builds,
    Runs,
    /// malloc's peak size, which only grows, is larger in the first.
    Order,
    /// The first file is newer.
    FileTimes,
}

pub(super) fn mismatch(before: &Identity, after: &Identity) -> Option<Mismatch> {
    let differ = |a: &Option<Vec<u8>>, b: &Option<Vec<u8>>| a.is_some() && b.is_some() && a != b;
    let is_one_run = before.pid == after.pid && !differ(&before.run, &after.run);
    let outgrew = |a: &Identity, b: &Identity| {
        a.peaks.iter().any(|(arena, peak)| b.peaks.get(arena).is_some_and(|other| peak > other))
    };
    let lapse = before.modified.zip(after.modified).and_then(|(a, b)| a.duration_since(b).ok());
    let checks = [
        (MismatchKind::Programs, before.program != after.program),
        (MismatchKind::Scripts, !is_one_run && before.script != after.script),
        (MismatchKind::Builds, differ(&before.build_id, &after.build_id)),
        (MismatchKind::Runs, !is_one_run),
        (MismatchKind::Order, outgrew(before, after)),
        (MismatchKind::FileTimes, lapse > Some(SMALLEST_LAPSE) && !outgrew(after, before)),
    ];
    let (kind, _) = checks.into_iter().find(|(_, is_so)| *is_so)?;
    let both = [before, after];
    Some(Mismatch {
        cores: both.map(|it| it.path.clone()),
        programs: both.map(|it| it.program.clone()),
        kind,
    })
}
