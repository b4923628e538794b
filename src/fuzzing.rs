//! Entry points for the fuzz targets in `tests/fuzz`. Other builds leave them out.

use std::hint::black_box;
use std::path::Path;

use crate::analysis::leaks::{self, Suppressions};
use crate::base::Result;
use crate::dump::Dump;
use crate::query::script::{self, Joiner};
use crate::query::{Session, parse};
use crate::render::{self, Text};
use crate::symbols::Search;

/// A command that prints more ends as if its pipe were closed.
const OUTPUT: usize = 64 << 10;

/// Opens a core, and reads the ends of each mapping.
pub fn read(path: &Path) {
    let Ok(Dump { memory, .. }) = Dump::open(path, &Default::default()) else { return };
    for span in memory.mappings().iter().map(|mapping| mapping.span) {
        black_box(memory.words(span).next());
        black_box((memory.fault(span.end - 1), memory.c_string(span.end - 1, 8)));
    }
}

/// An open core. Commands that would touch files do nothing.
pub struct Core(Session);

impl Core {
    /// `None` if the file is refused.
    pub fn open(path: &Path) -> Option<Core> {
        Session::new(path, Search::default(), Default::default()).ok().map(Core)
    }

    /// Runs a script, and renders the answers.
    pub fn run(&self, script: &[u8], json: bool) {
        let (script, mut joiner) = (script::decode(script), Joiner::default());
        for command in script.lines().filter_map(|line| joiner.push(line)) {
            black_box(self.answer(&command, json).map_err(|error| error.to_string()).err());
        }
    }

    /// As `heapcore check`.
    pub fn check(&self) {
        let none = Suppressions { types: Vec::new(), sizes: Vec::new() };
        let check = leaks::check(&self.0.current().snapshot, &none, 0, true);
        black_box(
            check.ok().map(|check| render::results::CheckResult::new(&check, check.outcome(false))),
        );
    }

    fn answer(&self, command: &str, json: bool) -> Result<()> {
        let command = parse(command)?;
        let notices = Default::default();
        let answer = self.0.answer(&command, &notices);
        black_box(self.0.current().snapshot.caveats());
        let out = &mut &mut vec![0; OUTPUT][..];
        if json {
            render::json::write_answer(out, answer?, &[])
        } else {
            Text { out, color: false }.answer(answer?)
        }
    }
}
