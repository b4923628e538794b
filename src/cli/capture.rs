//! `heapcore capture PID -o CORE`

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;

use super::Status;
use super::input::{self, Children};
use super::schedule::{self, parse_time};
use crate::base::{Context, Result};
use crate::capture::{self, Family, Taken};
use crate::render::results::CaptureResult;
use crate::render::wording;
use crate::repl::Console;

#[derive(Args)]
pub(super) struct Arguments {
    /// The process
    pid: u32,
    #[command(flatten)]
    family: Children,
    /// The file to write, or with --children the folder; a series numbers it, as app.1.core, app.2.core
    #[arg(short, long, value_name = "CORE")]
    output: PathBuf,
    /// Take a series of this many cores, for `heapcore diff` [default: 2 with --interval]
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<NonZeroU32>,
    /// The time from one core of a series to the next, such as 30s or 10m [default: 1m]
    #[arg(short, long, value_name = "TIME", value_parser = parse_time)]
    interval: Option<Duration>,
}

pub(super) fn run(
    arguments: &Arguments,
    context: &Context,
    console: &mut Console,
) -> Result<Status> {
    let Arguments { pid, family, output, count, interval } = arguments;
    let count = count.map_or(if interval.is_some() { 2 } else { 1 }, NonZeroU32::get);
    let interval = interval.unwrap_or(Duration::from_secs(60));
    schedule::cancel_on_signals(context)?;
    let (family, started) = (input::find(*pid, family.children, context)?, Instant::now());
    let path =
        |number| if count == 1 { output.clone() } else { capture::numbered(output, number, count) };
    // Numbering would turn these into names that seem fine.
    if output.as_os_str() == "-" || output.is_dir() && !family.has_children {
        family.require_place(output)?;
    }
    for number in 1..=count {
        schedule::wait(started, interval.saturating_mul(number - 1), context, || false)?;
        take(&family, &path(number), console)?;
    }
    Ok(Status::Done)
}

pub(super) fn take(family: &Family, path: &Path, console: &mut Console) -> Result<()> {
    let Taken { cores, absentees } = family.capture(path)?;
    console.say(None, absentees.iter().map(wording::absentee));
    cores.iter().try_for_each(|(core, ())| {
        let name = family.has_children.then(|| core.path.display().to_string());
        console.say(name.as_deref(), wording::capture_warnings(core));
        console.show_with(|text| text.captured(core), || CaptureResult::new(core))
    })
}
