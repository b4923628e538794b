//! A core, mapped into memory.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use memmap2::Mmap;

use crate::base::own_memory::Own;
use crate::base::{Error, Result};

/// A plain core, mapped read-only.
pub struct Image {
    pub bytes: Own<Mmap>,
    /// Kept to ask the file system where the holes are.
    pub file: File,
    pub is_unpacked: bool,
    written: Option<SystemTime>,
}

impl Image {
    pub fn new(path: &Path, file: File, is_unpacked: bool) -> Result<Image> {
        let written = file.metadata().and_then(|it| it.modified()).ok();
        Ok(Image { bytes: Own::new(map(path, &file)?), file, is_unpacked, written })
    }

    /// Reading a file that has been cut short since it was mapped is a bus error.
    pub fn has_changed(&self) -> bool {
        let is_same = |it: Metadata| {
            it.len() == self.bytes.len() as u64 && it.modified().ok() == self.written
        };
        !self.file.metadata().is_ok_and(is_same)
    }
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
