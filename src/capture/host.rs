//! A private core of the program that heapcore runs inside. A process cannot stop itself, so a
//! short-lived child takes it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::mm::{Advice, madvise};
use rustix::process::{PTracer, Pid, Signal, WaitOptions, kill_process, set_ptracer, waitpid};

use super::family::{OTHER_TMPDIR, temporary_file};
use super::procfs::Task;
use super::refusal::yama_scope;
use super::{Target, destination::Destination, region};
use crate::base::{Caveat, Context, Error, Result, Span, own_memory};

/// Ends the report of a child that has written the whole core. Its exit status may be lost, since
/// the program may reap any child.
const DONE: &str = "done";

/// A child at work. It is killed and reaped when this is dropped.
pub struct Copier {
    child: Option<Pid>,
    core: File,
    report: File,
    has_leave_to_trace: bool,
}

impl Copier {
    /// Starts `helper` with three more arguments, which it gives to [`serve`]. It stops all our
    /// threads with ptrace, as `heapcore capture` does. Yama's rule that only ancestors may trace is
    /// waived for it if it `gets_leave`, which cancels any such leave that the program has given.
    pub fn spawn(helper: &[OsString], gets_leave: bool) -> Result<Copier> {
        let (mut copier, register) = (Copier::new()?, own_memory::register());
        let refused = |cause| Error::Resource(format!("cannot start a helper process: {cause}"));
        let (program, arguments) =
            helper.split_first().ok_or_else(|| refused(io::Error::other("no program for it")))?;
        let start = || {
            Command::new(program)
                .args(arguments)
                .args(
                    [std::process::id().into(), register.start, register.end]
                        .map(|it| it.to_string()),
                )
                // Ctrl-C is for the program to handle.
                .process_group(0)
                .stdin(Stdio::piped())
                .stdout(copier.core.try_clone()?)
                .stderr(copier.report.try_clone()?)
                .spawn()
        };
        let mut child = start().map_err(refused)?;
        let pid = Pid::from_child(&child);
        copier.child = Some(pid);
        copier.has_leave_to_trace = gets_leave && set_ptracer(PTracer::ProcessID(pid)).is_ok();
        // If it has ended already, its report says why.
        child.stdin.take().inspect(|mut signal| _ = signal.write_all(b"\n"));
        Ok(copier)
    }

    /// Whether a helper that was refused may succeed with leave.
    pub fn needs_leave() -> bool {
        yama_scope() == 1
    }

    /// Forks, and the child reads its own memory. That needs no ptrace, but see [`Copier::caveat`].
    pub fn fork() -> Result<Copier> {
        let mut copier = Copier::new()?;
        // SAFETY: the child runs only heapcore's code on this one thread, and never returns.
        match unsafe { libc::fork() } {
            0 => {
                let copy = std::panic::AssertUnwindSafe(|| copy_the_fork(&copier.core));
                let _ = std::panic::catch_unwind(copy).map(|it| tell(it, &mut &copier.report));
                signal_hook::low_level::exit(0)
            }
            -1 => Err(Error::Resource(format!("cannot fork: {}", io::Error::last_os_error()))),
            pid => {
                copier.child = Pid::from_raw(pid);
                Ok(copier)
            }
        }
    }

    /// What a core from [`Copier::fork`] would lack now. `refusal` is why the helper failed.
    pub fn caveat(refusal: &Error) -> Caveat {
        let others = Task(std::process::id()).living_threads().saturating_sub(1);
        let lacks = |what| {
            format!(
                "this snapshot is of a fork, so it lacks {what}the RSS and memory marked \
                 MADV_DONTFORK; the better way failed: {refusal}"
            )
        };
        match others {
            0 => Caveat::Warning(lacks("")),
            _ => Caveat::Missing(lacks("the other threads' registers and native stacks, ")),
        }
    }

    fn new() -> Result<Copier> {
        let own = fs::read_link("/proc/self").ok();
        if own.is_none_or(|it| it.as_os_str() != &*std::process::id().to_string()) {
            return Err(Error::Resource(
                "/proc is missing, or is that of another PID namespace; mount this one's".into(),
            ));
        }
        let (core, report) = (temporary_file()?, temporary_file()?);
        Ok(Copier { child: None, core, report, has_leave_to_trace: false })
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.take_if(|child| !matches!(waitpid(Some(*child), WaitOptions::NOHANG), Ok(None)));
        self.child.is_none()
    }

