//! The system calls that rustix lacks.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::without_provenance_mut as address;

use libc::{c_long, c_void, iovec};

use super::procfs::Task;
use crate::base::{Addr, Span};

/// The kernel cuts a larger set short, which costs nothing that a core needs.
const LARGEST_REGISTER_SET: usize = 4096;

const PAGEMAP_SCAN: u32 = 0xc060_6610;
const PAGE_IS_PRESENT: u64 = 1 << 3;
const PAGE_IS_SWAPPED: u64 = 1 << 4;
const PAGE_IS_PFNZERO: u64 = 1 << 5;
const SPANS_AT_ONCE: usize = 256;

/// The kernel's `pm_scan_arg`.
#[repr(C)]
#[derive(Default)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    vec: u64,
    vec_len: u64,
    max_pages: u64,
    category_inverted: u64,
    category_mask: u64,
    category_anyof_mask: u64,
    return_mask: u64,
}

/// The requests that take a number, and no pointer.
#[derive(Clone, Copy)]
pub enum Request {
    Seize,
    Interrupt,
    /// With the signal to deliver, or 0.
    Detach(i32),
}

fn checked(result: c_long) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

pub fn trace(thread: Task, request: Request) -> io::Result<()> {
    let (request, data) = match request {
        Request::Seize => (libc::PTRACE_SEIZE, 0),
        Request::Interrupt => (libc::PTRACE_INTERRUPT, 0),
        Request::Detach(signal) => (libc::PTRACE_DETACH, signal as usize),
    };
    // SAFETY: none of these requests reads or writes our memory.
    checked(unsafe {
        libc::ptrace(request, thread.0, address::<c_void>(0), address::<c_void>(data))
    })
    .map(drop)
}

/// A stopped thread's registers, as the note of this type holds them.
pub fn registers(thread: Task, note_type: u32) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; LARGEST_REGISTER_SET];
    let mut vector = iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let set = address::<c_void>(note_type as usize);
    // SAFETY: the kernel writes at most `iov_len` bytes to `bytes`, and their number to `vector`.
    checked(unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread.0, set, &raw mut vector) })?;
    bytes.truncate(vector.iov_len);
    Ok(bytes)
}

/// Reads up to the first page that the process itself could not read.
pub fn read_memory(thread: Task, start: Addr, buffer: &mut [u8]) -> io::Result<usize> {
    let local = iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = iovec { iov_base: address(start as usize), iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`. The other address is in the other process.
    checked(unsafe { libc::process_vm_readv(thread.0 as i32, &local, 1, &remote, 1, 0) } as c_long)
}

/// The parts of `span` with pages or guards, other than the page of zeros. It skips empty page
/// tables, so a vast reserve costs nothing.
pub fn scan_pages(pagemap: &File, span: Span) -> io::Result<Vec<Span>> {
    // Each is a `page_region`: a start, an end and categories.
    let mut found = [[0u64; 3]; SPANS_AT_ONCE];
    let (mut spans, mut start) = (Vec::new(), span.start);
    while start < span.end {
        let mut scan = Scan {
            size: size_of::<Scan>() as u64,
            start,
            end: span.end,
            vec: found.as_mut_ptr().expose_provenance() as u64,
            vec_len: found.len() as u64,
            category_inverted: PAGE_IS_PFNZERO,
            category_mask: PAGE_IS_PFNZERO,
            category_anyof_mask: PAGE_IS_PRESENT | PAGE_IS_SWAPPED,
            ..Scan::default()
        };
        // SAFETY: the kernel writes only to `scan`, and at most `vec_len` entries to `found`.
        let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN as _, &raw mut scan) };
        let found = &found[..checked(count.into())?];
        spans.extend(found.iter().map(|[start, end, _]| Span::new(*start, *end)));
        start = if found.len() < SPANS_AT_ONCE { span.end } else { scan.walk_end };
    }
    Ok(Span::merge(spans))
}
