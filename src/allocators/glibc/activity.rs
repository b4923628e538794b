//! Tells corruption from the unfinished work of a thread that was caught inside malloc.

use rustc_hash::FxHashSet;

use super::arena::MallocState;
use super::damage::Damage;
use crate::allocators::{is_waiting, words_at_hand};
use crate::base::Addr;
use crate::dump::{Dump, Thread};

pub struct Activity<'a> {
    /// The arenas in which an operation was under way.
    locked: FxHashSet<Addr>,
    /// The threads that may have been inside malloc.
    pub working: Vec<&'a Thread>,
    /// Their registers, and the words of their innermost frames.
    pub at_hand: Vec<u64>,
    /// A process with one thread takes no locks.
    is_alone: bool,
}

impl<'a> Activity<'a> {
    /// `has_aborted` tells that malloc itself ended the process.
    pub fn new(dump: &'a Dump, arenas: &[MallocState], has_aborted: bool) -> Activity<'a> {
        let libc =
            arenas.iter().find(|arena| arena.is_main).and_then(|m| dump.module_at(m.address()));
        let is_in_libc = |thread: &&Thread| {
            let module = dump.module_at(thread.instruction_pointer);
            libc.is_none_or(|libc| module.is_none_or(|module| module.span == libc.span))
        };
        let has_faulted = dump.process.has_faulted();
        let has_died_inside =
            has_aborted || (has_faulted && dump.threads.first().filter(is_in_libc).is_some());
        // The thread that got the signal comes first.
        let threads = dump.threads.iter().skip(usize::from(has_faulted || has_aborted));
        // An arena starts with its lock, which a thread may be waiting for or handing on.
        let locks: FxHashSet<Addr> = arenas.iter().map(MallocState::address).collect();
        let is_at_lock = |thread: &Thread| thread.registers.iter().any(|at| locks.contains(at));
        let is_working = |thread: &&Thread| !is_waiting(dump.arch, thread) || is_at_lock(thread);
        let working: Vec<&Thread> = threads.filter(is_in_libc).filter(is_working).collect();
        let locked = arenas.iter().filter(|arena| arena.is_locked && !has_died_inside);
        Activity {
            locked: locked.map(MallocState::address).collect(),
            at_hand: working.iter().flat_map(|thread| words_at_hand(dump, thread)).collect(),
            working,
            is_alone: dump.threads.len() == 1,
        }
    }

    /// Splits `damage` into unfinished work and corruption.
    pub fn sort_out(&mut self, damage: Vec<Damage>) -> (Vec<Damage>, Vec<Damage>) {
        let is_at = |damage: &Damage| {
            let mut values = self.working.iter().flat_map(|thread| &thread.registers);
            values.any(|value| damage.scenes.iter().any(|scene| scene.contains(*value)))
        };
        // One unfinished header can mislead the walk, and so show as damage far away.
        let at_work = damage.iter().filter(|damage| self.is_alone && is_at(damage));
        self.locked.extend(at_work.filter_map(|damage| damage.arena));
        let is_locked = |damage: &Damage| damage.arena.is_some_and(|at| self.locked.contains(&at));
        damage.into_iter().partition(|damage| is_locked(damage) || is_at(damage))
    }
}
