//! Whether Ctrl-Z suspends the program. While it holds a process stopped, that must not happen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::SIGTSTP;

use super::Result;

/// Its clones are the same switch.
#[derive(Clone, Debug)]
pub struct Suspension {
    is_allowed: Arc<AtomicBool>,
}

/// Allows it again when dropped.
pub struct Forbidden<'a>(&'a Suspension);

impl Default for Suspension {
    fn default() -> Suspension {
        Suspension { is_allowed: Arc::new(AtomicBool::new(true)) }
    }
}

impl Suspension {
    /// For the heapcore program alone: from now on Ctrl-Z heeds this switch.
    pub fn heed(&self) -> Result<()> {
        signal_hook::flag::register_conditional_default(SIGTSTP, Arc::clone(&self.is_allowed))?;
        Ok(())
    }

    pub fn forbid(&self) -> Forbidden<'_> {
        self.is_allowed.store(false, Ordering::SeqCst);
        Forbidden(self)
    }
}

impl Drop for Forbidden<'_> {
    fn drop(&mut self) {
        self.0.is_allowed.store(true, Ordering::SeqCst);
    }
}
