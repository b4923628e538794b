//! One open core, and the questions that concern it alone.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytesize::ByteSize;
use serde_json::Value;

use super::Reply;
use crate::analysis::gate;
use crate::analysis::leaks::{self, Suppressions};
use crate::api::{harmless, worded};
use crate::base::{Budget, Cancellation, Caveat, Context, Error, Result};
use crate::dump::Dump;
use crate::query::{Answer, Notices, Session};
use crate::render::results::{CheckResult, WhyResult};
use crate::render::{Text, json, wording};
use crate::snapshot::Snapshot;
use crate::symbols::Search;

/// As the options of the command line with these names.
#[derive(Clone, Default)]
pub struct Settings {
    pub sysroots: Vec<PathBuf>,
    pub memory_limit: Option<String>,
    /// Unlike `--no-values`, this holds for every command. Those that cannot obey are refused.
    pub hides_values: bool,
}

impl Settings {
    pub(super) fn apply(&self, cancellation: &Cancellation) -> Result<(Search, Context)> {
        let limit = self.memory_limit.as_deref().map(size).transpose()?;
        let context = Context {
            cancellation: cancellation.clone(),
            budget: limit.map_or_else(Budget::default, Budget::new),
            hides_values: self.hides_values,
            ..Context::default()
        };
        let search = Search::under(&self.sysroots);
        search.require_folders().map(|()| (search, context))
    }
}

/// Such as `10M` or `4096`.
pub(super) fn size(text: &str) -> Result<u64> {
    let refused = |_| Error::command(format!("`{text}` is no size; write one such as 4096 or 10M"));
    text.parse::<ByteSize>().map(|it| it.as_u64()).map_err(refused)
}

/// An answer is held in memory, so a larger one is refused.
#[derive(Clone, Copy)]
pub struct Limits {
    pub items: usize,
    /// Of raw memory.
    pub words: u64,
    /// A list with more items is cut short instead.
    pub cuts: bool,
}

pub struct Opened {
    session: Session,
    /// Workers of rayon do not wait for each other's stages, so whole questions take turns.
    turn: Mutex<()>,
}

impl Opened {
    pub fn open(path: &Path, settings: &Settings, cancellation: &Cancellation) -> Result<Opened> {
        let (search, context) = settings.apply(cancellation)?;
        Ok(Opened { session: Session::new(path, search, context)?, turn: Mutex::default() })
    }

    /// For a core of this very process, which a [`super::Copier`] took.
    pub fn adopt(
        (core, caveat): (File, Option<Caveat>),
        settings: &Settings,
        cancellation: &Cancellation,
    ) -> Result<Opened> {
        let (search, context) = settings.apply(cancellation)?;
        let name = PathBuf::from(format!("process {}", std::process::id()));
        let mut dump = Dump::read(&name, core, &context)?;
        dump.caveats.extend(caveat);
        let snapshots = vec![Snapshot::of(dump, &search)];
        Ok(Opened { session: Session::of(snapshots, search, context), turn: Mutex::default() })
    }

    pub fn path(&self) -> &Path {
        &self.session.current().snapshot.dump.path
    }

    /// Makes all work on it fail, until [`Opened::resume`].
    pub fn cancel(&self) {
        self.session.context.cancellation.cancel();
    }

    /// It waits for the work that was cancelled, which must not see the switch move twice.
    pub fn resume(&self) {
        let _turn = self.take_turn();
        self.session.context.cancellation.reset();
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&Snapshot) -> Result<T>) -> Result<T> {
        let (_turn, snapshot) = (self.take_turn(), &self.session.current().snapshot);
        self.session.context.check()?;
        if snapshot.dump.memory.has_changed() {
            return Err(Error::file(
                self.path(),
                "it has changed since it was opened; open it again",
            ));
        }
        let outcome = work(snapshot);
        self.session.context.check().and(outcome)
    }

    /// The program, its pid, its processor and its number of threads.
    pub fn process(&self) -> String {
        wording::process(&self.session.current().snapshot.dump)
    }

    /// What the analyses so far have found missing, damaged or guessed.
    pub fn warnings(&self) -> Result<Vec<String>> {
        self.with(|_| Ok(self.caveats()))
    }

    fn caveats(&self) -> Vec<String> {
        wording::caveats(&self.session.current().snapshot.caveats())
    }

    pub fn why(&self) -> Result<Reply> {
        self.with(why_of)
    }

    pub fn check(
        &self,
        max_leaked: &str,
        suppress: Vec<String>,
        allows_incomplete: bool,
    ) -> Result<Reply> {
        let (budget, suppressions) =
            (size(max_leaked)?, Suppressions { types: suppress, sizes: Vec::new() });
        self.with(|snapshot| {
            let shows_values = !self.session.context.hides_values;
            let check = leaks::check(snapshot, &suppressions, budget, shows_values)?;
            let (outcome, mut warnings) = (check.outcome(allows_incomplete), self.caveats());
            warnings.extend(gate::unchecked(snapshot.image()?).iter().map(wording::unchecked));
            Reply::new(CheckResult::new(&check, outcome), &warnings, |it| it.check(&check, outcome))
        })
    }

    pub fn query(&self, command: &str, limits: Limits) -> Result<Value> {
        self.answer(command, limits, |answer, said| json::answer_value(answer, said))
    }

    /// As [`Opened::query`], with the warnings beside the text.
    pub fn query_text(&self, command: &str, limits: Limits) -> Result<(String, Vec<String>)> {
        self.answer(command, limits, |answer, said| {
            Ok((Text::to_string(|it| it.answer(answer))?, said()))
        })
    }

    fn answer<T>(
        &self,
        text: &str,
        Limits { items, words, cuts }: Limits,
        render: impl FnOnce(Answer<'_>, &dyn Fn() -> Vec<String>) -> Result<T>,
    ) -> Result<T> {
        let (command, notices) = (harmless(text)?, Notices::default());
        self.with(|_| {
            let answer = match self.session.context.hides_values {
                true => self.session.answer_without_values(&command, &notices)?,
                false => self.session.answer(&command, &notices)?,
            };
            render(answer.cut(items, !cuts).within(words)?, &|| {
                [self.caveats(), worded(&notices)].concat()
            })
        })
    }
}

pub(super) fn why_of(snapshot: &Snapshot) -> Result<Reply> {
    let why = crate::analysis::why::diagnose(snapshot)?;
    Reply::new(WhyResult::new(&why), &wording::caveats(&snapshot.caveats()), |it| it.why(&why))
}
