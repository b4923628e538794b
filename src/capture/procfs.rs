//! A thread's files in `/proc`.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use crate::base::Error;

/// In `stat`, counted from the field after the name.
const START_TIME_FIELD: usize = 19;

/// A thread by its id, which for the first thread is the process's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task(pub u32);

/// The `Key: value` lines of `status`. It has none if the thread is gone.
pub struct Status(String);

impl Task {
    pub fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub fn open(self, name: &str) -> Result<File, Error> {
        File::open(self.path(name)).map_err(|cause| self.unreadable(name, cause))
    }

    pub fn read(self, name: &str) -> Result<Vec<u8>, Error> {
        fs::read(self.path(name)).map_err(|cause| self.unreadable(name, cause))
    }

    pub fn text(self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn status(self) -> Status {
        Status(self.text("status"))
    }

    pub fn start_time(self) -> Option<u64> {
        self.text("stat").rsplit_once(") ")?.1.split(' ').nth(START_TIME_FIELD)?.parse().ok()
    }

    pub fn threads(self) -> Vec<Task> {
        let entries = fs::read_dir(self.path("task")).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Task)).collect()
    }

    /// By the kernel's count. A listing skips threads when others end meanwhile.
    pub fn living_threads(self) -> usize {
        let status = self.status();
        (status.number("Threads").unwrap_or(0) as usize).saturating_sub(status.is_dead().into())
    }

    pub fn ended(self) -> Error {
        Error::Resource(format!("process {} has ended", self.0))
    }

    fn unreadable(self, name: &str, cause: io::Error) -> Error {
        if self.status().is_dead() { self.ended() } else { Error::file(&self.path(name), cause) }
    }
}

impl Status {
    pub fn fields(&self, key: &str) -> impl DoubleEndedIterator<Item = &str> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.unwrap_or_default().split_whitespace()
    }

    pub fn number(&self, key: &str) -> Option<u32> {
        self.fields(key).next()?.parse().ok()
    }

    /// An id as the process itself knows it, which in a container is not as we do.
    pub fn inner_id(&self, key: &str) -> Option<u32> {
        self.fields(key).next_back()?.parse().ok()
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.fields("State").next(), None | Some("Z" | "X"))
    }
}
