//! Output files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tempfile::Builder;

use super::{Error, Result};

const DRAFT_PREFIX: &str = ".heapcore-";
/// Before the umask.
pub const FOR_ALL: u32 = 0o666;
pub const FOR_OWNER: u32 = 0o600;

/// What a sudden end of the program must know of a draft.
#[derive(Clone, Debug, PartialEq)]
pub struct Unfinished {
    pub path: PathBuf,
    /// Where the file system allows, a draft has no name, so not even SIGKILL leaves it behind.
    hidden_name: Option<PathBuf>,
}

/// Locked while names are made or changed, so that a sudden end never comes in between.
static UNFINISHED: Mutex<Vec<Unfinished>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<Unfinished>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a program that is about to end: removes all drafts. No other thread can finish one while
/// the result is held. A caller that may itself hold the lock must not `wait`.
pub fn abandon_all(wait: bool) -> Option<MutexGuard<'static, Vec<Unfinished>>> {
    let drafts = if wait { unfinished() } else { UNFINISHED.try_lock().ok()? };
    drafts.iter().for_each(Unfinished::remove);
    Some(drafts)
}

impl Unfinished {
    fn remove(&self) {
        // It is gone already if the draft was finished.
        let _ = self.hidden_name.as_ref().map(fs::remove_file);
    }
}

/// A file that vanishes unless it is finished.
pub struct Draft {
    pub file: File,
    entry: Unfinished,
}

impl Draft {
    pub fn create(path: &Path, mode: u32) -> Result<Draft> {
        Draft::create_in(folder_of(path), path, mode)
    }

    /// As [`Draft::create`], for a path whose folders are made only when it is finished.
    pub fn create_ahead_of_folders(path: &Path, mode: u32) -> Result<Draft> {
        let nearest = folder_of(path).ancestors().find(|folder| folder.exists());
        Draft::create_in(nearest.unwrap_or(Path::new(".")), path, mode)
    }

    fn create_in(folder: &Path, path: &Path, mode: u32) -> Result<Draft> {
        // Renaming would replace a device, a pipe or a link rather than write to it.
        let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if is_folder || fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Err(Error::file(path, "this is not a regular file; name one for the output"));
        }
        Draft::register(path, || match unnamed_file(folder, mode) {
            Some(file) => Ok((file, None)),
            None => hidden_file(folder, mode),
        })
    }

    fn register(
        path: &Path,
        open: impl FnOnce() -> io::Result<(File, Option<PathBuf>)>,
    ) -> Result<Draft> {
        let mut drafts = unfinished();
        let (file, hidden_name) = open().map_err(|cause| unwritable(path, cause))?;
        let entry = Unfinished { path: path.to_owned(), hidden_name };
        drafts.push(entry.clone());
        Ok(Draft { file, entry })
    }

    pub fn path(&self) -> &Path {
        &self.entry.path
    }

    /// A path by which the draft can be opened now.
    pub fn present_path(&self) -> PathBuf {
        self.entry.hidden_name.clone().unwrap_or_else(|| descriptor_path(&self.file))
    }

    pub fn fill(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut writer = BufWriter::new(&self.file);
        match write(&mut writer).and_then(|()| Ok(writer.flush()?)) {
            Err(Error::Output(cause)) => Err(unwritable(self.path(), cause)),
            outcome => outcome,
        }
    }

    pub fn finish(self) -> Result<()> {
        finish_together(&[self])
    }

    fn take_name(&self) -> io::Result<()> {
        let folder = folder_of(self.path());
        fs::create_dir_all(folder)?;
        if let Some(hidden_name) = &self.entry.hidden_name {
            return fs::rename(hidden_name, self.path());
        }
        let source = descriptor_path(&self.file);
        let link = |to: &Path| Ok(linkat(CWD, &source, CWD, to, AtFlags::SYMLINK_FOLLOW)?);
        if link(self.path()).is_ok() {
            return Ok(());
        }
        // A link cannot replace a file, but renaming it can.
        let linked = Builder::new().prefix(DRAFT_PREFIX).make_in(folder, link)?;
        Ok(linked.into_temp_path().persist(self.path())?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut drafts = unfinished();
        self.entry.remove();
        drafts.retain(|entry| *entry != self.entry);
    }
}

/// Gives drafts their names. An interruption waits until all have them.
pub fn finish_together(finished: &[Draft]) -> Result<()> {
    let mut drafts = unfinished();
    for draft in finished {
        draft.take_name().map_err(|cause| unwritable(draft.path(), cause))?;
        drafts.retain(|entry| *entry != draft.entry);
    }
    Ok(())
}

/// Calls `write`, and gives the result its name only if all went well.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let draft = Draft::create(path, FOR_ALL)?;
    draft.fill(write)?;
    draft.finish()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn unnamed_file(folder: &Path, mode: u32) -> Option<File> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)).ok()?.into();
    // Without /proc it could never get a name.
    descriptor_path(&file).exists().then_some(file)
}

fn hidden_file(folder: &Path, mode: u32) -> io::Result<(File, Option<PathBuf>)> {
    let mut builder = Builder::new();
    builder.prefix(DRAFT_PREFIX).permissions(Permissions::from_mode(mode));
    let (file, name) = builder.tempfile_in(folder)?.keep()?;
    Ok((file, Some(name)))
}

pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, NotFound, QuotaExceeded, StorageFull};
    let problem = match cause.kind() {
        StorageFull | QuotaExceeded => "no space is left on the disk; free some or use another",
        FileTooLarge => "the file is too large for `ulimit -f` or for its file system",
        NotFound => "its folder does not exist",
        other => &other.to_string(),
    };
    Error::file(path, format!("cannot write: {problem}"))
}

/// Growing a file past `ulimit -f` raises a signal, which would end a program that uses the library.
pub fn require_size_limit(len: u64) -> io::Result<()> {
    let is_within = getrlimit(Resource::Fsize).current.is_none_or(|limit| len <= limit);
    if is_within { Ok(()) } else { Err(Errno::FBIG.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_regular_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let write = |path: &Path| write_whole(path, |out| Ok(out.write_all(b"new")?));
        assert!(write(&link).is_err() && link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"old");
        write(&file).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }

    #[test]
    fn a_draft_that_needs_a_name_goes_unless_it_is_finished() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let draft = || Draft::register(&path, || hidden_file(folder.path(), FOR_ALL)).unwrap();
        let files = || fs::read_dir(&folder).unwrap().count();
        drop(draft());
        assert_eq!(files(), 0);
        let abandoned = draft();
        assert_eq!(files(), 1);
        drop(abandon_all(true));
        assert_eq!(files(), 0);
        drop(abandoned);
        draft().finish().unwrap();
        assert!(files() == 1 && path.exists());
    }
}
