//! Tells a structure that a thread was in the middle of changing from a damaged one.

use crate::base::{Addr, Span};
use crate::dump::{Dump, Thread};

/// Whether a thread has `structure` in a register.
pub fn is_at_work_on(dump: &Dump, structure: Addr) -> bool {
    sound_threads(dump).any(|thread| thread.registers.contains(&structure))
}

/// Whether a thread was stopped in `code` with a register that points into `memory`.
pub fn is_at_work_in(dump: &Dump, code: Span, memory: Span) -> bool {
    let inside = sound_threads(dump).filter(|thread| code.contains(thread.instruction_pointer));
    inside.flat_map(|thread| &thread.registers).any(|value| memory.contains(*value))
}

/// A thread that crashed excuses nothing. The one that got the signal comes first.
fn sound_threads(dump: &Dump) -> impl Iterator<Item = &Thread> {
    dump.threads.iter().skip(dump.process.has_faulted().into())
}
