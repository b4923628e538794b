//! What is said of a file that was written, or that is cut short.

use std::path::Path;

use super::writer::Text;
use crate::base::Result;
use crate::base::units::{counted, size};
use crate::capture::Captured;
use crate::dump::Truncation;
use crate::render::results::FilesResult;

impl Text<'_> {
    pub fn captured(&mut self, core: &Captured) -> Result<()> {
        self.line(&format!(
            "Wrote {}: {}, {} ({} on disk). The process was paused for {:.1?}.",
            core.path.display(),
            counted(core.threads as u64, "thread"),
            size(core.size),
            size(core.size_on_disk),
            core.pause
        ))
    }

    pub fn written(&mut self, result: &FilesResult) -> Result<()> {
        result.files.iter().try_for_each(|name| self.line(&format!("Wrote {name}")))
    }

    /// In chap's words.
    pub fn truncated(
        &mut self,
        core: &Path,
        Truncation { actual, expected }: Truncation,
    ) -> Result<()> {
        self.line(&format!("{} is truncated.", core.display()))?;
        self.line(&format!(
            "It has size {actual} which is smaller than minimum expected size {expected}."
        ))
    }
}
