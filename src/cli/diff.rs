//! `heapcore diff BEFORE AFTER [MORE...]`

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::input::{self, Subject};
use super::{Options, Status};
use crate::analysis::diff::{Diff, Differ, Moment};
use crate::analysis::digest::Digest;
use crate::analysis::gate::{self, GrowthLimit, Measure, Outcome, Unchecked};
use crate::base::{Context, Result};
use crate::render::results::DiffResult;
use crate::render::{Text, wording};
use crate::repl::Console;
use crate::snapshot::Snapshot;
use crate::subject::refuse_a_mixture;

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
    let mut reduce = |snapshot: &Snapshot| {
        for gap in gate::unchecked(snapshot.image()?) {
            add_unchecked(&mut unchecked, gap);
        }
        let digest = Digest::new(snapshot)?;
        is_complete &= !is_gate || digest.soundness.is_complete;
        Ok(digest)
    };
    let (inputs, context) = ((&arguments.cores[..], None), options.context());
    let diff = compare(inputs, (options, &context), console, |subject, earlier, console| {
        moment(subject, earlier, true, console, &mut reduce)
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

/// Each runtime once, and the most that any core leaves out.
fn add_unchecked(all: &mut Vec<Unchecked>, new: Unchecked) {
    for known in all.iter_mut() {
        match (*known, new) {
            (Unchecked::Runtime(one), Unchecked::Runtime(other)) if one == other => return,
            (Unchecked::LeftOut { bytes: most, .. }, Unchecked::LeftOut { bytes, .. }) => {
                *known = if bytes > most { new } else { *known };
                return;
            }
            _ => {}
        }
    }
    all.push(new);
}

/// Opens one core or family at a time, and closes it once `reduce` has made its moment, given the one
/// before. A running process comes last, with its children if so said.
pub(super) fn compare(
    (cores, running): (&[PathBuf], Option<(u32, bool)>),
    (options, context): (&Options, &Context),
    console: &mut Console,
    mut reduce: impl FnMut(Subject, Option<&Moment>, &mut Console) -> Result<Moment>,
) -> Result<Diff> {
    // A mistyped name should not wait for the work on the cores before it.
    if let Some(absent) = cores.iter().find(|core| core.as_os_str() != "-" && !core.exists()) {
        options.open(absent)?;
    }
    refuse_a_mixture(cores, running.map(|(_, has_children)| has_children))?;
    let mut differ = Differ::default();
    let mut add = |subject, console: &mut Console| {
        let moment = reduce(subject, differ.last(), console)?;
        let gaps = wording::family_gaps(&moment.members, moment.has_unknown_copies);
        console.say(Some(&moment.path.display().to_string()), gaps);
        differ.push(moment);
        Result::<_>::Ok(())
    };
    let search = options.search().for_several();
    for core in cores {
        add(Subject::open(core, &search, context)?, console)?;
    }
    if let Some(running) = running {
        add(options.open_running(running, context, console)?, console)?;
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
