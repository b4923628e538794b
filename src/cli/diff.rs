//! `heapcore diff BEFORE AFTER [MORE...]`

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::{Options, Status};
use crate::analysis::diff::{Diff, Differ};
use crate::analysis::digest::Digest;
use crate::analysis::gate::{self, GrowthLimit, Measure, Outcome};
use crate::base::Result;
use crate::render::results::DiffResult;
use crate::render::{Text, wording};
use crate::repl::Console;
use crate::snapshot::Snapshot;

#[derive(Args)]
pub(super) struct Arguments {
    /// Two cores or more, earliest first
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
    let diff = compare(&arguments.cores, options, console, |snapshot| {
        unchecked = gate::unchecked(snapshot.image()?);
        Digest::new(snapshot)
    })?;
    if is_gate {
        console.say(None, unchecked.iter().map(wording::unchecked));
    }
    let budget = |(option, limit, measure)| {
        let of_host = GrowthLimit::new(option, limit, measure, &diff);
        of_host.into_iter().chain(GrowthLimit::of_devices(option, limit, measure, &diff))
    };
    let budgets: Vec<GrowthLimit> = arguments.limits().flat_map(budget).collect();
    let is_complete = !is_gate || diff.cores.iter().all(|core| core.soundness.is_complete);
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

/// Opens one core at a time, and closes it once `reduce` has made its digest.
pub(super) fn compare(
    cores: &[PathBuf],
    options: &Options,
    console: &mut Console,
    mut reduce: impl FnMut(&Snapshot) -> Result<Digest>,
) -> Result<Diff> {
    // A mistyped name should not wait for the work on the cores before it.
    if let Some(absent) = cores.iter().find(|core| core.as_os_str() != "-" && !core.exists()) {
        options.open(absent)?;
    }
    let mut differ = Differ::default();
    for core in cores {
        let snapshot = options.open(core)?;
        differ.push(reduce(&snapshot)?);
        let name = core.display().to_string();
        console.warn((cores.len() > 1).then_some(&name), &snapshot.caveats());
    }
    let diff = differ.finish();
    console.say(None, diff.mismatches.iter().map(wording::mismatch));
    Ok(diff)
}
