//! `heapcore why CORE`

use std::path::PathBuf;

use clap::Args;

use super::{Options, Status};
use crate::analysis::why;
use crate::base::Result;
use crate::query::Answer;
use crate::repl::Console;

#[derive(Args)]
pub(super) struct Arguments {
    /// The core to explain; - is standard input
    core: PathBuf,
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let snapshot = options.open(&arguments.core)?;
    let why = why::diagnose(&snapshot)?;
    console.warn(None, &snapshot.caveats());
    console.show(Answer::Why(Box::new(why)))?;
    // The system reclaims it all at once, faster than dropping it would.
    std::mem::forget(snapshot);
    Ok(Status::Done)
}
