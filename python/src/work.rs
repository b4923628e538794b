//! Runs the library on threads of its own, while the caller waits without the GIL and heeds Ctrl-C.
//!
//! The threads last for one call. So the program may fork between calls, and a snapshot has none of
//! heapcore's.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use heapcore::embedding::{Opened, STACK, affordable_threads, has_room_for_threads};
use heapcore::{Cancellation, Error};
use pyo3::Python;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::allocator;
use crate::failure::Failure;

/// How often signals are looked for.
const POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Job {
    /// The open cores that it reads.
    pub cores: Vec<Arc<Opened>>,
    /// It is over before more threads could start.
    pub is_short: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Done,
    /// Nobody waits for it, and its cores are cancelled until it has ended.
    Abandoned,
}

impl Job {
    pub fn on(core: &Arc<Opened>) -> Job {
        Job { cores: vec![Arc::clone(core)], is_short: false }
    }

    /// `work` opens any further cores with the cancellation that it is given. Without `py`, neither
    /// the GIL nor signals are touched.
    pub fn run<T: Send + 'static>(
        self,
        py: Option<Python<'_>>,
        work: impl Fn(&Cancellation) -> heapcore::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (pool, threads) = start(if self.is_short { 1 } else { thread_count() })?;
        let shared = Arc::new((Mutex::new(State::Running), Cancellation::default(), self.cores));
        let ((sender, mut receiver), own) = (mpsc::channel(), Arc::clone(&shared));
        pool.spawn(move || {
            let (state, cancellation, cores) = &*own;
            let state = || state.lock().unwrap_or_else(PoisonError::into_inner);
            let outcome = loop {
                match catch_unwind(AssertUnwindSafe(|| work(cancellation))) {
                    // Another thread's call on the same core was interrupted.
                    Ok(Err(Error::Cancelled)) if *state() == State::Running => thread::sleep(RETRY),
                    outcome => break outcome,
                }
            };
            if std::mem::replace(&mut *state(), State::Done) == State::Abandoned {
                cores.iter().for_each(|core| core.resume());
            }
            let _ = sender.send(outcome);
        });
        let failure = loop {
            let waiting = &mut receiver;
            match detached(py, move || waiting.recv_timeout(POLL)) {
                Ok(outcome) => {
                    drop(pool);
                    detached(py, || threads.into_iter().for_each(|thread| _ = thread.join()));
                    return Ok(outcome.map_err(|cause| panic_of(&*cause))??);
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break Failure::Panic("a worker ended".into());
                }
                Err(RecvTimeoutError::Timeout) if allocator::is_starving() => {
                    break out_of_memory();
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(Err(raised)) = py.map(Python::check_signals) {
                break Failure::Interrupted(raised);
            }
        };
        let (state, cancellation, cores) = &*shared;
        let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
        if *state == State::Running {
            *state = State::Abandoned;
            cancellation.cancel();
            cores.iter().for_each(|core| core.cancel());
        }
        Err(failure)
    }
}

fn detached<T: Send>(py: Option<Python<'_>>, wait: impl FnOnce() -> T + Send) -> T {
    match py {
        Some(py) => py.detach(wait),
        None => wait(),
    }
}

pub fn thread_count() -> usize {
    let processors = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    processors.min(affordable_threads().unwrap_or(usize::MAX))
}

fn start(count: usize) -> Result<(ThreadPool, Vec<JoinHandle<()>>), Failure> {
    if !has_room_for_threads(count) {
        return Err(out_of_memory());
    }
    let mut threads = Vec::new();
    let spawn = |worker: ThreadBuilder| {
        let builder = thread::Builder::new().name("heapcore".into()).stack_size(STACK);
        let run = || {
            allocator::let_this_thread_wait();
            worker.run();
        };
        builder.spawn(run).map(|thread| threads.push(thread))
    };
    let pool = ThreadPoolBuilder::new().num_threads(count).spawn_handler(spawn).build();
    let refused = |cause| Error::Resource(format!("cannot start the worker threads: {cause}"));
    Ok((pool.map_err(refused)?, threads))
}

fn out_of_memory() -> Failure {
    let mend = "close other cores, lower memory_limit, or raise `ulimit -v`";
    Error::Resource(format!("out of memory; {mend}")).into()
}

fn panic_of(cause: &(dyn std::any::Any + Send)) -> Failure {
    let text =
        cause.downcast_ref::<&str>().copied().or(cause.downcast_ref::<String>().map(|it| &**it));
    Failure::Panic(text.unwrap_or("a panic").into())
}
