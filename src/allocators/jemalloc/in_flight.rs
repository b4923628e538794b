//! What the threads inside jemalloc are handling. They may know a block only by its extent or its
//! place in a cache, so that nothing points to it.

use std::collections::BTreeSet;

use crate::allocators::busy;
use crate::base::Span;
use crate::dump::{Arch, Dump, Thread};

/// jemalloc's frames, down to a purge or a lock, take no more of a stack.
const DEEPEST_CALL: u64 = 2048;

#[derive(Default)]
pub struct AtHand {
    registers: BTreeSet<u64>,
    frames: BTreeSet<u64>,
}

impl AtHand {
    /// `base` holds the locks of the arenas.
    pub fn of(dump: &Dump, base: &[Span]) -> AtHand {
        let awaits_lock = |thread: &Thread| {
            let lock = first_argument(dump.arch, thread);
            lock.is_some_and(|lock| Span::search(base, lock, |block| *block).is_some())
        };
        let mut at_hand = AtHand::default();
        for thread in &dump.threads {
            if !busy::is_waiting(dump.arch, thread) || awaits_lock(thread) {
                let top = thread.stack_pointer.saturating_sub(dump.arch.red_zone());
                let frames = dump.memory.words(Span::sized(top, DEEPEST_CALL));
                at_hand.frames.extend(frames.map(|(_, word)| word));
                at_hand.registers.extend(&thread.registers);
            }
        }
        at_hand
    }

    pub fn has_register_in(&self, span: Span) -> bool {
        self.registers.range(span.start..span.end).next().is_some()
    }

    pub fn has_saved_in(&self, span: Span) -> bool {
        self.frames.range(span.start..span.end).next().is_some()
    }

    pub fn points_into(&self, span: Span) -> bool {
        self.has_register_in(span) || self.has_saved_in(span)
    }
}

/// Of the system call that the thread is in.
fn first_argument(arch: Arch, thread: &Thread) -> Option<u64> {
    ["rdi", "x0"].into_iter().find_map(|name| arch.register(&thread.registers, name))
}
