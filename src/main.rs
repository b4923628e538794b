//! The program. It reports a failed allocation, on which Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};

struct Checked;

#[global_allocator]
static ALLOCATOR: Checked = Checked;

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() { heapcore::out_of_memory() } else { block }
}

// SAFETY: each call goes to the system's allocator unchanged, and `checked` never unwinds.
unsafe impl GlobalAlloc for Checked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

/// Runs before `main`, since Rust's runtime aborts if it cannot map its signal stack.
// SAFETY: the function takes no arguments and needs nothing of the runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static PREPARE: extern "C" fn() = {
    extern "C" fn prepare() {
        heapcore::prepare_address_space();
    }
    prepare
};

fn main() -> std::process::ExitCode {
    heapcore::main()
}
