//! One process, and the steps of taking its core.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::destination::{Destination, Need};
use super::pages::Stage;
use super::procfs::{Stat, Task, processes};
use super::region::Region;
use super::source::{Route, Source};
use super::survey::Survey;
use super::{freeze, headers, maps, notes, refusal};
use crate::base::{Cgroup, Context, Error, Result, Span, own_memory, parallel};
use crate::dump::format::{NT_ACCOUNTS, NT_PAGES, encode_pages};
use crate::dump::{Accounts, Arch, Lineage, Smaps};

/// A process to take cores of. It is not mistaken for a later one with the same pid.
#[derive(Clone)]
pub struct Target {
    task: Task,
    started: u64,
    pub(super) context: Context,
    /// Of the memory that is left out because it is heapcore's: see [`own_memory`].
    register: Option<Span>,
}

#[derive(Default)]
pub struct Captured {
    pub pid: u32,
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
        Ok(Target {
            task,
            started: task.stat().ok_or_else(missing)?.started,
            context,
            register: None,
        })
    }

    /// For a process that has heapcore inside, with its register there.
    pub(super) fn without_memory_in(self, register: Span) -> Target {
        Target { register: Some(register), ..self }
    }

    pub fn pid(&self) -> u32 {
        self.task.0
    }

    fn stat(&self) -> Option<Stat> {
        self.task.stat().filter(|stat| stat.started == self.started)
    }

    fn living_thread(&self) -> Option<Task> {
        self.stat().and_then(|_| self.task.living_thread())
    }

    pub fn has_ended(&self) -> bool {
        self.stat().is_none() || self.task.living_threads() == 0
    }

    /// Its children and theirs, each after its parent, but for heapcore itself.
    pub fn descendants(&self) -> Vec<Target> {
        let (all, mut found, mut next) = (processes(), vec![self.clone()], 0);
        while let Some(parent) = found.get(next).map(|it| it.task) {
            for &(task, Stat { started, .. }) in all.iter().filter(|(_, it)| it.parent == parent) {
                // Pids that are reused while we read could close a circle.
                if task.0 != std::process::id() && task != self.task {
                    found.push(Target { task, started, register: None, ..self.clone() });
                }
            }
            next += 1;
        }
        found.split_off(1).into_iter().filter(|it| !it.has_ended()).collect()
    }

    /// From a counter of the kernel's, which costs the process nothing.
    pub fn rss(&self) -> Option<u64> {
        Some(self.living_thread()?.status().fields("VmRSS").next()?.parse::<u64>().ok()? << 10)
    }

    pub fn pss(&self) -> Option<u64> {
        Some(rollup(self.living_thread()?).resident().pss)
    }

    /// Its root folder, if it sees other files than we do. This stays usable after it has ended.
    pub fn root(&self) -> Option<File> {
        let (theirs, ours) = (self.living_thread()?, Task(std::process::id()));
        let id =
            |task: Task, name| fs::metadata(task.path(name)).ok().map(|it| (it.dev(), it.ino()));
        let differs = ["root", "ns/mnt"].into_iter().any(|name| id(theirs, name) != id(ours, name));
        theirs.open("root").ok().filter(|_| differs)
    }

    /// Asks without stopping it: its memory opens only to those who may trace it.
    pub fn require_permission(&self) -> Result<()> {
        let thread = self.living_thread().unwrap_or(self.task);
        match File::open(thread.path("mem")) {
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                Err(refusal::explain(self.task, thread, cause))
            }
            _ => Ok(()),
        }
    }

    /// Nothing if we may not look. Stopping it then fails, with the reason.
    pub(super) fn need(&self) -> Need {
        let source = self.living_thread().and_then(|it| Source::open(it, &self.context).ok());
        let regions = source.and_then(|source| maps::read(&source).ok()).unwrap_or_default();
        let stored = |it: &Region| match it.is_of_module {
            true => it.dumped,
            false => it.dumped.min(it.held_bytes()),
        };
        let length = regions.iter().map(|it| it.dumped).sum();
        Need { stored: regions.iter().map(stored).sum(), length }
    }

    pub(super) fn capture(&self, destination: Destination<'_>) -> Result<Captured> {
        let need = self.need();
        destination.require_room(need)?;
        let cgroup = Cgroup::of(&self.task.text("cgroup"));
        let mut stage = Stage::new(&self.context, need.stored, destination);
        let lineage = self.lineage().ok_or_else(|| self.task.ended())?;
        let ask = |threads: &[Task]| Ok((threads.to_vec(), notes::of_threads(self.task, threads)?));
        let started = Instant::now();
        let (core, head) =
            freeze::while_stopped(self.task, &self.context, ask, |(threads, (arch, notes))| {
                let stopped = Stopped { threads, arch, notes, lineage: Some(lineage), cgroup };
                stopped.copy(self, &mut stage, destination)
            })?;
        let pause = started.elapsed();
        destination.write(&head, 0)?;
        stage.write_to(&self.context, destination)?;
        let size_on_disk = destination.finish(core.size)?;
        Ok(Captured { pid: self.pid(), path: destination.path.into(), size_on_disk, pause, ..core })
    }

    /// For a fresh fork, in which nothing else runs. The kernel's figures would be the fork's, so
    /// the core has none.
    pub(super) fn capture_itself(&self, destination: Destination<'_>) -> Result<()> {
        destination.require_room(self.need())?;
        let (arch, notes) = notes::of_this_thread((&raw const destination).addr() as u64)?;
        let alone = Stopped { threads: vec![self.task], arch, notes, lineage: None, cgroup: None };
        let (core, head) = alone.copy(self, &mut Stage::default(), destination)?;
        destination.write(&head, 0)?;
        destination.finish(core.size).map(drop)
    }

    fn lineage(&self) -> Option<Lineage> {
        let own = self.stat()?;
        let is_fork = |(task, stat): &(Task, Stat)| {
            stat.layout == own.layout && (*task == own.parent || stat.parent == self.task)
        };
        let forks = processes().into_iter().filter(is_fork).map(|(task, _)| task.0).collect();
        Some(Lineage { pid: self.pid(), parent: own.parent.0, started: self.started, forks })
    }
}

