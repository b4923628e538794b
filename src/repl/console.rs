//! Standard output for results, and standard error for everything else.

use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::base::{Caveat, Error, Result};
use crate::query::Answer;
use crate::render::results::ErrorResult;
use crate::render::{self, Text, wording};

const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const ERROR: Style = AnsiColor::Red.on_default().bold();

pub struct Console {
    pub json: bool,
    /// Nobody reads standard output any more.
    pub is_closed: bool,
    quiet: bool,
    /// Each warning is printed once.
    said: FxHashSet<String>,
    /// The warnings that go with the next result in JSON.
    pending: Vec<String>,
}

impl Console {
    pub fn new(json: bool, quiet: bool) -> Console {
        Console { json, is_closed: false, quiet, said: FxHashSet::default(), pending: Vec::new() }
    }

    /// `core` says which core the caveats are about, where there are several.
    pub fn warn(&mut self, core: Option<&str>, caveats: &[Caveat]) {
        self.say(core, wording::caveats(caveats));
    }

    /// As [`Console::warn`], for what is worded already.
    pub fn say(&mut self, core: Option<&str>, warnings: impl IntoIterator<Item = String>) {
        for message in warnings {
            let message = core.map(|core| format!("{core}: {message}")).unwrap_or(message);
            if !self.quiet && self.said.insert(message.clone()) {
                print_aside(WARNING, "warning", &message);
            }
            self.pending.push(message);
        }
    }

    /// All that was said since the last result.
    pub fn pending(&self) -> &[String] {
        &self.pending
    }

    /// For warnings that go with no result.
    pub fn forget_pending(&mut self) {
        self.pending.clear();
    }

    pub fn fail(&mut self, error: &Error) {
        self.forget_pending();
        if self.json && !matches!(error, Error::Output(_)) {
            // Standard error has the message too, should this fail.
            let _ = render::json::write(
                &mut io::stdout(),
                ErrorResult { error: error.to_string() },
                &[],
            );
        }
        print_error(&error.to_string());
    }

    pub fn show(&mut self, answer: Answer<'_>) -> Result<()> {
        with_stdout(|out, color| self.write(out, color, answer))
    }

    pub fn write(&mut self, out: &mut dyn Write, color: bool, answer: Answer<'_>) -> Result<()> {
        let warnings = std::mem::take(&mut self.pending);
        if self.json {
            render::json::write_answer(out, answer, &warnings)
        } else {
            Text { out, color }.answer(answer)
        }
    }

    /// Shows a result that is no [`Answer`], in whichever form was asked for.
    pub fn show_with<R: Serialize>(
        &mut self,
        text: impl FnOnce(&mut Text<'_>) -> Result<()>,
        json: impl FnOnce() -> R,
    ) -> Result<()> {
        let warnings = std::mem::take(&mut self.pending);
        let shown = with_stdout(|out, color| {
            if self.json {
                render::json::write(out, json(), &warnings)
            } else {
                text(&mut Text { out, color })
            }
        });
        match shown {
            // The exit status of a check must not depend on whether anyone reads its output.
            Err(Error::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => {
                self.is_closed = true;
                Ok(())
            }
            outcome => outcome,
        }
    }
}

fn with_stdout(write: impl FnOnce(&mut dyn Write, bool) -> Result<()>) -> Result<()> {
    let color = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let mut out = BufWriter::with_capacity(32 << 10, io::stdout().lock());
    write(&mut out, color)?;
    Ok(out.flush()?)
}

pub fn print_error(message: &str) {
    print_aside(ERROR, "error", message);
}

fn print_aside(style: Style, kind: &str, message: &str) {
    // There is nowhere left to report a failure to write here.
    let _ = writeln!(anstream::stderr(), "{style}{kind}:{style:#} {}", render::escape(message));
}
