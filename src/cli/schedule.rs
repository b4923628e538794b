//! For the commands that come back to a process: `capture` and `watch`.

use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::interruption::is_ignored;
use crate::base::{Context, Result};

/// How soon a signal is noticed while they wait.
const POLL: Duration = Duration::from_millis(50);

/// A bare number is seconds.
pub(super) fn parse_time(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    seconds.map_or_else(|| humantime::parse_duration(text), Ok)
}

/// From now on the signals that would end the program cancel its work instead. Under `nohup` a hangup
/// does neither.
pub(super) fn cancel_on_signals(context: &Context) -> Result<()> {
    let mut heeded =
        [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|it| *it != SIGHUP || !is_ignored(*it));
    heeded.try_for_each(|signal| context.cancellation.on_signal(signal))
}

/// Until `interval` after `start`, or until `is_over`.
pub(super) fn wait(
    start: Instant,
    interval: Duration,
    context: &Context,
    is_over: impl Fn() -> bool,
) -> Result<()> {
    while let Some(rest) = interval.checked_sub(start.elapsed()).filter(|_| !is_over()) {
        context.check()?;
        std::thread::sleep(rest.min(POLL));
    }
    context.check()
}
