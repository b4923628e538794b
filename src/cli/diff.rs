//! `heapcore diff BEFORE AFTER [MORE...]`

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::input::{self, Subject};
use super::{Options, Status};
use crate::analysis::diff::{Diff, Differ, Moment};
use crate::analysis::digest::Digest;
use crate::analysis::gate::{self, GrowthLimit, Measure, Outcome};
use crate::base::{Error, Result};
use crate::render::results::DiffResult;
use crate::render::{Text, wording};
use crate::repl::Console;
use crate::snapshot::Snapshot;

#[derive(Args)]
pub(super) struct Arguments {
    /// Two cores or more, or as many folders with a family's, earliest first
    #[arg(value_name = "CORE", required = true, num_args = 2..)]
    cores: Vec<PathBuf>,
    /// Rows in each table; 0 for all [default: 5, and all with --json]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Exit 1 if used, writable or touched memory grows by more, such as 10M, from first core to last, or if any device does
    #[arg(long, value_name = "SIZE")]
    max_growth: Option<ByteSize>,
    /// As --max-growth, for used memory alone
    #[arg(long, value_name = "SIZE")]
    max_used_growth: Option<ByteSize>,
    /// As --max-growth, for leaked memory alone
    #[arg(long, value_name = "SIZE")]
    max_leaked_growth: Option<ByteSize>,
    /// Exit 0 rather than 2 if no budget is surely exceeded and a core is incomplete
    #[arg(long)]
    allow_incomplete: bool,
}

impl Arguments {
    fn limits(&self) -> impl Iterator<Item = (&'static str, u64, Measure)> {
        let limits = [
            ("--max-growth", self.max_growth, Measure::Any),
            ("--max-used-growth", self.max_used_growth, Measure::Used),
            ("--max-leaked-growth", self.max_leaked_growth, Measure::Leaked),
        ];
        limits.into_iter().filter_map(|(option, limit, of)| Some((option, limit?.as_u64(), of)))
    }
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let (is_gate, mut unchecked) = (arguments.limits().next().is_some(), Vec::new());
    let mut is_complete = true;
    let diff = compare(&arguments.cores, None, options, console, |snapshot| {
        unchecked = gate::unchecked(snapshot.image()?);
        let digest = Digest::new(snapshot)?;
        is_complete &= !is_gate || digest.soundness.is_complete;
        Ok(digest)
    })?;
    if is_gate {
        console.say(None, unchecked.iter().map(wording::unchecked));
    }
    let budget = |(option, limit, measure)| GrowthLimit::all(option, limit, measure, &diff);
    let budgets: Vec<GrowthLimit> = arguments.limits().flat_map(budget).collect();
    let outcome = Outcome::new(
        budgets.iter().any(GrowthLimit::is_broken),
        is_complete,
        arguments.allow_incomplete,
    );
    let text = |out: &mut Text<'_>| {
        out.diff(&diff, arguments.top)?;
        budgets.iter().try_for_each(|budget| out.budget(budget, outcome))?;
        out.incomplete(outcome)
    };
    let json = || DiffResult::new(&diff, arguments.top).with_budgets(&budgets, outcome);
    console.show_with(text, json)?;
    Ok(outcome.into())
}

/// Opens one core at a time, and closes it once `reduce` has made its digest. A running process
/// comes last.
pub(super) fn compare(
    cores: &[PathBuf],
    pid: Option<u32>,
    options: &Options,
    console: &mut Console,
    mut reduce: impl FnMut(&Snapshot) -> Result<Digest>,
) -> Result<Diff> {
    // A mistyped name should not wait for the work on the cores before it.
    if let Some(absent) = cores.iter().find(|core| core.as_os_str() != "-" && !core.exists()) {
        options.open(absent)?;
    }
    if let Some(folder) =
        cores.iter().find(|it| it.is_dir()).filter(|_| !cores.iter().all(|it| it.is_dir()))
    {
        return Err(Error::file(
            folder,
            "this is a folder; name a core file in it, or only folders",
        ));
    }
    let mut differ = Differ::default();
    let (context, are_several) = (options.context(), cores.len() + pid.iter().len() > 1);
    for core in cores {
        let subject = options.open_any(core, &context)?;
        differ.push(moment(subject, differ.last(), are_several, console, &mut reduce)?);
    }
    if let Some(pid) = pid {
        let subject = options.open_running((pid, false), &context, console)?;
        differ.push(moment(subject, differ.last(), are_several, console, &mut reduce)?);
    }
    let diff = differ.finish();
    console.say(None, diff.mismatches.iter().map(wording::mismatch));
    Ok(diff)
}

pub(super) fn moment(
    subject: Subject,
    earlier: Option<&Moment>,
    is_one_of_several: bool,
    console: &mut Console,
    reduce: &mut dyn FnMut(&Snapshot) -> Result<Digest>,
) -> Result<Moment> {
    let mut told = Vec::new();
    let mut reduce = |snapshot: &Snapshot, is_named| {
        reduce(snapshot).inspect(|_| input::warn(snapshot, is_named, &mut told, console))
    };
    match subject {
        Subject::Process(snapshot) => {
            Moment::of(&snapshot, reduce(&snapshot, is_one_of_several)?, earlier)
        }
        Subject::Family(family) => Moment::of_family(family, |snapshot| reduce(snapshot, true)),
    }
}
