//! A register of the mappings that heapcore makes. When it runs inside a program that takes a
//! snapshot of itself, they are left out: its tables would pass for growth, and point at every block.
//!
//! It is the one global of the library, since the address space is. It neither locks nor allocates,
//! so an allocator may use it, and another process may read it at any moment.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::mm::{Advice, madvise};

use super::{Span, align_up};

/// With more, a snapshot shows the rest as memory that is kept out of cores.
const MOST_MAPPINGS: usize = 8192;

/// Starts and ends. A start of 0 is a free place, and an end of 0 one that is being changed.
static REGISTER: [[AtomicU64; 2]; MOST_MAPPINGS] =
    [const { [AtomicU64::new(0), AtomicU64::new(0)] }; MOST_MAPPINGS];

/// A mapping that is in the register for as long as it lives.
#[derive(Debug)]
pub struct Own<M: Deref<Target = [u8]>>(M);

/// Before Linux 6.4, rustix allocates to find this out.
pub fn page_size() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// `start` is that of a whole mapping of `len` bytes.
pub fn enter(start: *const u8, len: usize) {
    // The mark also keeps the kernel from merging it with a mapping of the program's.
    // SAFETY: this advice changes no byte.
    let _ = unsafe { madvise(start.cast_mut().cast(), len, Advice::LinuxDontDump) };
    let (start, page) = (start.addr() as u64, page_size() as u64);
    let takes = |it: &&[AtomicU64; 2]| {
        it[0].load(Ordering::Relaxed) == 0
            && it[0].compare_exchange(0, start, Ordering::AcqRel, Ordering::Relaxed).is_ok()
    };
    if let Some([_, end]) = REGISTER.iter().find(takes) {
        end.store(align_up(start + len as u64, page), Ordering::Release);
    }
}

/// Call it before the mapping goes.
pub fn strike(start: *const u8) {
    let is_it = |it: &&[AtomicU64; 2]| it[0].load(Ordering::Relaxed) == start.addr() as u64;
    for word in REGISTER.iter().find(is_it).into_iter().flatten().rev() {
        word.store(0, Ordering::Release);
    }
}

/// Where the register lies in this process.
pub fn register() -> Span {
    Span::sized(REGISTER.as_ptr().expose_provenance() as u64, size_of_val(&REGISTER) as u64)
}

/// The memory that a copy of a register lists, sorted and merged.
pub fn listed_in(register: &[[u64; 2]]) -> Vec<Span> {
    let taken = register.iter().filter(|[start, end]| *start != 0 && start < end);
    Span::merge(taken.map(|[start, end]| Span::new(*start, *end)).collect())
}

impl<M: Deref<Target = [u8]>> Own<M> {
    pub fn new(mapping: M) -> Own<M> {
        enter(mapping.as_ptr(), mapping.len());
        Own(mapping)
    }
}

impl<M: Deref<Target = [u8]>> Deref for Own<M> {
    type Target = M;

    #[inline(always)]
    fn deref(&self) -> &M {
        &self.0
    }
}

impl<M: Deref<Target = [u8]>> DerefMut for Own<M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut M {
        &mut self.0
    }
}

impl<M: Deref<Target = [u8]>> Drop for Own<M> {
    fn drop(&mut self) {
        strike(self.0.as_ptr());
    }
}
