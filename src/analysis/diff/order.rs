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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::SystemTime;

    /// Of two cores that are alike but for an edit to the later.
    fn found(edit: impl FnOnce(&mut Identity)) -> Option<MismatchKind> {
        let before = Identity {
            path: "a.core".into(),
            modified: at(1000),
            pid: Some(7),
            program: "python".into(),
            build_id: Some(vec![1]),
            arguments: String::new(),
            script: Some(b"a.py".into()),
            run: Some(vec![1]),
            peaks: [(0x1000, 500)].into(),
        };
        let mut after = before.clone();
        edit(&mut after);
        mismatch(&before, &after).map(|it| it.kind)
    }

    fn at(milliseconds: u64) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds))
    }

    #[test]
    fn cores_of_two_processes_are_told_by_the_plainest_difference() {
        use MismatchKind::{Builds, Programs, Runs, Scripts};
        assert_eq!(found(|it| (it.program, it.pid) = ("perl".into(), Some(8))), Some(Programs));
        assert_eq!(
            found(|it| (it.script, it.pid) = (Some(b"b.py".into()), Some(8))),
            Some(Scripts)
        );
        assert_eq!(found(|it| (it.build_id, it.pid) = (Some(vec![2]), Some(8))), Some(Builds));
        assert_eq!(found(|it| it.pid = Some(8)), Some(Runs));
        assert_eq!(found(|it| it.run = Some(vec![2])), Some(Runs));
    }

    #[test]
    fn what_one_core_lacks_is_no_difference() {
        assert_eq!(
            found(|it| (it.build_id, it.run, it.script, it.modified) = Default::default()),
            None
        );
    }

    #[test]
    fn the_peaks_decide_the_order_before_the_files_times() {
        let with =
            |time, peak| found(|it| (it.modified, it.peaks) = (at(time), [(0x1000, peak)].into()));
        assert_eq!(with(2000, 499), Some(MismatchKind::Order));
        assert_eq!(with(899, 500), Some(MismatchKind::FileTimes));
        assert_eq!([with(900, 500), with(899, 501), with(2000, 500)], [None; 3]);
    }
}
