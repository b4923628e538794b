//! What `heapcore capture` says of each core.

use serde_json::{Value, json};

use super::Text;
use crate::base::units::size;
use crate::base::{Caveat, Result};
use crate::capture::Captured;
use crate::dump::left_out_warning;

pub fn text(text: &mut Text<'_>, core: &Captured) -> Result<()> {
    text.line(&format!(
        "Wrote {}: {} thread{}, {} ({} on disk). The process was paused for {:.1?}.",
        core.path.display(),
        core.threads,
        if core.threads == 1 { "" } else { "s" },
        size(core.size),
        size(core.size_on_disk),
        core.pause
    ))
}

pub fn warnings(core: &Captured) -> Vec<Caveat> {
    let withheld = (core.withheld >= 1 << 20).then(|| {
        Caveat::Warning(format!(
            "{} in use is not in the core, because of MADV_DONTDUMP or coredump_filter",
            size(core.withheld)
        ))
    });
    withheld.into_iter().chain(left_out_warning(core.left_out)).collect()
}

pub fn json(core: &Captured) -> Value {
    json!({
        "path": core.path.to_string_lossy(),
        "threads": core.threads,
        "bytes": core.size,
        "bytes_on_disk": core.size_on_disk,
        "bytes_left_out": core.left_out,
        "pause_seconds": core.pause.as_secs_f64(),
    })
}
