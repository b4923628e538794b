//! `heapcore completions SHELL` and `heapcore man`, both made from the definition of the arguments.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::Status;
use crate::base::Result;
use crate::query::vocabulary::{COMMANDS, SETS, SWITCHES, Word};

pub(super) fn completions(mut program: Command, shell: Shell) -> Result<Status> {
    // The generator panics if its writer fails, as a closed pipe would.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "heapcore", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::Done)
}

pub(super) fn page(mut command: Command) -> Result<Status> {
    let out = &mut io::stdout().lock();
    let program = Man::new(command.clone());
    program.render_title(out)?;
    program.render_name_section(out)?;
    program.render_synopsis_section(out)?;
    program.render_options_section(out)?;

    let mut roff = Roff::new();
    roff.control("SH", ["SUBCOMMANDS"]);
    for task in command.get_subcommands_mut() {
        task.build();
        let usage = task.render_usage().to_string().replace("Usage: ", "heapcore ");
        entry(&mut roff, &usage, &task.get_about().map(ToString::to_string).unwrap_or_default());
        roff.control("RS", []);
        for option in task.get_arguments().filter(|argument| argument.get_id() != "help") {
            entry(
                &mut roff,
                &option.to_string(),
                &option.get_help().map(ToString::to_string).unwrap_or_default(),
            );
        }
        roff.control("RE", []);
    }
    section(&mut roff, "COMMANDS", COMMANDS);
    section(&mut roff, "SETS", SETS);
    section(&mut roff, "SWITCHES", SWITCHES);
    roff.to_writer(out)?;
    program.render_extra_section(out)?;
    Ok(Status::Done)
}

fn section<T>(roff: &mut Roff, title: &str, words: &[Word<T>]) {
    roff.control("SH", [title]);
    words
        .iter()
        .for_each(|word| entry(roff, &format!("{} {}", word.name, word.arguments), word.help));
}

fn entry(roff: &mut Roff, term: &str, help: &str) {
    roff.control("TP", []).text([bold(term)]).text([roman(help)]);
}
