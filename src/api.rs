//! The library's public face: a thin front end, like the command line.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::analysis::diff;
use crate::base::{Budget, Cancellation, Context, Error, Result};
use crate::query::{Action, Command, Notices, Session, parse};
use crate::render::results::DiffResult;
use crate::render::{Text, json, wording};
use crate::snapshot::Snapshot;
use crate::symbols::Search;

/// An open core. Each analysis runs when it is first needed, and is kept for later queries.
///
/// Threads may share it, and wait for each other's analyses. Workers of a rayon pool must not wait,
/// so two of those may each run the same analysis.
pub struct Core {
    session: Session,
    /// The warnings of commands whose answers had no place for them.
    unsaid: Mutex<Vec<String>>,
}

/// A block of memory that an allocator has handed out, or keeps for reuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// The address that `malloc` returned, or would return.
    pub address: u64,
    /// Its usable size in bytes.
    pub size: u64,
    /// False for a free block, in a thread's cache or not.
    pub is_used: bool,
    /// `glibc`, `pymalloc`, `jemalloc`, `tcmalloc`, `mimalloc` or `musl`.
    pub allocator: &'static str,
}

/// How to open cores. Those opened with the same options share one memory limit, and so do all
/// that were given none.
///
/// ```
/// let cancellation = heapcore::Cancellation::default();
/// let options = heapcore::Options::new().memory_limit(1 << 30).cancellation(&cancellation);
/// let core = options.open("tests/fixtures/cores/first.core.zst")?;
/// cancellation.cancel();
/// assert!(matches!(core.query("why"), Err(heapcore::Error::Cancelled)));
/// cancellation.reset();
/// assert!(core.query("why").is_ok());
/// # Ok::<(), heapcore::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    search: Search,
    context: Context,
}

impl Options {
    /// No sysroot, no cancellation, and the machine's available memory for a limit.
    pub fn new() -> Options {
        Options::default()
    }

    /// Looks for the process's binaries under this folder too.
    pub fn sysroot(mut self, folder: impl AsRef<Path>) -> Options {
        self.search.sysroots.push(folder.as_ref().into());
        self
    }

    /// Past this many bytes, large tables spill to the temporary folder.
    pub fn memory_limit(mut self, bytes: u64) -> Options {
        self.context.budget = Budget::new(bytes);
        self
    }

    /// Lets another thread stop the opening of a core, and any query of it.
    pub fn cancellation(mut self, cancellation: &Cancellation) -> Options {
        self.context.cancellation = cancellation.clone();
        self
    }

    /// Opens a plain or compressed core. The file is only read.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Core> {
        let session = Session::new(path.as_ref(), self.search.clone(), self.context.clone())?;
        Ok(Core { session, unsaid: Mutex::default() })
    }
}

impl Core {
    /// As [`Options::open`], with the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Core> {
        Options::new().open(path)
    }

    /// As [`Core::open`], looking for the process's binaries under `sysroot`.
    pub fn open_with_sysroot(path: impl AsRef<Path>, sysroot: impl AsRef<Path>) -> Result<Core> {
        Options::new().sysroot(sysroot).open(path)
    }

    /// Every block, used or free, in address order.
    ///
    /// ```
    /// let core = heapcore::Core::open("tests/fixtures/cores/first.core.zst")?;
    /// let used: u64 = core.allocations()?.filter(|block| block.is_used).map(|block| block.size).sum();
    /// assert_eq!(core.query("count used")?["bytes"], used);
    /// # Ok::<(), heapcore::Error>(())
    /// ```
    pub fn allocations(&self) -> Result<impl Iterator<Item = Allocation>> {
        Ok(self.snapshot().heap()?.blocks().map(|block| Allocation {
            address: block.span.start,
            size: block.span.len(),
            is_used: !block.state.is_free(),
            allocator: block.allocator.name(),
        }))
    }

    /// Runs one command of the command language, and returns what `--json` would print.
    ///
    /// Commands that open cores or touch files, such as `open` and `redirect`, are refused.
    pub fn query(&self, command: &str) -> Result<Value> {
        self.session.context.check()?;
        let (command, notices) = (harmless(command)?, Notices::default());
        let answer = self.session.answer(&command, &notices);
        let said = || self.caveats().into_iter().chain(worded(&notices)).collect();
        answer.and_then(|answer| json::answer_value(answer, said))
    }

    /// As [`Core::query`], returning the text that the prompt would show.
    ///
    /// ```
    /// let core = heapcore::Core::open("tests/fixtures/cores/first.core.zst")?;
    /// assert!(core.query_text("summarize writable")?.contains("python arena"));
    /// assert!(core.query_text("redirect on").is_err());
    /// # Ok::<(), heapcore::Error>(())
    /// ```
    pub fn query_text(&self, command: &str) -> Result<String> {
        self.session.context.check()?;
        let (command, notices) = (harmless(command)?, Notices::default());
        let answer = self.session.answer(&command, &notices);
        self.unsaid().extend(worded(&notices));
        Text::to_string(|text| text.answer(answer?))
    }

    /// What changed from this core to a later one, as `heapcore diff --json` prints it.
    pub fn diff(&self, later: &Core) -> Result<Value> {
        let diff = diff::between([self.snapshot(), later.snapshot()])?;
        let mismatches = diff.mismatches.iter().map(wording::mismatch).collect();
        json::value(
            DiffResult::new(&diff, None),
            &[self.caveats(), later.caveats(), mismatches].concat(),
        )
    }

    /// What is missing, damaged or guessed, as far as the analyses so far have found.
    pub fn warnings(&self) -> Vec<String> {
        self.caveats().into_iter().chain(self.unsaid().drain(..)).collect()
    }

    fn caveats(&self) -> Vec<String> {
        self.snapshot().caveats().iter().map(wording::caveat).collect()
    }

    fn snapshot(&self) -> &Snapshot {
        &self.session.current().snapshot
    }

    fn unsaid(&self) -> MutexGuard<'_, Vec<String>> {
        self.unsaid.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn worded(notices: &Notices) -> Vec<String> {
    notices.take().iter().map(|(_, notice)| wording::notice(notice)).collect()
}

/// Refuses the commands that would open a core or touch a file.
pub(crate) fn harmless(text: &str) -> Result<Command> {
    use Action::{Open, Quit, Redirect, Source, Use};
    let command = parse(text)?;
    if command.wants_file
        || matches!(command.action, Open(_) | Use(_) | Source(_) | Redirect(_) | Quit)
    {
        return Err(Error::command(format!("`{text}` works only in the heapcore program")));
    }
    Ok(command)
}
