//! A flag that long loops poll.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Error, Result};

/// Stops the work on the cores that were opened with it. Its clones are the same switch.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Makes running and later work fail with [`Error::Cancelled`], until [`Cancellation::reset`].
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Lets work go on. The stages that had finished are kept.
    pub fn reset(&self) {
        self.0.store(false, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// For the heapcore program alone: from now on `signal` cancels instead of ending it.
    pub(crate) fn on_signal(&self, signal: i32) -> Result<()> {
        signal_hook::flag::register(signal, Arc::clone(&self.0))
            .map(drop)
            .map_err(|cause| Error::Resource(format!("cannot handle signal {signal}: {cause}")))
    }
}
