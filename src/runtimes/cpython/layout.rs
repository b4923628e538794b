//! The offsets of CPython's structures in one build.

use super::schema::{ABSENT, Build};
use super::tables::{BUILDS, CpythonLayout};
use crate::base::Addr;
use crate::dump::Memory;

/// Every known build of this word size.
pub(super) fn builds(word_size: u64) -> impl Iterator<Item = (Build, CpythonLayout)> {
    let columns = BUILDS.iter().enumerate().filter(move |(_, build)| build.word_size == word_size);
    columns.map(|(column, build)| {
        (*build, CpythonLayout::of_column(column).with_private_fields(build))
    })
}

impl CpythonLayout {
    /// Before 3.11 the keys of a dict were in no header: a reference count, a size, a lookup
    /// function, the usable and the used entries, then the indices.
    fn with_private_fields(mut self, build: &Build) -> CpythonLayout {
        if self.dk_nentries == ABSENT {
            (self.dk_nentries, self.dk_indices) = (4 * build.word_size, 5 * build.word_size);
        }
        self
    }

    /// Takes what patch releases and platforms may move from the `_Py_DebugOffsets` at `table`.
    pub(super) fn overlay(&mut self, memory: &Memory, table: Addr) {
        for (field, entry) in [
            (&mut self.interpreter_next, self.debug_interpreter_next),
            (&mut self.interpreter_threads, self.debug_interpreter_threads),
            (&mut self.interpreter_gc, self.debug_gc),
            (&mut self.thread_frame, self.debug_thread_frame),
            (&mut self.thread_id, self.debug_thread_id),
        ] {
            let value = memory.u64(table.wrapping_add(entry)).filter(|value| *value < 1 << 20);
            *field = value.unwrap_or(*field);
        }
    }
}
