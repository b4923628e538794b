//! A core, mapped into memory.

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

use crate::base::{Error, Result};

/// A plain core, mapped read-only.
pub struct Image {
    pub bytes: Mmap,
    /// Kept to ask the file system where the holes are.
    pub file: File,
    pub is_unpacked: bool,
}

pub fn map(path: &Path, file: &File) -> Result<Mmap> {
    // SAFETY: the mapping is read-only, and a core is not changed while it is mapped.
    unsafe { Mmap::map(file) }.map_err(|cause| {
        let mend = match cause.kind() {
            io::ErrorKind::OutOfMemory => "raise `ulimit -v` above the core's size",
            _ => "copy it to a local disk",
        };
        Error::file(path, format!("cannot map the core: {cause}; {mend}"))
    })
}
