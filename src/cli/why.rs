//! `heapcore why CORE`

use std::path::PathBuf;

use clap::Args;

use super::input::{self, Children, Running, Subject};
use super::{Options, Status};
use crate::analysis::family::{self, Family};
use crate::analysis::why;
use crate::base::Result;
use crate::query::Answer;
use crate::render::results::FamilyResult;
use crate::render::wording;
use crate::repl::Console;

#[derive(Args)]
pub(super) struct Arguments {
    /// The core to explain, or a folder with a family's; - is standard input
    #[arg(required_unless_present = "pid", conflicts_with = "pid")]
    core: Option<PathBuf>,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    family: Children,
}

pub(super) fn run(
    Arguments { core, running, family }: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let context = options.context();
    let subject = match running.pid {
        Some(pid) => {
            if !family.children {
                input::mention_children(pid, &context, console)?;
            }
            options.open_running((pid, family.children), &context, console)
        }
        None => Subject::open(&core.clone().unwrap_or_default(), &options.search(), &context),
    };
    let snapshot = match subject? {
        Subject::Process(snapshot) => snapshot,
        Subject::Family(family) => return of_family(family, console),
    };
    let why = why::diagnose(&snapshot)?;
    console.warn(None, &snapshot.caveats());
    console.show(Answer::Why(Box::new(why)))?;
    // The system reclaims it all at once, faster than dropping it would.
    std::mem::forget(snapshot);
    Ok(Status::Done)
}

fn of_family(family: Family, console: &mut Console) -> Result<Status> {
    let mut told = Vec::new();
    let why = family::diagnose(family, |snapshot| input::warn(snapshot, true, &mut told, console))?;
    console.say(None, wording::family_gaps(&why.members, why.copies.is_incomplete));
    console.show_with(|text| text.family(&why), || FamilyResult::new(&why))?;
    Ok(Status::Done)
}
