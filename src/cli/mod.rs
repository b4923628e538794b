//! The command line: one file for each subcommand.

mod capture;
mod check;
mod commands;
mod diff;
mod export;
mod input;
mod interruption;
mod manual;
mod mcp;
mod options;
mod report;
mod schedule;
mod status;
mod watch;
mod why;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use mcp::McpRequest;
use options::Options;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use status::Status;

use crate::base::{Error, Result};
use crate::repl::Console;

const USAGE: &str = "\
heapcore [OPTIONS] <CORE>... [-c <CMD>]...
       heapcore [OPTIONS] --pid <PID> [-c <CMD>]...
       heapcore [OPTIONS] <COMMAND> ...";

const EXAMPLES: &str = "\
Examples:
  heapcore why app.core                    where the memory is, and what holds it
  heapcore why --pid 4242 --children       the same for a running process and its workers
  heapcore watch 4242                      whether it grows, and where
  heapcore diff before.core after.core     what grew
  heapcore app.core                        explore; type `help` at the prompt
  heapcore app.core -c 'count leaked'      run one command

Exit status: 0 done; 1 a check found something; 2 wrong usage, unreadable input or a failed command.";

/// Says where a Linux process's memory is, whether it leaks and which variable holds it, from a core.
#[derive(Parser)]
#[command(name = "heapcore", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(subcommand_negates_reqs = true, override_usage = USAGE)]
struct Cli {
    #[command(subcommand)]
    task: Option<Task>,
    #[command(flatten)]
    commands: commands::Arguments,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Task {
    /// Say on one screen where the memory is, and what holds it
    Why(why::Arguments),
    /// Say what changed between consecutive cores, and why
    Diff(diff::Arguments),
    /// Look for leaks and heap corruption; exit 1 if there are any
    Check(check::Arguments),
    /// Take a core of a running process, which then goes on
    Capture(capture::Arguments),
    /// Follow a running process, and say whether it leaks or warms up
    Watch(watch::Arguments),
    /// Write one self-contained HTML page
    Report(report::Arguments),
    /// Write a pprof profile or Parquet tables
    Export(export::Arguments),
    /// Answer an MCP client over standard input and output; needs heapcore[mcp] from pip
    Mcp(mcp::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
}

/// Runs the `heapcore` program with this process's arguments.
pub fn main() -> ExitCode {
    ExitCode::from(run_with(std::env::args_os()))
}

/// The same with other arguments, the program's name first. It takes the process for its own.
pub fn run_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = Cli::parse_from(arguments);
    let mut console = Console::new(cli.options.json, cli.options.quiet);
    let status = run(cli, &mut console).unwrap_or_else(|error| match error {
        Error::Output(cause) if cause.kind() == ErrorKind::BrokenPipe => Status::Done,
        error => {
            console.fail(&error);
            Status::Failed
        }
    });
    status as u8
}

/// `None` unless the arguments are a valid `heapcore mcp`.
pub fn mcp_request(arguments: &[OsString]) -> Option<McpRequest> {
    match Cli::try_parse_from(arguments).ok()? {
        Cli { task: Some(Task::Mcp(own)), commands, options } if commands.is_empty() => {
            options.search().require_folders().ok().map(|()| own.request(&options))
        }
        _ => None,
    }
}

fn run(Cli { task, commands, options }: Cli, console: &mut Console) -> Result<Status> {
    options.apply()?;
    match task {
        // At the prompt Ctrl-C cancels one command.
        None if commands.is_interactive() => interruption::watch(&[SIGTERM, SIGHUP])?,
        None | Some(Task::Report(_) | Task::Export(_)) => {
            interruption::watch(&[SIGINT, SIGTERM, SIGHUP])?
        }
        Some(_) => {}
    }
    match task {
        None => {
            commands
                .refuse_mistyped(Cli::command().get_subcommands().map(clap::Command::get_name))?;
            commands::run(&commands, &options, console)
        }
        Some(_) if !commands.is_empty() => Err(Error::command(
            "a subcommand comes before its cores or --pid, as in `heapcore why CORE`, and takes no -c or -t",
        )),
        Some(Task::Why(arguments)) => why::run(&arguments, &options, console),
        Some(Task::Diff(arguments)) => diff::run(&arguments, &options, console),
        Some(Task::Check(arguments)) => check::run(&arguments, &options, console),
        Some(Task::Capture(arguments)) => capture::run(&arguments, &options.context(), console),
        Some(Task::Watch(arguments)) => watch::run(&arguments, &options, console),
        Some(Task::Report(arguments)) => report::run(&arguments, &options, console),
        Some(Task::Export(arguments)) => export::run(&arguments, &options, console),
        Some(Task::Mcp(_)) => mcp::refuse(),
        Some(Task::Completions { shell }) => manual::completions(Cli::command(), shell),
        Some(Task::Man) => manual::page(Cli::command()),
    }
}
