//! The prompt, through a real terminal.

use std::path::Path;
use std::process::Command;

use rexpect::session::{PtySession, spawn_command};

use crate::support::*;

fn start(state: &Path) -> PtySession {
    require(Path::new("/dev/ptmx").exists(), "pseudo-terminals");
    let mut command = Command::new(HEAPCORE);
    command.arg(fixture("cores/first.core.zst")).env("XDG_STATE_HOME", state).env("TERM", "xterm");
    let mut terminal = spawn_command(command, Some(120_000)).unwrap();
    terminal.exp_string("is a core of /usr/bin/python3 ").unwrap();
    terminal.exp_string("chap> ").unwrap();
    terminal
}

/// Types `keys`, then waits for `answer` and the next prompt.
fn converse(terminal: &mut PtySession, keys: &str, answer: &str) {
    terminal.send(keys).unwrap();
    terminal.flush().unwrap();
    terminal.exp_string(answer).unwrap();
    terminal.exp_string("chap> ").unwrap();
}

#[apply(trial)]
fn the_prompt_completes_helps_suggests_and_remembers() {
    let state = tempfile::tempdir().unwrap();
    let mut terminal = start(state.path());
    converse(&mut terminal, "summ\twrit\t\r", "for use: python arena");
    converse(&mut terminal, "print __mai\t.__nam\t\r", "'__main__'");
    converse(&mut terminal, "cuont used\r", "did you mean `count`?");
    converse(&mut terminal, "help count\r", "Example: count used");
    let start_core = fixture("cores/start.core.zst");
    converse(&mut terminal, &format!("open {}\r", start_core.display()), "[start.core.zst] ");
    converse(&mut terminal, "count stacks\r", "1 stacks use");
    terminal.send_control('d').unwrap();
    terminal.exp_eof().unwrap();

    const UP: &str = "\x1b[A";
    converse(&mut start(state.path()), &format!("{UP}\r"), "1 stacks use");
}

#[apply(trial)]
fn ctrl_c_cancels_a_command_and_not_the_program() {
    let state = tempfile::tempdir().unwrap();
    let mut terminal = start(state.path());
    // The slowest verb, with the most output, so that it is still running when the key comes.
    terminal.send_line("explain allocations /showUpTo 100000").unwrap();
    terminal.exp_string("allocation at").unwrap();
    converse(&mut terminal, "\x03", "cancelled");
    converse(&mut terminal, "count stacks\r", "1 stacks use");
    terminal.send_control('d').unwrap();
    terminal.exp_eof().unwrap();
}
