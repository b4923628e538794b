//! Living within `ulimit -v`, and ending well when that cannot be done.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use memmap2::MmapMut;
use rustix::process::{Resource, getrlimit};

use super::output;

/// Of each thread, the first included.
pub const STACK: usize = 2 << 20;
/// A new thread also maps a guard and a signal stack, and aborts the program if it cannot.
const THREAD_ROOM: usize = STACK + (256 << 10);
const STACKS_SHARE: u64 = 16;
pub const MEND: &str = "raise `ulimit -v`, which counts the whole core as well as the analysis";

/// False in a program that only uses the library.
static IS_OURS: AtomicBool = AtomicBool::new(false);
static SPEAKS_JSON: AtomicBool = AtomicBool::new(false);

pub fn limit() -> Option<u64> {
    getrlimit(Resource::As).current
}

/// Prepares the heapcore program, so that a lack of room shows only where it can be reported.
pub fn prepare() {
    IS_OURS.store(true, Ordering::Relaxed);
    let Some(_limit) = limit() else { return };
    require_room_for_threads(1);
    if getrlimit(Resource::Stack).current.is_none_or(|stack| stack >= 2 * STACK as u64) {
        grow_stack();
    }
    // Each arena after the first reserves 64 MiB.
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt takes no pointers, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, (_limit >> 30).clamp(1, 64) as i32);
    }
}

/// For a program that will now wait for long, perhaps in the cgroup of the process that it looks at.
pub fn give_back_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: malloc_trim takes no pointers, and locks each arena itself.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// A stack that cannot grow when it must is a segmentation fault.
#[inline(never)]
fn grow_stack() {
    std::hint::black_box(&mut [0u8; STACK]);
}

pub fn report_in_json(json: bool) {
    SPEAKS_JSON.store(json, Ordering::Relaxed);
}

/// How many threads' stacks fit in a small share of the limit, if there is one.
pub fn affordable_threads() -> Option<usize> {
    limit().map(|limit| (limit / STACKS_SHARE / THREAD_ROOM as u64).max(1) as usize)
}

pub fn has_room_for_threads(count: usize) -> bool {
    limit().is_none() || MmapMut::map_anon(count.saturating_mul(THREAD_ROOM)).is_ok()
}

/// Ends the program unless this many more threads can start.
pub fn require_room_for_threads(count: usize) {
    if !has_room_for_threads(count) {
        out_of_memory();
    }
}

/// For a caller that can only go on as if a file were absent, which would change the answers.
pub fn end_if_exhausted(cause: &io::Error) {
    if cause.kind() == io::ErrorKind::OutOfMemory && IS_OURS.load(Ordering::Relaxed) {
        out_of_memory();
    }
}

/// Ends the program with status 2, leaving no draft. It allocates nothing.
pub fn out_of_memory() -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if IS_ENDING.swap(true, Ordering::Relaxed) {
        // Another thread ran out first, and is saying so.
        std::thread::sleep(std::time::Duration::from_secs(5));
        signal_hook::low_level::exit(2);
    }
    let _drafts = output::abandon_all(false);
    if SPEAKS_JSON.load(Ordering::Relaxed) {
        say(rustix::stdio::stdout(), "{\"error\":\"", "\"}");
    }
    say(rustix::stdio::stderr(), "error: ", "");
    signal_hook::low_level::exit(2)
}

/// Goes past the standard streams, whose locks and buffers this thread may be in the middle of.
fn say(stream: std::os::fd::BorrowedFd<'_>, before: &str, after: &str) {
    let mut line = io::Cursor::new([0; 256]);
    let _ = match limit().map(|bytes| bytes >> 10) {
        Some(kib) => writeln!(line, "{before}out of memory within {kib} KiB; {MEND}{after}"),
        None => writeln!(line, "{before}out of memory; lower --memory-limit, or free some{after}"),
    };
    let _ = rustix::io::write(stream, &line.get_ref()[..line.position() as usize]);
}
