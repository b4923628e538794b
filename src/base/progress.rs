//! A progress bar on standard error, for steps that turn out to be long.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Cancellation, Result};

/// Quick steps show nothing, so that nothing flickers.
const DELAY: Duration = Duration::from_millis(300);

/// One step of work, shared by the threads that do it. Its bar is cleared when it is dropped.
pub struct Progress<'a> {
    cancellation: &'a Cancellation,
    is_shown: bool,
    what: &'static str,
    total: u64,
    done: AtomicU64,
    started: Instant,
    bar: OnceLock<ProgressBar>,
}

impl<'a> Progress<'a> {
    pub(super) fn start(
        what: &'static str,
        total: u64,
        cancellation: &'a Cancellation,
        is_shown: bool,
    ) -> Progress<'a> {
        let (done, bar) = Default::default();
        Progress { cancellation, is_shown, what, total, done, started: Instant::now(), bar }
    }

    /// Records finished work, and fails if the user has cancelled. Call it once per shard.
    pub fn advance(&self, amount: u64) -> Result<()> {
        if self.is_shown {
            let done = self.done.fetch_add(amount, Ordering::Relaxed).saturating_add(amount);
            if self.started.elapsed() > DELAY {
                self.bar.get_or_init(|| self.new_bar()).set_position(done);
            }
        }
        self.cancellation.check()
    }

    fn new_bar(&self) -> ProgressBar {
        let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        ProgressBar::new(self.total)
            .with_style(style)
            .with_message(self.what)
            .with_finish(ProgressFinish::AndClear)
    }
}
