//! Takes a core of a running process, and always lets the process go on.

mod destination;
mod freeze;
mod headers;
mod maps;
mod notes;
mod pagemap;
mod pages;
mod procfs;
mod refusal;
mod system;
mod xsave;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::destination::Destination;
use self::freeze::Frozen;
use self::procfs::Task;
use crate::base::{Error, Result};

/// A process to take cores of. It is not mistaken for a later one with the same pid.
pub struct Target {
    task: Task,
    started: u64,
}

pub struct Captured {
    pub path: PathBuf,
    pub threads: usize,
    /// The core's length, holes included.
    pub size: u64,
    pub size_on_disk: u64,
    /// The bytes in use that `MADV_DONTDUMP` or `coredump_filter` kept out.
    pub withheld: u64,
    /// For how long the process stood still.
    pub pause: Duration,
}

impl Target {
    /// `pid` may be that of any of the process's threads.
    pub fn find(pid: u32) -> Result<Target> {
        let missing = || Error::Resource(format!("there is no process {pid}"));
        let task = Task(Task(pid).status().number("Tgid").ok_or_else(missing)?);
        Ok(Target { task, started: task.start_time().ok_or_else(missing)? })
    }

    /// After an error the program should end, since only that releases a thread that was asked to
    /// stop and had not yet done so.
    pub fn capture(&self, path: &Path) -> Result<Captured> {
        if self.task.start_time() != Some(self.started) {
            return Err(self.task.ended());
        }
        let destination = Destination::create(path)?;
        let started = Instant::now();
        let frozen = Frozen::new(self.task)?;
        let threads = frozen.threads();
        // The first thread may have ended, and then its files in /proc are empty.
        let source = pages::Source::open(threads[0])?;
        let regions = maps::read(&source)?;
        let pages = pagemap::Pagemap::open(threads[0]).and_then(|pagemap| {
            let runs: Option<Vec<_>> = regions.iter().map(|region| pagemap.runs(region)).collect();
            crate::dump::format::encode_pages(runs?.into_iter().flatten(), source.page_size)
        });
        let (arch, notes) = notes::collect(self.task, &threads, &regions, pages.as_deref())?;
        let plan = headers::Plan::new(arch, &regions, &notes);
        destination.write(&plan.head, 0)?;
        pages::copy(&source, &regions, &plan.offsets, &destination)?;
        drop(frozen);
        let (threads, size, pause) = (threads.len(), plan.size, started.elapsed());
        let size_on_disk = destination.finish(size)?;
        let withheld = regions.iter().map(maps::Region::withheld).sum();
        Ok(Captured { path: path.to_owned(), threads, size, size_on_disk, withheld, pause })
    }
}

/// The name of one core in a series: `app.core` gives `app.01.core` to `app.12.core`.
pub fn numbered(path: &Path, number: u32, count: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{number:0width$}", width = count.to_string().len()));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}