    /// The core, once the child has ended. It has no name.
    pub fn finish(mut self) -> Result<File> {
        let mut report = Vec::new();
        self.report.rewind().and_then(|()| self.report.read_to_end(&mut report))?;
        match String::from_utf8_lossy(&report).lines().last() {
            Some(DONE) => Ok(self.core.try_clone()?),
            problem => Err(Error::Resource(
                problem.unwrap_or("the process that took the snapshot was killed").into(),
            )),
        }
    }
}

impl Drop for Copier {
    fn drop(&mut self) {
        if let Some(child) = (!self.has_ended()).then_some(self.child).flatten() {
            let _ = kill_process(child, Signal::KILL);
            let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
        }
        if self.has_leave_to_trace {
            let _ = set_ptracer(PTracer::None);
        }
    }
}

/// All that the helper of [`Copier::spawn`] does.
pub fn serve(pid: u32, register_start: u64, register_end: u64) {
    let copy = || {
        io::stdin().read_exact(&mut [0])?;
        let core = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let host = host(pid, Span::new(register_start, register_end))?;
        host.require_permission()?;
        in_temporary_file(&core, |destination| host.capture(destination).map(drop))
    };
    tell(copy(), &mut io::stderr());
}

fn copy_the_fork(core: &File) -> Result<()> {
    // SAFETY: all ones is a valid set. With it, none of the program's handlers runs in the child.
    unsafe {
        let all = std::mem::transmute::<[u8; size_of::<libc::sigset_t>()], libc::sigset_t>([!0; _]);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
    }
    // After a change of user, even its own files in /proc are closed to it.
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::Dumpable);
    // A new thread would take over the stack of one that the fork left behind.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
    let _pool = pool.map_err(|cause| Error::Resource(cause.to_string()))?;
    map_shared_memory()?;
    let itself = host(std::process::id(), own_memory::register())?;
    in_temporary_file(core, |destination| itself.capture_itself(destination))
}

/// A fork has none of its parent's pages of shared memory until it reads them. Reading one that does
/// not exist would make it.
fn map_shared_memory() -> Result<()> {
    let page = rustix::param::page_size();
    let has_no_disk = |name: &[u8]| name.ends_with(b" (deleted)") || name.starts_with(b"/dev/shm/");
    let regions = region::parse(&Task(std::process::id()).read("smaps")?);
    for it in regions.iter().filter(|it| it.is_shared && !it.is_withheld && has_no_disk(&it.name)) {
        let (mut at, len) = (it.span.start as *mut libc::c_void, it.span.len() as usize);
        let mut exists = vec![0u8; len / page];
        // SAFETY: the list has a byte for each page. If the call fails, it says that none exists.
        unsafe { libc::mincore(at, len, exists.as_mut_ptr()) };
        for run in exists.chunk_by(|a, b| (a ^ b) & 1 == 0) {
            if run[0] & 1 == 1 {
                // SAFETY: it only reads. Before Linux 5.14 it fails, and the core says what it lacks.
                let _ = unsafe { madvise(at, run.len() * page, Advice::LinuxPopulateRead) };
            }
            at = at.wrapping_byte_add(run.len() * page);
        }
    }
    Ok(())
}

fn host(pid: u32, register: Span) -> Result<Target> {
    Ok(Target::find(pid, Context::default())?.without_memory_in(register))
}

fn in_temporary_file(file: &File, write: impl FnOnce(Destination<'_>) -> Result<()>) -> Result<()> {
    write(Destination { file, path: &std::env::temp_dir(), elsewhere: OTHER_TMPDIR })
}

fn tell(outcome: Result<()>, report: &mut dyn Write) {
    let line = outcome.map_or_else(|error| error.to_string(), |()| DONE.into());
    // Without a report, the core counts as unfinished.
    let _ = writeln!(report, "{line}");
}
