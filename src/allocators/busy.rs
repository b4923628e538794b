//! Tells a structure that a thread was in the middle of changing from a damaged one.

use crate::base::{Addr, Span};
use crate::dump::{Arch, Dump, Thread};

/// The x86 numbers of `mmap`, `mprotect`, `munmap`, `brk`, `mremap` and `madvise`.
const MEMORY_CALLS_64: [u64; 6] = [9, 10, 11, 12, 25, 28];
const MEMORY_CALLS_32: [u64; 6] = [192, 125, 91, 45, 163, 219];
/// On aarch64, the numbers of calls that wait or that raise a signal: `epoll_pwait`, `read`,
/// `pselect6`, `ppoll`, `waitid`, `futex`, `nanosleep`, `clock_nanosleep`, `kill`, `tgkill`,
/// `rt_sigsuspend`, `rt_sigtimedwait`, `accept`, `recvfrom`, `recvmsg`, `accept4` and `wait4`.
const WAITING_CALLS_ARM: [u64; 17] =
    [22, 63, 72, 73, 95, 98, 101, 115, 129, 131, 133, 137, 202, 207, 212, 242, 260];
/// The innermost frames, with the registers that they saved, lie within so many words.
const FRESH_STACK_WORDS: u64 = 64;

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

/// Whether the thread is in a system call that malloc does not make.
pub fn is_waiting(arch: Arch, thread: &Thread) -> bool {
    let register = |name| arch.register(&thread.registers, name);
    let is_other_call = |call: u64, own: [u64; 6]| call < 0x1000 && !own.contains(&call);
    match arch {
        Arch::X86_64 => {
            register("orig_rax").is_some_and(|call| is_other_call(call, MEMORY_CALLS_64))
        }
        Arch::I386 => register("orig_eax").is_some_and(|call| is_other_call(call, MEMORY_CALLS_32)),
        Arch::Aarch64 => register("x8").is_some_and(|call| WAITING_CALLS_ARM.contains(&call)),
    }
}

/// What a thread may be working with: its registers, and the words of its innermost frames.
pub fn words_at_hand<'a>(dump: &'a Dump, thread: &'a Thread) -> impl Iterator<Item = u64> + 'a {
    let fresh = Span::sized(thread.stack_pointer, FRESH_STACK_WORDS * dump.memory.word_size());
    thread.registers.iter().copied().chain(dump.memory.words(fresh).map(|(_, word)| word))
}
