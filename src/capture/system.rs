//! The system calls that rustix lacks.

use std::io;
use std::ptr::without_provenance_mut as address;

use libc::{c_long, c_void, iovec};

use super::procfs::Task;
use crate::base::Addr;

/// No register set that a core needs is larger.
const LARGEST_REGISTER_SET: usize = 1024;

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
