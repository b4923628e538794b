//! Maps a core, unpacking it first if it is in a container or comes through a pipe.

mod apport;
mod format;
mod image;
mod spool;
mod unpack;

use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub use self::format::Codec;
use self::format::{Format, HEAD_LEN};
pub(super) use self::image::Image;
use super::elf;
use crate::base::{Caveat, Context, Error, Result};

/// The path that stands for standard input.
const STANDARD_INPUT: &str = "-";

pub(super) fn open(path: &Path, mut file: File, context: &Context) -> Result<(Image, Vec<Caveat>)> {
    let failed = |cause| Error::file(path, cause);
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
    Ok((Image::new(path, file, is_unpacked)?, caveats))
}

pub(super) fn source(path: &Path) -> Result<File> {
    open_file(path).map_err(|cause| Error::file(path, cause))
}

fn open_file(path: &Path) -> io::Result<File> {
    if path == Path::new(STANDARD_INPUT) {
        return Ok(io::stdin().as_fd().try_clone_to_owned()?.into());
    }
    File::open(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound if path.to_str().is_some_and(|it| it.parse::<u32>().is_ok()) => {
            io::Error::other("no such file; a running process is named with --pid")
        }
        io::ErrorKind::NotFound => io::Error::other("no such file"),
        io::ErrorKind::PermissionDenied => {
            io::Error::other("permission denied; a core is usually readable only by its owner")
        }
        _ => cause,
    })
}
