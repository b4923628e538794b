//! Takes a core of a running process, and always lets the process go on.

mod backing;
mod destination;
mod freeze;
mod headers;
mod maps;
mod notes;
mod pagemap;
mod pages;
mod procfs;
mod refusal;
mod region;
mod source;
mod survey;
mod system;
mod xsave;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::destination::Destination;
use self::procfs::Task;
use self::region::Region;
use self::source::Source;
use self::survey::Survey;
use crate::base::{Context, Error, Result, Span, parallel};
use crate::dump::format::encode_pages;

/// A process to take cores of. It is not mistaken for a later one with the same pid.
pub struct Target {
    task: Task,
    started: u64,
    context: Context,
}

#[derive(Default)]
pub struct Captured {
    pub path: PathBuf,
    pub threads: usize,
    /// The core's length, holes included.
    pub size: u64,
    pub size_on_disk: u64,
    /// The bytes in use that `MADV_DONTDUMP` or `coredump_filter` kept out.
    pub withheld: u64,
    /// The bytes that could be read only by making the process grow.
    pub left_out: u64,
    /// For how long the process stood still.
    pub pause: Duration,
}

impl Captured {
    pub fn notably_withheld(&self) -> Option<u64> {
        const SMALLEST: u64 = 1 << 20;
        Some(self.withheld).filter(|bytes| *bytes >= SMALLEST)
    }
}

impl Target {
    /// `pid` may be that of any of the process's threads.
    pub fn find(pid: u32, context: Context) -> Result<Target> {
        let missing = || Error::Resource(format!("there is no process {pid}"));
        let task = Task(Task(pid).status().number("Tgid").ok_or_else(missing)?);
        Ok(Target { task, started: task.start_time().ok_or_else(missing)?, context })
    }

    pub fn capture(&self, path: &Path) -> Result<Captured> {
        if self.task.start_time() != Some(self.started) {
            return Err(self.task.ended());
        }
        let destination = Destination::create(path)?;
        let started = Instant::now();
        let core = freeze::while_stopped(self.task, &self.context, |threads| {
            self.write(threads, &destination)
        })?;
        let pause = started.elapsed();
        let size_on_disk = destination.finish(core.size)?;
        Ok(Captured { path: path.to_owned(), size_on_disk, pause, ..core })
    }

    fn write(&self, threads: &[Task], destination: &Destination) -> Result<Captured> {
        // The first thread may have ended, and then its files in /proc are empty.
        let source = Source::open(threads[0], &self.context)?;
        let mut regions = maps::read(&source)?;
        let withheld = regions.iter().map(Region::withheld).sum();
        let survey = |region: &mut Region| {
            let wanted = Span::sized(region.span.start, region.dumped);
            let survey = Survey::of(&source, region, region.span, wanted);
            if survey.is_futile() {
                region.dumped = 0;
            }
            survey
        };
        let surveys: Vec<Survey> = parallel::map(regions.iter_mut(), survey);
        self.context.check()?;
        let runs: Option<Vec<_>> = surveys.iter().map(Survey::recorded).collect();
        let pages =
            runs.and_then(|runs| encode_pages(runs.into_iter().flatten(), source.page_size));
        let (arch, notes) = notes::collect(self.task, threads, &regions, pages.as_deref())?;
        let plan = headers::Plan::new(arch, &regions, &notes);
        destination.write(&plan.head, 0)?;
        pages::copy(&source, &regions, &surveys, &plan.offsets, destination)?;
        let left_out =
            surveys.iter().flat_map(|survey| &survey.left_out).map(|part| part.len()).sum();
        let (threads, size) = (threads.len(), plan.size);
        Ok(Captured { threads, size, withheld, left_out, ..Captured::default() })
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
