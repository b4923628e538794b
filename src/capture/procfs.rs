//! A thread's files in `/proc`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::Error;

// In `stat`, counted from the field after the name.
const PARENT_FIELD: usize = 1;
const START_TIME_FIELD: usize = 19;
const CODE_FIELD: usize = 23;
const STACK_FIELD: usize = 25;

/// A thread by its id, which for the first thread is the process's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task(pub u32);

/// The `Key: value` lines of `status`. It has none if the thread is gone.
pub struct Status(String);

#[derive(Clone, Copy)]
pub struct Stat {
    pub parent: Task,
    pub started: u64,
    /// Where its code and its stack begin, which a fork keeps and an `exec` draws anew. Zeros if it
    /// has no memory, and no address if we may not trace it.
    pub layout: [u64; 2],
}

/// Every process that we can see.
pub fn processes() -> Vec<(Task, Stat)> {
    tasks_in(Path::new("/proc")).filter_map(|task| Some((task, task.stat()?))).collect()
}

fn tasks_in(folder: &Path) -> impl Iterator<Item = Task> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Task))
}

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

    pub fn stat(self) -> Option<Stat> {
        let text = self.text("stat");
        let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        Some(Stat {
            parent: Task(number(PARENT_FIELD)? as u32),
            started: number(START_TIME_FIELD)?,
            layout: [number(CODE_FIELD)?, number(STACK_FIELD)?],
        })
    }

    pub fn threads(self) -> Vec<Task> {
        tasks_in(&self.path("task")).collect()
    }

    /// The first thread may have ended, and then its files are empty.
    pub fn living_thread(self) -> Option<Task> {
        tasks_in(&self.path("task")).find(|thread| !thread.status().is_dead())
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
