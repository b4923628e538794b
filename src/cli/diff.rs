//! `heapcore diff BEFORE AFTER [MORE...]`

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::{Options, Status};
use crate::analysis::diff::{Diff, Differ};
use crate::analysis::digest::Digest;
use crate::base::{Finding, Result};
use crate::render::Text;
use crate::render::diff::{self, Budget};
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
    /// Exit 1 if used or writable memory grows by more, such as 10M, from first core to last
    #[arg(long, value_name = "SIZE")]
    max_growth: Option<ByteSize>,
    /// As --max-growth, for used memory alone
    #[arg(long, value_name = "SIZE")]
    max_used_growth: Option<ByteSize>,
    /// As --max-growth, for leaked memory alone
    #[arg(long, value_name = "SIZE")]
    max_leaked_growth: Option<ByteSize>,
}

impl Arguments {
    fn budgets(&self, diff: &Diff) -> Vec<Budget> {
        let used = diff.overall(|step| step.used);
        let budgets = [
            ("--max-growth", self.max_growth, used.max(diff.overall(|step| step.writable))),
            ("--max-used-growth", self.max_used_growth, used),
            ("--max-leaked-growth", self.max_leaked_growth, diff.overall(|step| step.leaked)),
        ];
        let given = budgets.into_iter().filter_map(|(option, limit, growth)| {
            Some(Budget { option, limit: limit?.as_u64(), growth })
        });
        given.collect()
    }
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let diff = compare(&arguments.cores, options, console, Digest::new)?;
    let budgets = arguments.budgets(&diff);
    let text = |out: &mut Text<'_>| {
        diff::text(out, &diff, arguments.top)?;
        budgets.iter().try_for_each(|budget| budget.text(out))
    };
    let json = || {
        let mut object = diff::json(&diff, arguments.top);
        if !budgets.is_empty() {
            object["budgets"] = budgets.iter().map(Budget::json).collect();
        }
        object
    };
    console.show_with(text, json)?;
    Ok(if budgets.iter().all(Budget::is_kept) { Status::Done } else { Status::Found })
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
        console.warn((cores.len() > 1).then_some(&name), &snapshot.findings());
    }
    let diff = differ.finish();
    console.warn(None, &diff.warnings.iter().cloned().map(Finding::Warning).collect::<Vec<_>>());
    Ok(diff)
}
