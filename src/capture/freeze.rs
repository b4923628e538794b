//! Stops every thread of a process with `PTRACE_SEIZE`, which sends no signal: should heapcore be
//! killed, the kernel lets the process go on.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, waitpid};

use super::procfs::Task;
use super::refusal;
use super::system::{Request, trace};
use crate::base::{Error, Result, cancel};

/// The others stand still while one thread is waited for.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_micros(50);
/// Set in a wait status when ptrace itself caused the stop.
const EVENT_BITS: i32 = 0xff << 16;

/// Releases the threads when dropped.
pub struct Frozen {
    process: Task,
    /// Each with the signal that it was about to receive, or 0.
    stopped: BTreeMap<Task, i32>,
}

impl Frozen {
    pub fn new(process: Task) -> Result<Frozen> {
        let mut frozen = Frozen { process, stopped: BTreeMap::new() };
        // A thread may start another before it stops.
        loop {
            let mut running = Vec::new();
            for thread in process.threads() {
                if !frozen.stopped.contains_key(&thread) && frozen.seize(thread)? {
                    running.push(thread);
                }
            }
            if running.is_empty() {
                return if frozen.stopped.is_empty() { Err(process.ended()) } else { Ok(frozen) };
            }
            frozen.stop(running)?;
        }
    }

    /// The main thread first, if it lives. There is at least one.
    pub fn threads(&self) -> Vec<Task> {
        let mut threads: Vec<Task> = self.stopped.keys().copied().collect();
        threads.sort_by_key(|thread| *thread != self.process);
        threads
    }

    /// False if the thread has ended.
    fn seize(&self, thread: Task) -> Result<bool> {
        match trace(thread, Request::Seize) {
            Ok(()) => Ok(true),
            Err(_) if thread.status().is_dead() => Ok(false),
            Err(cause) => Err(refusal::explain(self.process, thread, cause)),
        }
    }

    fn stop(&mut self, mut running: Vec<Task>) -> Result<()> {
        for thread in &running {
            // It fails if the thread has just ended, which waiting will show.
            let _ = trace(*thread, Request::Interrupt);
        }
        let started = Instant::now();
        loop {
            running.retain(|thread| !self.has_settled(*thread));
            let Some(Task(late)) = running.first() else { return Ok(()) };
            cancel::check()?;
            if started.elapsed() > PATIENCE {
                return Err(Error::Resource(format!(
                    "thread {late} did not stop within {PATIENCE:?}: it is busy in the kernel, \
                     perhaps waiting for a disk. The process goes on; try again later"
                )));
            }
            std::thread::sleep(POLL);
        }
    }

    /// Whether the thread has stopped or ended.
    fn has_settled(&mut self, thread: Task) -> bool {
        let options = WaitOptions::NOHANG | WaitOptions::from_bits_retain(libc::__WALL as u32);
        match waitpid(Pid::from_raw(thread.0 as i32), options) {
            Ok(Some((_, status))) => {
                if let Some(signal) = status.stopping_signal() {
                    let is_delivery = status.as_raw() & EVENT_BITS == 0;
                    self.stopped.insert(thread, if is_delivery { signal } else { 0 });
                }
                true
            }
            // The end of the main thread is not reported while others live.
            Ok(None) => thread == self.process && thread.status().is_dead(),
            Err(_) => true,
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        for (thread, signal) in &self.stopped {
            // It fails only if the thread was killed meanwhile.
            let _ = trace(*thread, Request::Detach(*signal));
        }
    }
}
