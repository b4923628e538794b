//! `heapcore watch PID`

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::Args;

use super::input::{self, Children, Copied};
use super::schedule::{self, parse_time};
use super::{Options, Status, capture, diff};
use crate::analysis::diff::Moment;
use crate::analysis::digest::Digest;
use crate::analysis::watch::Watch;
use crate::base::units::size;
use crate::base::{Context, Error, Result, address_space};
use crate::capture::{Family, Target};
use crate::render::results::{OutlookResult, WatchStepResult};
use crate::repl::Console;

const STEP: Duration = Duration::from_secs(30);
/// Between two looks at RSS; and at a family's PSS, for which the kernel walks all its pages.
const GLANCE: Duration = Duration::from_millis(50);
const GLANCE_AT_A_FAMILY: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(super) struct Arguments {
    /// The process
    pid: u32,
    #[command(flatten)]
    family: Children,
    /// The time from one step to the next, such as 10s or 5m [default: 30s]
    #[arg(short, long, value_name = "TIME", value_parser = parse_time)]
    interval: Option<Duration>,
    /// End after this many steps [default: at Ctrl-C, or when the process ends]
    #[arg(short = 'n', long, value_name = "COUNT")]
    count: Option<NonZeroU64>,
    /// Take no steps, but wait until RSS passes this, such as 2G, and then capture. For a family, its PSS
    #[arg(long, value_name = "SIZE", requires = "output", conflicts_with = "count")]
    above: Option<ByteSize>,
    /// The core that --above writes, or with --children the folder
    #[arg(short, long, value_name = "CORE", requires = "above")]
    output: Option<PathBuf>,
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let context = options.context();
    schedule::cancel_on_signals(&context)?;
    let family = input::find(arguments.pid, arguments.family.children, &context)?;
    if !family.has_children {
        input::mention_children(arguments.pid, &context, console)?;
    }
    match arguments.above.zip(arguments.output.as_ref()) {
        Some((threshold, output)) => {
            let glance = if family.has_children { GLANCE_AT_A_FAMILY } else { GLANCE };
            let interval = arguments.interval.unwrap_or(glance);
            ambush(&family, (threshold.as_u64(), interval), output, &context, console)
        }
        None => follow(&family, arguments, options, &context, console),
    }?;
    Ok(Status::Done)
}

fn follow(
    family: &Family,
    arguments: &Arguments,
    options: &Options,
    context: &Context,
    console: &mut Console,
) -> Result<()> {
    let look = |earlier: Option<&Moment>, console: &mut Console| {
        let Copied { subject, pause, roots: _roots } = options.copy(family, context, console)?;
        let moment = diff::moment(subject, earlier, false, console, &mut Digest::new)?;
        address_space::give_back_free_memory();
        Result::<_>::Ok((moment, pause))
    };
    let mut started = Instant::now();
    let mut watch = Watch::new(look(None, console)?.0);
    if !console.json {
        console.show_with(|text| text.watch_start(&watch), || ())?;
    }
    let (interval, mut failure) = (arguments.interval.unwrap_or(STEP), None);
    while arguments.count.is_none_or(|count| watch.steps < count.get()) && !console.is_closed {
        let waited = schedule::wait(started, interval, context, || family.head.has_ended());
        started = Instant::now();
        match waited.and_then(|()| look(Some(watch.last()), console)) {
            Ok((moment, pause)) => watch.push(moment).iter().try_for_each(|step| {
                let json = || WatchStepResult::new(&watch, step, pause.as_secs_f64());
                console.show_with(|text| text.watch_step(&watch, step), json)
            })?,
            Err(Error::Cancelled) => break,
            Err(_) if family.head.has_ended() => {
                console.say(None, [format!("process {} has ended", family.head.pid())]);
                break;
            }
            // What was seen so far is still told.
            Err(error) => {
                failure = Some(error);
                break;
            }
        }
    }
    let outlook = watch.outlook();
    console.show_with(|text| text.outlook(&outlook), || OutlookResult::new(&watch, &outlook))?;
    failure.map_or(Ok(()), Err)
}

fn ambush(
    family: &Family,
    (threshold, interval): (u64, Duration),
    output: &Path,
    context: &Context,
    console: &mut Console,
) -> Result<()> {
    // Neither lack should come to light only after the wait.
    family.require_place(output)?;
    family.head.require_permission()?;
    let measure = || match family.has_children {
        true => family.members().iter().filter_map(Target::pss).sum(),
        false => family.head.rss().unwrap_or(0),
    };
    let mut last = 0;
    while last <= threshold {
        let (started, now) = (Instant::now(), measure());
        if family.head.has_ended() {
            return Err(Error::Resource(format!(
                "process {} has ended at {}, before it passed {}; no core was taken",
                family.head.pid(),
                size(last),
                size(threshold)
            )));
        }
        last = now;
        schedule::wait(started, interval, context, || last > threshold)?;
    }
    capture::take(family, output, console)
}
