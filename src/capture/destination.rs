//! The core's file. Only its owner can read it, and it gets its name when it is whole.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use tempfile::{Builder, TempPath};

use crate::base::output::{DRAFT_PREFIX, draft_folder};
use crate::base::{Error, Result};
use crate::dump::write_sparse;

pub struct Destination<'a> {
    path: &'a Path,
    folder: &'a Path,
    file: File,
    /// Where the file system allows, a draft has no name, so not even SIGKILL leaves it behind.
    draft_name: Option<TempPath>,
}

impl<'a> Destination<'a> {
    pub fn create(path: &'a Path) -> Result<Destination<'a>> {
        let folder = draft_folder(path)?;
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        if let Ok(unnamed) = open(folder, flags, Mode::RUSR | Mode::WUSR) {
            return Ok(Destination { path, folder, file: unnamed.into(), draft_name: None });
        }
        let draft = Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder);
        let (file, name) = draft.map_err(|cause| unwritable(path, cause))?.into_parts();
        Ok(Destination { path, folder, file, draft_name: Some(name) })
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        write_sparse(&self.file, bytes, offset).map_err(|cause| unwritable(self.path, cause))
    }

    /// Returns the bytes that the core takes on disk.
    pub fn finish(self, size: u64) -> Result<u64> {
        let Destination { path, folder, file, draft_name } = self;
        let name_it = || -> io::Result<u64> {
            file.set_len(size)?;
            let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link = |to: &Path| Ok(linkat(CWD, &descriptor, CWD, to, AtFlags::SYMLINK_FOLLOW)?);
            let draft_name = match draft_name {
                Some(name) => name,
                None => Builder::new().prefix(DRAFT_PREFIX).make_in(folder, link)?.into_temp_path(),
            };
            draft_name.persist(path)?;
            Ok(file.metadata()?.blocks() * 512)
        };
        name_it().map_err(|cause| unwritable(path, cause))
    }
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
