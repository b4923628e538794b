//! What the caller decides about the work on a core. Nothing of it is global, so that one program
//! can run several analyses that know nothing of each other.

use std::sync::Arc;

use super::budget::Budget;
use super::progress::Progress;
use super::slab::Shelf;
use super::{Cancellation, Result, Suspension};

/// Its clones share their cancellation and their budget.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub cancellation: Cancellation,
    pub suspension: Suspension,
    pub budget: Budget,
    pub shelf: Arc<Shelf>,
    /// Whether long steps draw a bar on standard error.
    pub shows_progress: bool,
    /// Whether `why`, `diff` and `summarize leaks` leave out the process's data.
    pub hides_values: bool,
    /// Whether the process is heapcore's own, so that it may tell malloc what to do.
    pub is_the_program: bool,
}

impl Context {
    /// Fails if the work was cancelled.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.cancellation.check()
    }

    pub fn progress(&self, what: &'static str, total: u64) -> Progress<'_> {
        Progress::start(what, total, &self.cancellation, self.shows_progress)
    }
}