/// What is known once the process stands still.
struct Stopped {
    threads: Vec<Task>,
    arch: Arch,
    notes: Vec<u8>,
    lineage: Option<Lineage>,
    cgroup: Option<Cgroup>,
}

impl Stopped {
    /// Also returns all that comes before the memory in the core.
    fn copy(
        self,
        Target { context, register, .. }: &Target,
        stage: &mut Stage,
        destination: Destination<'_>,
    ) -> Result<(Captured, Vec<u8>)> {
        let Stopped { threads, arch, mut notes, lineage, cgroup } = self;
        let (source, time) = (Source::open(threads[0], context)?, SystemTime::now());
        let (regions, mut total) = parallel::join(|| maps::read(&source), || rollup(source.thread));
        let mut regions = regions?;
        if let Some(register) = register {
            let ours = listed_in(&source, *register)?;
            let is_ours = |it: &mut Region| it.is_withheld && it.span.subtract(&ours).is_empty();
            regions.extract_if(.., is_ours).for_each(|region| total.subtract(&region.smaps));
        }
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
        context.check()?;
        let runs: Option<Vec<_>> = surveys.iter().map(Survey::recorded).collect();
        let pages =
            runs.and_then(|runs| encode_pages(runs.into_iter().flatten(), source.page_size));
        let mappings = regions.iter().map(Region::account).collect();
        let accounts = lineage
            .and_then(|lineage| Accounts { time, lineage, cgroup, total, mappings }.encode());
        notes.extend(notes::of_memory(
            arch,
            &regions,
            [(NT_PAGES, pages), (NT_ACCOUNTS, accounts)],
        ));
        let plan = headers::Plan::new(arch, &regions, &notes);
        let placed = regions.iter().zip(&surveys).zip(plan.offsets);
        stage.fill(&source, placed.map(|((it, survey), at)| (it, survey, at)), destination)?;
        let left_out =
            surveys.iter().flat_map(|survey| &survey.left_out).map(|part| part.len()).sum();
        let (threads, size) = (threads.len(), plan.size);
        Ok((Captured { threads, size, withheld, left_out, ..Captured::default() }, plan.head))
    }
}

fn listed_in(source: &Source, register: Span) -> Result<Vec<Span>> {
    let mut entries = vec![[0u64; 2]; register.len() as usize / size_of::<[u64; 2]>()];
    let bytes = bytemuck::cast_slice_mut(&mut entries);
    source.reader(&Region::default()).read(Route::Process, register.start, bytes)?;
    Ok(own_memory::listed_in(&entries))
}

/// Before Linux 4.14 the kernel does not add the mappings up.
fn rollup(thread: Task) -> Smaps {
    let name = if thread.path("smaps_rollup").exists() { "smaps_rollup" } else { "smaps" };
    let mut total = Smaps::default();
    thread.text(name).lines().for_each(|line| total.add_line(line));
    total
}
