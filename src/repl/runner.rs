//! Carries out one command after another, going on past those that fail.

use std::io::{BufRead, ErrorKind};
use std::path::{Path, PathBuf};

use super::Console;
use crate::base::{Error, Result, output};
use crate::query::script::{self, Joiner};
use crate::query::{Action, Answer, Command, Notices, Session, parse};
use crate::render::wording;

/// Deeper than this, a script is surely reading itself.
const MAX_SOURCE_DEPTH: usize = 32;

pub struct Runner<'c> {
    pub session: Session,
    console: &'c mut Console,
    redirects: bool,
    source_depth: usize,
    pub has_failed: bool,
    pub has_quit: bool,
}

impl<'c> Runner<'c> {
    pub fn new(session: Session, console: &'c mut Console) -> Runner<'c> {
        Runner {
            session,
            console,
            redirects: false,
            source_depth: 0,
            has_failed: false,
            has_quit: false,
        }
    }

    /// Fails only where the commands after this one should not run either.
    pub fn run(&mut self, command: &str) -> Result<()> {
        match parse(command).and_then(|command| self.execute(&command)) {
            Err(error @ (Error::Output(_) | Error::Cancelled)) => return Err(error),
            Err(error) => self.fail(&error),
            Ok(()) => {}
        }
        Ok(())
    }

    pub fn fail(&mut self, error: &Error) {
        self.has_failed = true;
        self.console.fail(error);
    }

    pub fn run_script(&mut self, text: &str) -> Result<()> {
        self.run_lines(
            text.split('\n')
                .flat_map(|line| line.trim_end().split('\r'))
                .map(|line| Ok(line.to_owned())),
        )
    }

    /// Answers each line as it comes, so that another program can hold a conversation.
    pub fn run_stream(&mut self, mut input: impl BufRead) -> Result<()> {
        let unreadable = |cause: std::io::Error| Error::file(Path::new("standard input"), cause);
        if matches!(input.fill_buf().map_err(unreadable)?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            let mut bytes = Vec::new();
            input.read_to_end(&mut bytes).map_err(unreadable)?;
            return self.run_script(&script::decode(&bytes));
        }
        let lines = input.split(b'\n').flat_map(|line| match line {
            Ok(bytes) => script::decode(&bytes)
                .trim_end()
                .split('\r')
                .map(|line| Ok(line.to_owned()))
                .collect(),
            Err(cause) => vec![Err(unreadable(cause))],
        });
        self.run_lines(lines)
    }

    fn run_lines(&mut self, mut lines: impl Iterator<Item = Result<String>>) -> Result<()> {
        let mut joiner = Joiner::default();
        while !self.has_quit {
            self.session.context.check()?;
            let Some(line) = lines.next().transpose()? else {
                return joiner.finish().map_or(Ok(()), |command| self.run(&command));
            };
            joiner.push(&line).map_or(Ok(()), |command| self.run(&command))?;
        }
        Ok(())
    }

    fn execute(&mut self, command: &Command) -> Result<()> {
        match &command.action {
            Action::Open(path) => self.session.open(path)?,
            Action::Use(number) => self.session.choose(*number)?,
            Action::Redirect(on) => self.redirects = *on,
            Action::Source(path) => return self.source(path),
            Action::Quit => self.has_quit = true,
            _ => {}
        }
        let notices = Notices::default();
        let answer = self.session.answer(command, &notices);
        warn(&self.session, &notices, self.console);
        let answer = answer?;
        let is_result = !matches!(command.action, Action::Help(_) | Action::Cores)
            && !matches!(answer, Answer::Nothing);
        if is_result && (self.redirects || command.wants_file) {
            let path = beside(&self.session.current().snapshot.dump.path, &command.file_suffix);
            output::write_whole(&path, |out| self.console.write(out, false, answer))?;
            self.console.show(Answer::Lines(vec![wording::redirected(&path)]))?;
        } else {
            self.console.show(answer)?;
        }
        // A streamed answer runs stages of its own.
        warn(&self.session, &notices, self.console);
        self.console.forget_pending();
        Ok(())
    }

    fn source(&mut self, path: &Path) -> Result<()> {
        if self.source_depth == MAX_SOURCE_DEPTH {
            self.has_quit = true;
            return Err(Error::file(
                path,
                format!("scripts are nested {MAX_SOURCE_DEPTH} deep; does this one read itself?"),
            ));
        }
        let bytes = std::fs::read(path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::file(path, "there is no such script"),
            _ => Error::file(path, cause),
        })?;
        self.source_depth += 1;
        let outcome = self.run_script(&script::decode(&bytes));
        self.source_depth -= 1;
        outcome
    }

    pub fn warn(&mut self) {
        warn(&self.session, &Notices::default(), self.console);
        self.console.forget_pending();
    }
}

fn warn(session: &Session, notices: &Notices, console: &mut Console) {
    let notices = notices.take();
    for (index, core) in session.cores().iter().enumerate() {
        let name =
            (session.cores().len() > 1).then(|| core.snapshot.dump.path.display().to_string());
        console.warn(name.as_deref(), &core.snapshot.caveats());
        let own = notices.iter().filter(|(about, _)| *about == index);
        console.say(name.as_deref(), own.map(|(_, notice)| wording::notice(notice)));
    }
}

/// `CORE.SUFFIX`, cut to the longest name that a file system takes.
fn beside(core: &Path, suffix: &str) -> PathBuf {
    const NAME_MAX: usize = 255;
    let mut name = core.file_name().unwrap_or_default().to_owned();
    name.push(".");
    name.push(&suffix[..suffix.floor_char_boundary(NAME_MAX.saturating_sub(name.len()))]);
    core.with_file_name(name)
}
