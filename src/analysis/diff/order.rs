//! Whether two cores are of one process, and in the order in which they were taken.

use std::time::Duration;

use crate::analysis::digest::Identity;

/// Files that were written closer together than this were probably copied.
const SMALLEST_LAPSE: Duration = Duration::from_millis(100);

pub(super) fn warning(before: &Identity, after: &Identity) -> Option<String> {
    let both = format!("{} and {}", before.path.display(), after.path.display());
    let differ = |a: &Option<Vec<u8>>, b: &Option<Vec<u8>>| a.is_some() && b.is_some() && a != b;
    if before.program != after.program {
        let (first, second) = (&before.program, &after.program);
        return Some(format!("{both} are of different programs, {first} and {second}"));
    }
    let is_one_run = before.pid == after.pid && !differ(&before.run, &after.run);
    if !is_one_run && before.script != after.script {
        return Some(format!(
            "{both} are of different programs: {} ran other scripts",
            after.program
        ));
    }
    if differ(&before.build_id, &after.build_id) {
        return Some(format!("{both} are of different programs or builds named {}", after.program));
    }
    if !is_one_run {
        return Some(format!(
            "{both} are of different processes of {}, so this compares two runs",
            after.program
        ));
    }
    let outgrew = |a: &Identity, b: &Identity| {
        a.peaks.iter().any(|(arena, peak)| b.peaks.get(arena).is_some_and(|other| peak > other))
    };
    if outgrew(before, after) {
        return Some(format!(
            "{both} are in the wrong order: malloc's peak size, which only grows, is larger in the \
             first; give the earlier core first"
        ));
    }
    let lapse = before.modified.zip(after.modified).and_then(|(a, b)| a.duration_since(b).ok());
    (lapse > Some(SMALLEST_LAPSE) && !outgrew(after, before)).then(|| {
        format!(
            "{both} may be in the wrong order: the first file is newer; give the earlier core first"
        )
    })
}
