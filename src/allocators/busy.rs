//! Tells a structure that a thread was in the middle of changing from a damaged one.

use rustix::process::Signal;

use crate::base::Addr;
use crate::dump::Dump;

/// Whether a thread has `structure` in a register. One that crashed there excuses nothing.
pub fn is_at_work_on(dump: &Dump, structure: Addr) -> bool {
    let faults = [Signal::SEGV, Signal::BUS].map(|signal| signal.as_raw() as u16);
    // The thread that got the signal comes first.
    let crashed = faults.contains(&dump.process.signal);
    dump.threads.iter().skip(crashed.into()).any(|thread| thread.registers.contains(&structure))
}
