//! `heapcore report CORE... -o F.html`

use std::path::PathBuf;

use clap::Args;

use super::export::{Privacy, announce, spare};
use super::input::{self, Children, Running, Subject};
use super::{Options, Status, diff};
use crate::analysis::diff::Moment;
use crate::analysis::digest::Digest;
use crate::analysis::portrait::Portrait;
use crate::base::{Result, output};
use crate::capture::cores_in;
use crate::render::report;
use crate::repl::Console;

#[derive(Args)]
pub(super) struct Arguments {
    /// Cores, or folders with a family's, earliest first; the page shows the last, and the growth up to it. With --pid, that comes last
    #[arg(value_name = "CORE", required_unless_present = "pid")]
    cores: Vec<PathBuf>,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    family: Children,
    /// The page to write
    #[arg(short, long, value_name = "F.html")]
    output: PathBuf,
    #[command(flatten)]
    privacy: Privacy,
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let Arguments { cores, running, family, output, privacy } = arguments;
    for core in cores {
        let members = if core.is_dir() { cores_in(core)? } else { Vec::new() };
        members.iter().chain([core]).try_for_each(|core| spare(core, output))?;
    }
    // Every analysis heeds this, whichever of them the page comes to show.
    let mut context = options.context();
    context.hides_values |= !privacy.include_values;
    if let Some(pid) = running.pid.filter(|_| !family.children) {
        input::mention_children(pid, &context, console)?;
    }
    let inputs = (&cores[..], running.pid.map(|pid| (pid, family.children)));
    output::write_whole(output, |out| {
        let (mut portrait, mut left) = (None, cores.len() + running.pid.iter().len());
        let diff =
            diff::compare(inputs, (options, &context), console, |subject, earlier, console| {
                left -= 1;
                match left {
                    0 => portray(subject, earlier, &mut portrait, console),
                    _ => diff::moment(subject, earlier, true, console, &mut Digest::new),
                }
            })?;
        portrait.iter().try_for_each(|last| {
            report::write(out, last, &diff, console.pending(), !context.hides_values)
        })
    })?;
    announce(console, std::slice::from_ref(output))
}

/// Makes the last moment, and its portrait while its cores are open.
fn portray(
    subject: Subject,
    earlier: Option<&Moment>,
    portrait: &mut Option<Portrait>,
    console: &mut Console,
) -> Result<Moment> {
    let Subject::Family(family) = subject else {
        return diff::moment(subject, earlier, earlier.is_some(), console, &mut |snapshot| {
            let digest = Digest::new(snapshot)?;
            *portrait = Some(Portrait::new(snapshot, &digest)?);
            Ok(digest)
        });
    };
    let mut told = Vec::new();
    let (made, moment) = Portrait::of_family(family, earlier.is_some(), |snapshot| {
        input::warn(snapshot, true, &mut told, console);
    })?;
    *portrait = Some(made);
    Ok(moment)
}
