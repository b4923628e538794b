//! The file that a core is written to, and whether it has room.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FsWord, fstatfs, fstatvfs};

use crate::base::output::{require_size_limit, unwritable};
use crate::base::units::size;
use crate::base::{Error, Result, available_memory};
use crate::dump::write_sparse;

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub file: &'a File,
    /// For messages: its name, or its folder if it will have none.
    pub path: &'a Path,
    /// How the user chooses another place.
    pub elsewhere: &'static str,
}

/// About what a core will take.
#[derive(Clone, Copy, Default)]
pub struct Need {
    pub stored: u64,
    /// Holes included.
    pub length: u64,
}

impl Destination<'_> {
    /// Whether what is written to it takes memory.
    pub fn is_in_memory(self) -> bool {
        fstatfs(self.file).is_ok_and(|system| system.f_type == libc::TMPFS_MAGIC as FsWord)
    }

    pub fn require_room(self, need: Need) -> Result<()> {
        require_size_limit(need.length).map_err(|cause| unwritable(self.path, cause))?;
        // Some file systems give no figures.
        let system = fstatvfs(self.file).ok().filter(|system| system.f_blocks > 0);
        let disk = system.map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize));
        let memory = if self.is_in_memory() { available_memory() } else { u64::MAX };
        if need.stored <= disk.min(memory) {
            return Ok(());
        }
        let lack = match disk <= memory {
            true => format!("no space is left for it: the disk has {} free", size(disk)),
            false => format!("this place is in memory, of which {} is left", size(memory)),
        };
        let (needed, elsewhere) = (size(need.stored), self.elsewhere);
        let problem =
            format!("the copy needs about {needed}, but {lack}; free some, or {elsewhere}");
        Err(Error::file(self.path, problem))
    }

    pub fn write(self, bytes: &[u8], offset: u64) -> Result<()> {
        write_sparse(self.file, bytes, offset).map_err(|cause| unwritable(self.path, cause))
    }

    /// Returns the bytes that the core takes on disk.
    pub fn finish(self, size: u64) -> Result<u64> {
        let sized = self.file.set_len(size).and_then(|()| self.file.metadata());
        Ok(sized.map_err(|cause| unwritable(self.path, cause))?.blocks() * 512)
    }
}
