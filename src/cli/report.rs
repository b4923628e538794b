//! `heapcore report CORE... -o F.html`

use std::path::PathBuf;

use clap::Args;

use super::export::{Privacy, announce, spare};
use super::input::Running;
use super::{Options, Status, diff};
use crate::analysis::portrait::Portrait;
use crate::base::{Error, Result, output};
use crate::render::report;
use crate::repl::Console;

#[derive(Args)]
pub(super) struct Arguments {
    /// Cores, earliest first; the page shows the last, and the growth up to it. With --pid, that comes last
    #[arg(value_name = "CORE", required_unless_present = "pid")]
    cores: Vec<PathBuf>,
    #[command(flatten)]
    running: Running,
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
    let Arguments { cores, running, output, privacy } = arguments;
    cores.iter().try_for_each(|core| spare(core, output))?;
    if let Some(folder) = cores.iter().find(|core| core.is_dir()) {
        return Err(Error::file(folder, "this is a folder; name a core file in it"));
    }
    output::write_whole(output, |out| {
        let (mut portrait, mut left) = (None, cores.len() + running.pid.iter().len());
        let diff = diff::compare(cores, running.pid, options, console, |snapshot| {
            let digest = privacy.digest(snapshot)?;
            left -= 1;
            portrait = (left == 0).then(|| Portrait::new(snapshot, &digest)).transpose()?;
            Ok(digest)
        })?;
        portrait.iter().try_for_each(|last| report::write(out, last, &diff, privacy.include_values))
    })?;
    announce(console, std::slice::from_ref(output))
}
