//! Tells corruption from the unfinished work of a thread that was caught inside malloc.

use rustc_hash::FxHashSet;

use super::arena::MallocState;
use super::damage::Damage;
use crate::base::Addr;
use crate::dump::{Arch, Dump, Thread};

/// The x86 numbers of `mmap`, `mprotect`, `munmap`, `brk`, `mremap` and `madvise`.
const MEMORY_CALLS_64: [u64; 6] = [9, 10, 11, 12, 25, 28];
const MEMORY_CALLS_32: [u64; 6] = [192, 125, 91, 45, 163, 219];
/// On aarch64, the numbers of calls that wait or that raise a signal: `epoll_pwait`, `read`,
/// `pselect6`, `ppoll`, `waitid`, `futex`, `nanosleep`, `clock_nanosleep`, `kill`, `tgkill`,
/// `rt_sigsuspend`, `rt_sigtimedwait`, `accept`, `recvfrom`, `recvmsg`, `accept4` and `wait4`.
const WAITING_CALLS_ARM: [u64; 17] =
    [22, 63, 72, 73, 95, 98, 101, 115, 129, 131, 133, 137, 202, 207, 212, 242, 260];

pub struct Activity<'a> {
    /// The arenas in which an operation was under way.
    locked: FxHashSet<Addr>,
    /// The threads that may have been inside malloc.
    working: Vec<&'a Thread>,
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
        let working = threads.filter(is_in_libc).filter(|thread| !is_waiting(dump.arch, thread));
        let locked = arenas.iter().filter(|arena| arena.is_locked && !has_died_inside);
        Activity {
            locked: locked.map(MallocState::address).collect(),
            working: working.collect(),
            is_alone: dump.threads.len() == 1,
        }
    }

    /// Splits `damage` into unfinished work and corruption.
    pub fn sort_out(mut self, damage: Vec<Damage>) -> (Vec<Damage>, Vec<Damage>) {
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

/// Whether the thread is in a system call that malloc does not make.
fn is_waiting(arch: Arch, thread: &Thread) -> bool {
    let register = |name| {
        let index = arch.register_names().iter().position(|known| *known == name)?;
        thread.registers.get(index).copied()
    };
    let is_other_call = |call: u64, own: [u64; 6]| call < 0x1000 && !own.contains(&call);
    match arch {
        Arch::X86_64 => {
            register("orig_rax").is_some_and(|call| is_other_call(call, MEMORY_CALLS_64))
        }
        Arch::I386 => register("orig_eax").is_some_and(|call| is_other_call(call, MEMORY_CALLS_32)),
        Arch::Aarch64 => register("x8").is_some_and(|call| WAITING_CALLS_ARM.contains(&call)),
    }
}
