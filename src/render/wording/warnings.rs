//! Lines for standard error, and for the `warnings` of a result.

use crate::analysis::diff::{Mismatch, MismatchKind};
use crate::analysis::gate::Unchecked;
use crate::base::units::size;
use crate::base::{Caveat, Corruption};
use crate::capture::Captured;
use crate::dump::left_out_warning;
use crate::query::Notice;
use crate::runtimes::undecoded::Runtime;

/// A damaged heap can have thousands of faults. `check` is the place to list them.
const CORRUPTION_WARNINGS: usize = 5;

pub fn caveats(caveats: &[Caveat]) -> Vec<String> {
    let (damage, others): (Vec<_>, Vec<_>) =
        caveats.iter().partition(|found| matches!(found, Caveat::Corruption(_)));
    let shown = others.into_iter().chain(damage.iter().copied().take(CORRUPTION_WARNINGS));
    let more = (damage.len() > CORRUPTION_WARNINGS).then(|| corruption_total(damage.len()));
    shown.map(caveat).chain(more).collect()
}

pub fn caveat(caveat: &Caveat) -> String {
    match caveat {
        Caveat::Warning(message) | Caveat::Missing(message) | Caveat::Undecoded(message) => {
            message.clone()
        }
        Caveat::Corruption(damage) => format!("heap corruption: {}", corruption(damage)),
        Caveat::UnreliableLeaks => {
            "roots or heap bytes are missing or damaged, so leak results are unreliable".into()
        }
    }
}

pub fn corruption(Corruption { address, kind, detail, suspect }: &Corruption) -> String {
    let suspect = suspect.map(|block| format!("; the block at {block:#x} most likely did it"));
    format!("{kind} at {address:#x}: {detail}{}", suspect.unwrap_or_default())
}

fn corruption_total(places: usize) -> String {
    format!("heap corruption in {places} places in all; see `heapcore check`")
}

pub fn notice(notice: &Notice) -> String {
    match notice {
        Notice::Usage(warning) => warning.clone(),
        Notice::Mismatch(cores) => mismatch(cores),
    }
}

pub fn mismatch(
    Mismatch { cores: [before, after], programs: [first, second], kind }: &Mismatch,
) -> String {
    let problem = match kind {
        MismatchKind::Programs => format!("are of different programs, {first} and {second}"),
        MismatchKind::Scripts => format!("are of different programs: {second} ran other scripts"),
        MismatchKind::Builds => format!("are of different programs or builds named {second}"),
        MismatchKind::Runs => {
            format!("are of different processes of {second}, so this compares two runs")
        }
        MismatchKind::Order => "are in the wrong order: malloc's peak size, which only grows, is \
                                larger in the first; give the earlier core first"
            .into(),
        MismatchKind::FileTimes => {
            "may be in the wrong order: the first file is newer; give the earlier core first".into()
        }
    };
    format!("{} and {} {problem}", before.display(), after.display())
}

pub fn unchecked(unchecked: &Unchecked) -> String {
    match *unchecked {
        Unchecked::Runtime(runtime) => blind_spot(runtime),
        Unchecked::LeftOut { bytes, has_residency } => format!(
            "{} that {} marked MADV_DONTDUMP is not in the core, and was not checked; a block that \
             only such memory points at would seem leaked",
            size(bytes),
            if has_residency { "is" } else { "was never written or is" }
        ),
    }
}

/// What is not seen, and what sees it.
pub(super) fn blind_spot(Runtime { name, tool, .. }: &Runtime) -> String {
    format!("leaks inside the heap of {name} cannot be seen, since it is not decoded; use {tool}")
}

pub fn capture_warnings(core: &Captured) -> Vec<String> {
    let withheld = core.notably_withheld().map(|bytes| {
        format!(
            "{} in use is not in the core, because of MADV_DONTDUMP or coredump_filter",
            size(bytes)
        )
    });
    withheld.into_iter().chain(left_out_warning(core.left_out).as_ref().map(caveat)).collect()
}
