//! A core of this very process.

use std::ffi::OsString;
use std::fs::File;
use std::time::Duration;

use heapcore::embedding::{self, Caveat, Copier, Opened};
use pyo3::prelude::*;

use crate::cores::{Core, Options, settings};
use crate::failure::Failure;
use crate::work::Job;

const POLL: Duration = Duration::from_millis(2);

/// `helper` is a command that passes its further arguments to [`serve`].
#[pyfunction]
pub fn snapshot(py: Python<'_>, helper: Vec<OsString>, options: Options) -> PyResult<Core> {
    let ((file, caveat), settings) = (copy(py, &helper)?, settings(options));
    let adopt = move |it: &_| Opened::adopt((file.try_clone()?, caveat.clone()), &settings, it);
    Ok(Core::of(Job { is_short: true, ..Job::default() }.run(Some(py), adopt)?))
}

#[pyfunction]
pub fn serve(pid: u32, register_start: u64, register_end: u64) {
    crate::allocator::become_the_program();
    embedding::serve(pid, register_start, register_end);
}

/// By the best way that works.
fn copy(py: Python<'_>, helper: &[OsString]) -> Result<(File, Option<Caveat>), Failure> {
    let mut outcome = wait_for(py, Copier::spawn(helper, false))?;
    if outcome.is_err() && Copier::needs_leave() {
        outcome = wait_for(py, Copier::spawn(helper, true))?;
    }
    let caveat = match outcome {
        Ok(core) => return Ok((core, None)),
        Err(refusal) => Copier::caveat(&refusal),
    };
    Ok((wait_for(py, Copier::fork())??, Some(caveat)))
}

/// It fails itself only if a signal's handler raises.
fn wait_for(
    py: Python<'_>,
    copier: heapcore::Result<Copier>,
) -> Result<heapcore::Result<File>, Failure> {
    let mut copier = match copier {
        Ok(copier) => copier,
        Err(error) => return Ok(Err(error)),
    };
    while !copier.has_ended() {
        py.detach(|| std::thread::sleep(POLL));
        py.check_signals().map_err(Failure::Interrupted)?;
    }
    Ok(copier.finish())
}
