//! Keeps all that Rust allocates out of the program's malloc, in mappings that a snapshot leaves out.
//! It also keeps a lack of memory from aborting the interpreter.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use dlmalloc::Dlmalloc;
use heapcore::embedding::own_memory;
use rustix::mm::{MapFlags, MremapFlags, ProtFlags, mmap_anonymous, mremap, munmap};

/// From this size on, a block has a mapping to itself.
const LARGE: usize = 1 << 20;
const SEGMENT: usize = 4 << 20;
const SMALLEST_PAGE: usize = 4096;
/// Processors share a heap, and its lock, only where there are more than this.
const HEAP_COUNT: usize = 64;
/// In the byte after a small block, where others have the number of their heap.
const FROM_MALLOC: u8 = u8::MAX;
const RETRY: Duration = Duration::from_millis(100);

type Heap = Dlmalloc<Segments>;
type Locked = MutexGuard<'static, Heap>;

#[global_allocator]
static ALLOCATOR: Apart = Apart;
static HEAPS: [Mutex<Heap>; HEAP_COUNT] =
    [const { Mutex::new(Dlmalloc::new_with_allocator(Segments)) }; HEAP_COUNT];
static IS_THE_PROGRAM: AtomicBool = AtomicBool::new(false);
static STARVING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static MAY_WAIT: Cell<bool> = const { Cell::new(false) };
    static HELD_FOR_A_FORK: RefCell<[Option<Locked>; HEAP_COUNT]> = const { RefCell::new([const { None }; _]) };
}

/// From now on the process is the `heapcore` command, which uses malloc and ends if that fails.
pub fn become_the_program() {
    IS_THE_PROGRAM.store(true, Relaxed);
}

/// Without memory this thread will wait for some, since an allocator must not unwind.
pub fn let_this_thread_wait() {
    MAY_WAIT.set(true);
}

pub fn is_starving() -> bool {
    STARVING.load(Relaxed) > 0
}

/// Unmaps the segments that have nothing in them.
pub fn trim() {
    // SAFETY: it touches only free memory.
    (0..HEAP_COUNT).for_each(|number| _ = unsafe { heap(number).trim(0) });
}

/// Keeps a child from inheriting a heap that another thread has locked.
pub fn survive_forks() {
    extern "C" fn lock_all() {
        _ = HELD_FOR_A_FORK.try_with(|held| held.replace(std::array::from_fn(|it| Some(heap(it)))));
    }
    extern "C" fn unlock_all() {
        _ = HELD_FOR_A_FORK.try_with(|held| held.replace([const { None }; _]));
    }
    static ONCE: Once = Once::new();
    // SAFETY: the handlers only lock and unlock, and Python never unloads an extension.
    ONCE.call_once(|| {
        _ = unsafe { libc::pthread_atfork(Some(lock_all), Some(unlock_all), Some(unlock_all)) }
    });
}

fn heap(number: usize) -> Locked {
    HEAPS[number].lock().unwrap_or_else(PoisonError::into_inner)
}

fn map(size: usize) -> *mut u8 {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel chooses a place that is free.
    let start = unsafe { mmap_anonymous(null_mut(), size, access, MapFlags::PRIVATE) };
    start.map(|it| it.cast()).inspect(|it| own_memory::enter(*it, size)).unwrap_or(null_mut())
}

/// # Safety
/// It is all of a mapping from [`map`], and no longer in use.
unsafe fn unmap(start: *mut u8, size: usize) {
    own_memory::strike(start);
    let _ = unsafe { munmap(start.cast(), size) };
}

struct Segments;

// SAFETY: each segment is a fresh mapping. No two have the same flags, so dlmalloc never merges
// them, and gives each back whole.
unsafe impl dlmalloc::Allocator for Segments {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        static FLAGS: AtomicU32 = AtomicU32::new(0);
        // The lowest bit is dlmalloc's. It compares the others, shifted, with the next segment's.
        (map(size.max(SEGMENT)), size.max(SEGMENT), FLAGS.fetch_add(2, Relaxed) | 1 << 31)
    }

    fn free(&self, start: *mut u8, size: usize) -> bool {
        unsafe { unmap(start, size) };
        true
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        own_memory::page_size()
    }
}

struct Apart;

fn is_large(size: usize, layout: Layout) -> bool {
    size >= LARGE && layout.align() <= SMALLEST_PAGE
}

fn with_tag(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size() + 1, layout.align()).unwrap_or(layout)
}

/// # Safety
/// As for [`GlobalAlloc::alloc`].
unsafe fn small(layout: Layout) -> *mut u8 {
    let (tagged, number) = (with_tag(layout), rustix::thread::sched_getcpu() % HEAP_COUNT);
    let own = (!IS_THE_PROGRAM.load(Relaxed))
        .then(|| (unsafe { heap(number).malloc(tagged.size(), tagged.align()) }, number as u8));
    // Python's threads cannot wait, so what malloc has left is kept for them.
    let own = own.filter(|(block, _)| !block.is_null() || MAY_WAIT.get());
    let (block, tag) = own.unwrap_or_else(|| (unsafe { System.alloc(tagged) }, FROM_MALLOC));
    if !block.is_null() {
        unsafe { block.add(layout.size()).write(tag) };
    }
    block
}

fn insisting(attempt: impl Fn() -> *mut u8) -> *mut u8 {
    let mut block = attempt();
    if block.is_null() && IS_THE_PROGRAM.load(Relaxed) {
        heapcore::out_of_memory();
    }
    if block.is_null() && MAY_WAIT.get() {
        STARVING.fetch_add(1, Relaxed);
        while block.is_null() {
            std::thread::sleep(RETRY);
            block = attempt();
        }
        STARVING.fetch_sub(1, Relaxed);
    }
    block
}

// SAFETY: a block's layout, and for a small one its tag, lead it back to where it came from.
unsafe impl GlobalAlloc for Apart {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match is_large(layout.size(), layout) {
            true => insisting(|| map(layout.size())),
            false => insisting(|| unsafe { small(layout) }),
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() && !is_large(layout.size(), layout) {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if is_large(layout.size(), layout) && is_large(size, layout) {
            return insisting(|| {
                own_memory::strike(block);
                let moved =
                    unsafe { mremap(block.cast(), layout.size(), size, MremapFlags::MAYMOVE) };
                let (start, len) = moved.map_or((block, layout.size()), |it| (it.cast(), size));
                own_memory::enter(start, len);
                moved.map_or(null_mut(), |it| it.cast())
            });
        }
        let new = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !new.is_null() {
            unsafe { new.copy_from_nonoverlapping(block, size.min(layout.size())) };
            unsafe { self.dealloc(block, layout) };
        }
        new
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_large(layout.size(), layout) {
            return unsafe { unmap(block, layout.size()) };
        }
        let tagged = with_tag(layout);
        match unsafe { block.add(layout.size()).read() } {
            FROM_MALLOC => unsafe { System.dealloc(block, tagged) },
            number => unsafe { heap(number.into()).free(block, tagged.size(), tagged.align()) },
        }
    }
}
