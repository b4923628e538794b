//! A progress bar on standard error, for steps that turn out to be long.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Result, cancel};

/// Quick steps show nothing, so that nothing flickers.
const DELAY: Duration = Duration::from_millis(300);

static ENABLED: AtomicBool = AtomicBool::new(false);

pub fn enable(enabled: bool) {
    ENABLED.store(enabled, Ordering::Relaxed);
}

/// One step of work, shared by the threads that do it. Its bar is cleared when it is dropped.
pub struct Progress {
    what: &'static str,
    total: u64,
    done: AtomicU64,
    started: Instant,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    pub fn start(what: &'static str, total: u64) -> Progress {
        let (done, bar) = Default::default();
        Progress { what, total, done, started: Instant::now(), bar }
    }

    /// Records finished work, and fails if the user has cancelled. Call it once per shard.
    pub fn advance(&self, amount: u64) -> Result<()> {
        if ENABLED.load(Ordering::Relaxed) {
            let done = self.done.fetch_add(amount, Ordering::Relaxed).saturating_add(amount);
            if self.started.elapsed() > DELAY {
                self.bar.get_or_init(|| self.new_bar()).set_position(done);
            }
        }
        cancel::check()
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
