//! The core's file. Only its owner can read it, and it gets its name when it is whole.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use tempfile::{Builder, TempPath};

use crate::base::{Error, Result};
use crate::dump::write_sparse;

const DRAFT_PREFIX: &str = ".heapcore-";

pub struct Destination<'a> {
    path: &'a Path,
    file: File,
    /// Where the file system allows, a draft has no name, so not even SIGKILL leaves it behind.
    draft_name: Option<TempPath>,
}

impl<'a> Destination<'a> {
    pub fn create(path: &'a Path) -> Result<Destination<'a>> {
        let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if is_folder || fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Err(Error::file(path, "this is not a regular file; name one for the core"));
        }
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        if let Ok(unnamed) = open(folder_of(path), flags, Mode::RUSR | Mode::WUSR) {
            return Ok(Destination { path, file: unnamed.into(), draft_name: None });
        }
        let draft = Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder_of(path));
        let (file, name) = draft.map_err(|cause| unwritable(path, cause))?.into_parts();
        Ok(Destination { path, file, draft_name: Some(name) })
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        write_sparse(&self.file, bytes, offset).map_err(|cause| unwritable(self.path, cause))
    }

    /// Returns the bytes that the core takes on disk.
    pub fn finish(self, size: u64) -> Result<u64> {
        let Destination { path, file, draft_name } = self;
        let name_it = || -> io::Result<u64> {
            file.set_len(size)?;
            let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link = |to: &Path| Ok(linkat(CWD, &descriptor, CWD, to, AtFlags::SYMLINK_FOLLOW)?);
            let draft_name = match draft_name {
                Some(name) => name,
                None => Builder::new()
                    .prefix(DRAFT_PREFIX)
                    .make_in(folder_of(path), link)?
                    .into_temp_path(),
            };
            draft_name.persist(path)?;
            Ok(file.metadata()?.blocks() * 512)
        };
        name_it().map_err(|cause| unwritable(path, cause))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, NotFound, QuotaExceeded, StorageFull};
    let problem = match cause.kind() {
        StorageFull | QuotaExceeded => "no space is left on the disk; free some or use another",
        FileTooLarge => "the file is too large for `ulimit -f` or for its file system",
        NotFound => "its folder does not exist",
        other => &other.to_string(),
    };
    Error::file(path, format!("cannot write the core: {problem}"))
}
