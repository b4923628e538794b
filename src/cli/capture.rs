//! `heapcore capture PID -o CORE`

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};

use super::Status;
use crate::base::{Context, Error, Result};
use crate::capture::{self, Target};
use crate::render::results::CaptureResult;
use crate::render::wording;
use crate::repl::Console;

/// How soon Ctrl-C is noticed between the cores of a series.
const POLL: Duration = Duration::from_millis(50);

#[derive(Args)]
pub(super) struct Arguments {
    /// The process
    pid: u32,
    /// The file to write; a series numbers it, as app.1.core, app.2.core
    #[arg(short, long, value_name = "CORE")]
    output: PathBuf,
    /// Take a series of this many cores, for `heapcore diff` [default: 2 with --interval]
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<NonZeroU32>,
    /// The time from one core of a series to the next, such as 30s or 10m [default: 1m]
    #[arg(short, long, value_name = "TIME", value_parser = parse_time)]
    interval: Option<Duration>,
}

/// A bare number is seconds.
fn parse_time(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    seconds.map_or_else(|| humantime::parse_duration(text), Ok)
}

pub(super) fn run(
    arguments: &Arguments,
    context: &Context,
    console: &mut Console,
) -> Result<Status> {
    let Arguments { pid, output, count, interval } = arguments;
    let count = count.map_or(if interval.is_some() { 2 } else { 1 }, NonZeroU32::get);
    let interval = interval.unwrap_or(Duration::from_secs(60));
    if output.as_os_str() == "-" || output.is_dir() {
        return Err(Error::file(output, "this is not a regular file; name one for the core"));
    }
    [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .try_for_each(|signal| context.cancellation.on_signal(signal))?;
    // A suspended heapcore would keep the process stopped.
    signal_hook::flag::register(SIGTSTP, Arc::default())?;
    let (target, started) = (Target::find(*pid, context.clone())?, Instant::now());
    for number in 1..=count {
        while let Some(rest) = interval.saturating_mul(number - 1).checked_sub(started.elapsed()) {
            context.check()?;
            std::thread::sleep(rest.min(POLL));
        }
        let path =
            if count == 1 { output.clone() } else { capture::numbered(output, number, count) };
        let core = target.capture(&path)?;
        console.say(None, wording::capture_warnings(&core));
        console.show_with(|text| text.captured(&core), || CaptureResult::new(&core))?;
    }
    Ok(Status::Done)
}
