//! Stops every thread of a process with `PTRACE_SEIZE`, which sends no signal: should heapcore be
//! killed, the kernel lets the process go on.

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::procfs::Task;
use super::refusal;
use super::system::{Request, trace};
use crate::base::{Context, Error, Order, Result};

/// The others stand still while one thread is waited for.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_micros(50);
/// How soon a tracer that waits for an `exec` is helped.
const REAPING: Duration = Duration::from_millis(10);
/// In an `exec` one thread takes another's id, so a single look may mislead.
const LOOKS: usize = 3;
/// Set in a stop's status when ptrace itself caused it.
const EVENT_BITS: i32 = 0xff << 8;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// With the signal that it was about to receive, or 0.
    Stopped(i32),
    Gone,
}

/// Runs `work` on this thread while all of the process's stand still. It gets the result of `ask`,
/// which alone may make ptrace requests. That is given at least one thread, and the main thread
/// first if that lives.
pub fn while_stopped<A: Send, T>(
    process: Task,
    context: &Context,
    ask: impl FnOnce(&[Task]) -> Result<A> + Send,
    work: impl FnOnce(A) -> Result<T>,
) -> Result<T> {
    let ((answer, answered), (working, worked)) = (mpsc::channel(), mpsc::channel::<()>());
    // A thread that has not stopped cannot be detached. Only the end of its tracer releases it.
    let trace = move || {
        let mut seized = Seized { process, threads: BTreeMap::new() };
        let asked = seized.stop_all(context).and_then(|()| {
            let mut threads: Vec<Task> = seized.threads.keys().copied().collect();
            threads.order_by_key(|thread| *thread != process);
            ask(&threads)
        });
        let _ = answer.send(asked);
        let _ = worked.recv();
    };
    let _unsuspendable = context.suspension.forbid();
    thread::scope(|scope| {
        let tracer = thread::Builder::new().spawn_scoped(scope, trace);
        let tracer =
            tracer.map_err(|cause| Error::Resource(format!("cannot start a thread: {cause}")))?;
        let asked = loop {
            match answered.recv_timeout(REAPING) {
                Ok(asked) => break asked,
                Err(RecvTimeoutError::Disconnected) => break Err(process.ended()),
                // Seizing waits for an `exec`, which in turn waits until the threads that it ended
                // are reaped. Looking at them does that.
                Err(RecvTimeoutError::Timeout) => {
                    process.threads().into_iter().for_each(|thread| _ = look_at(thread))
                }
            }
        };
        let result = asked.and_then(work);
        drop(working);
        tracer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        result
    })
}

/// Releases the stopped threads when dropped.
struct Seized {
    process: Task,
    threads: BTreeMap<Task, State>,
}

impl Seized {
    fn stop_all(&mut self, context: &Context) -> Result<()> {
        let (started, mut empty_looks) = (Instant::now(), 0);
        loop {
            let all_stopped = self.refresh();
            if self.threads.len() != self.process.living_threads() {
                // New threads come last, and are the likeliest to start others.
                self.process
                    .threads()
                    .into_iter()
                    .rev()
                    .try_for_each(|thread| self.seize(thread))?;
            } else if self.threads.is_empty() {
                empty_looks += 1;
                if empty_looks == LOOKS {
                    return Err(self.process.ended());
                }
                thread::sleep(REAPING);
            } else if all_stopped && self.refresh() {
                // They stood still before the count and after it, so it counted no other.
                return Ok(());
            } else {
                thread::sleep(POLL);
            }
            context.check()?;
            if started.elapsed() > PATIENCE {
                return Err(self.impatience());
            }
        }
    }

    fn seize(&mut self, thread: Task) -> Result<()> {
        let mut refusals = 0;
        while !self.threads.contains_key(&thread) {
            match trace(thread, Request::Seize).or_else(|cause| already_ours(thread, cause)) {
                Ok(()) => {
                    // It fails if the thread has just ended, which the next look will show.
                    let _ = trace(thread, Request::Interrupt);
                    self.threads.insert(thread, State::Running);
                }
                Err(_) if thread.status().is_dead() => break,
                Err(_) if refusals < LOOKS => refusals += 1,
                Err(cause) => return Err(refusal::explain(self.process, thread, cause)),
            }
        }
        Ok(())
    }

    /// Forgets the threads that have ended. Returns whether none had, and all stand still.
    fn refresh(&mut self) -> bool {
        let (process, mut all_stopped) = (self.process, true);
        self.threads.retain(|&thread, state| {
            *state = look_at(thread);
            all_stopped &= matches!(state, State::Stopped(_));
            match state {
                State::Stopped(_) => true,
                // The end of the main thread is not reported while others live.
                State::Running if thread == process && thread.status().is_dead() => false,
                // After an `exec` the id may be that of a thread which was not yet asked.
                State::Running => thread != process || trace(thread, Request::Interrupt).is_ok(),
                State::Gone => false,
            }
        });
        all_stopped
    }

    fn impatience(&self) -> Error {
        let problem = match self.threads.iter().find(|(_, state)| **state == State::Running) {
            Some((Task(late), _)) => format!(
                "thread {late} did not stop within {PATIENCE:?}: it is busy in the kernel, perhaps \
                 waiting for a disk"
            ),
            None => format!("for {PATIENCE:?}, threads came and went too fast to stop them all"),
        };
        Error::Resource(format!("{problem}. The process goes on; try again later"))
    }
}

impl Drop for Seized {
    fn drop(&mut self) {
        for thread in self.threads.keys() {
            if let State::Stopped(signal) = look_at(*thread) {
                // It fails only if the thread was killed meanwhile.
                let _ = trace(*thread, Request::Detach(signal));
            }
        }
    }
}

/// A seized thread that calls `exec` turns up under the main thread's id.
fn already_ours(thread: Task, refusal: io::Error) -> io::Result<()> {
    let (status, tracer) = (thread.status(), rustix::thread::gettid().as_raw_pid() as u32);
    if status.number("TracerPid") == Some(tracer) && !status.is_dead() {
        Ok(())
    } else {
        Err(refusal)
    }
}

/// Reaps a thread that has ended. A stop is left uncollected, so that the kernel still delivers
/// its signal if heapcore is killed.
fn look_at(thread: Task) -> State {
    let Some(id) = Pid::from_raw(thread.0 as i32) else { return State::Gone };
    let any_thread = WaitIdOptions::from_bits_retain(libc::__WALL as u32);
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | any_thread;
    match waitid(WaitId::Pid(id), options | WaitIdOptions::NOWAIT) {
        Ok(None) => State::Running,
        Ok(Some(event)) => match event.trapping_signal() {
            Some(status) => State::Stopped(if status & EVENT_BITS == 0 { status } else { 0 }),
            None => {
                let _ = waitid(WaitId::Pid(id), options);
                State::Gone
            }
        },
        Err(_) => State::Gone,
    }
}
