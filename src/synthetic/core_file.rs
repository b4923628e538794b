//! A core in a file that has no name, and so leaves nothing behind.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::dump::write_sparse;

pub struct CoreFile(File);

impl CoreFile {
    /// Pages of zeros become holes, as untouched pages do in the kernel's cores.
    pub(super) fn new(bytes: &[u8]) -> CoreFile {
        let file = File::from(memfd_create("core", MemfdFlags::CLOEXEC).unwrap());
        file.set_len(bytes.len() as u64).unwrap();
        write_sparse(&file, bytes, 0).unwrap();
        CoreFile(file)
    }

    /// It can be opened for as long as `self` lives.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}
