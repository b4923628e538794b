//! `heapcore CORE...`: the command language, or with `-t` the check for truncation.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;

use super::input::{Children, Running};
use super::{Options, Status};
use crate::base::{Error, Result};
use crate::dump::Dump;
use crate::query::{Session, vocabulary};
use crate::render::Text;
use crate::render::results::TruncationResult;
use crate::repl::{Console, Runner, interact};
use crate::subject::Subject;

#[derive(Args)]
pub(super) struct Arguments {
    /// Cores to open, plain or compressed, or a folder with a family's; - is standard input
    #[arg(value_name = "CORE", required_unless_present = "pid")]
    cores: Vec<PathBuf>,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    family: Children,
    /// Run this command and exit; may be repeated
    #[arg(short, long = "command", value_name = "CMD")]
    commands: Vec<String>,
    /// Only check whether the core is truncated; exit 1 if it is
    #[arg(short, conflicts_with_all = ["commands", "pid"])]
    truncation: bool,
}

impl Arguments {
    /// A first "core" that is no file but is much like a subcommand was meant as one.
    pub fn refuse_mistyped<'a>(&self, subcommands: impl Iterator<Item = &'a str>) -> Result<()> {
        let typed = self.cores.first().filter(|core| self.cores.len() > 1 && !core.exists());
        let typed = typed
            .and_then(|core| core.to_str())
            .filter(|word| word.chars().all(char::is_alphabetic));
        typed.map_or(Ok(()), |word| {
            Err(vocabulary::unknown("file or subcommand", word, subcommands))
        })
    }

    pub fn is_interactive(&self) -> bool {
        self.commands.is_empty() && !self.truncation && io::stdin().is_terminal()
    }

    pub fn is_empty(&self) -> bool {
        self.cores.is_empty()
            && self.running.pid.is_none()
            && self.commands.is_empty()
            && !self.truncation
    }
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let Arguments { cores, running, family, commands, truncation } = arguments;
    if *truncation {
        let truncated = cores
            .iter()
            .map(|core| is_truncated(core, options, console))
            .collect::<Result<Vec<_>>>()?;
        return Ok(if truncated.contains(&true) { Status::Found } else { Status::Done });
    }
    if commands.is_empty() && cores.iter().any(|core| core == Path::new("-")) {
        return Err(Error::command(
            "standard input cannot hold both a core and commands; give the commands with -c",
        ));
    }
    let (context, mut snapshots) = (options.context(), Vec::new());
    let search = options.search().for_several();
    for core in cores {
        snapshots.extend(Subject::open(core, &search, &context)?.into_snapshots());
    }
    if let Some(pid) = running.pid {
        snapshots.extend(
            options.open_running((pid, family.children), &context, console)?.into_snapshots(),
        );
    }
    let session = Session::of(snapshots, options.search(), context);

    let mut runner = Runner::new(session, console);
    let is_interactive = arguments.is_interactive();
    if is_interactive {
        interact(&mut runner)?;
    } else if commands.is_empty() {
        runner.warn();
        runner.run_stream(io::stdin().lock())?;
    } else {
        commands.iter().try_for_each(|command| runner.run_script(command))?;
    }
    let status = if runner.has_failed && !is_interactive { Status::Failed } else { Status::Done };
    // The system reclaims it all at once, faster than dropping it would.
    std::mem::forget(runner);
    Ok(status)
}

fn is_truncated(core: &Path, options: &Options, console: &mut Console) -> Result<bool> {
    let truncation = Dump::open(core, &options.context())?.truncation;
    // chap says it on standard error.
    let say = |cut| Text { out: &mut io::stderr(), color: false }.truncated(core, cut);
    console.show_with(|_| truncation.map_or(Ok(()), say), || TruncationResult::new(truncation))?;
    Ok(truncation.is_some())
}
