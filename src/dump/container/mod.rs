//! Maps a core, unpacking it first if it is in a container or comes through a pipe.

mod apport;
mod format;
mod spool;
mod unpack;

use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memmap2::Mmap;

pub use self::format::Codec;
use self::format::{Format, HEAD_LEN};
use super::elf;
use crate::base::{Caveat, Context, Error, Result};

/// The path that stands for standard input.
const STANDARD_INPUT: &str = "-";

/// A plain core, mapped read-only.
pub(super) struct Image {
    pub bytes: Mmap,
    /// Kept to ask the file system where the holes are.
    pub file: File,
    pub is_unpacked: bool,
}

pub(super) fn open(path: &Path, context: &Context) -> Result<(Image, Vec<Caveat>)> {
    let failed = |cause| Error::file(path, cause);
    let mut file = source(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if metadata.is_dir() {
        return Err(Error::file(path, "this is a folder; name a core file in it"));
    }
    if file.is_terminal() {
        return Err(Error::file(path, "this is a terminal; pipe a core in, or name its file"));
    }
    let mut head = [0; HEAD_LEN];
    let is_seekable = metadata.is_file() && file.stream_position().is_ok_and(|at| at == 0);
    let len = if is_seekable { file.read_at(&mut head, 0).map_err(failed)? } else { 0 };
    let is_unpacked = !elf::is_core(&head);
    let (file, caveats) = match Format::of(&head[..len]) {
        _ if !is_unpacked => (file, Vec::new()),
        Some(Format::Zip) => unpack::zip(path, context, &file)?,
        _ => unpack::stream(path, context, &mut file)?,
    };
    Ok((Image { bytes: map(path, &file)?, file, is_unpacked }, caveats))
}

fn source(path: &Path) -> io::Result<File> {
    if path == Path::new(STANDARD_INPUT) {
        return Ok(io::stdin().as_fd().try_clone_to_owned()?.into());
    }
    File::open(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => io::Error::other("no such file"),
        io::ErrorKind::PermissionDenied => {
            io::Error::other("permission denied; a core is usually readable only by its owner")
        }
        _ => cause,
    })
}

fn map(path: &Path, file: &File) -> Result<Mmap> {
    // SAFETY: the mapping is read-only, and a core is not changed while it is mapped.
    unsafe { Mmap::map(file) }.map_err(|cause| {
        let mend = match cause.kind() {
            io::ErrorKind::OutOfMemory => "raise `ulimit -v` above the core's size",
            _ => "copy it to a local disk",
        };
        Error::file(path, format!("cannot map the core: {cause}; {mend}"))
    })
}
