//! Ctrl-C as a flag that long loops poll.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use super::{Error, Result};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on `signal` cancels the running command instead of ending the program.
pub fn on_signal(signal: i32) -> Result<()> {
    signal_hook::flag::register(signal, Arc::clone(&REQUESTED))
        .map(drop)
        .map_err(|cause| Error::Resource(format!("cannot handle signal {signal}: {cause}")))
}

pub fn check() -> Result<()> {
    if REQUESTED.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
}

pub fn reset() {
    REQUESTED.store(false, Ordering::Relaxed);
}
