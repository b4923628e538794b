//! The open cores, and the commands that concern more than one query.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use super::answer::{Answer, Comparison, CoreReport, Words};
use super::command::{Action, Command, Query};
use super::evaluate::evaluate;
use super::matcher::Matcher;
use super::{help, sets};
use crate::analysis::diff::{self, Diff};
use crate::analysis::paths::Paths;
use crate::analysis::{places, why};
use crate::base::{Addr, BitSet, Caveat, Context, Error, Result, Totals};
use crate::snapshot::Snapshot;
use crate::symbols::Search;

pub struct OpenCore {
    pub snapshot: Snapshot,
    pub(super) derived: RefCell<BitSet>,
    /// What the running command has to say about itself.
    notices: RefCell<Vec<String>>,
}

impl OpenCore {
    pub(super) fn matcher(&self, name: Option<&str>) -> Result<Matcher<'_>> {
        Matcher::new(&self.snapshot, name, &self.notices)
    }

    /// The core's caveats, and the notices given since the last call.
    pub fn caveats(&self) -> Vec<Caveat> {
        let notices = self.notices.take().into_iter().map(Caveat::Warning);
        self.snapshot.caveats().into_iter().chain(notices).collect()
    }
}

/// At least one core is always open.
pub struct Session {
    cores: Vec<OpenCore>,
    current: usize,
    search: Search,
    pub context: Context,
}

impl Session {
    pub fn new(first: &Path, search: Search, context: Context) -> Result<Session> {
        let mut session = Session { cores: Vec::new(), current: 0, search, context };
        session.open(first)?;
        Ok(session)
    }

    /// Opens a core and makes it the current one.
    pub fn open(&mut self, path: &Path) -> Result<()> {
        let snapshot = Snapshot::open(path, &self.search, &self.context)?;
        self.cores.push(OpenCore {
            snapshot,
            derived: RefCell::default(),
            notices: RefCell::default(),
        });
        self.choose(self.cores.len())
    }

    pub fn choose(&mut self, number: usize) -> Result<()> {
        self.numbered(number)?;
        self.current = number - 1;
        Ok(())
    }

    pub fn cores(&self) -> &[OpenCore] {
        &self.cores
    }

    pub fn current(&self) -> &OpenCore {
        &self.cores[self.current]
    }

    fn numbered(&self, number: usize) -> Result<&OpenCore> {
        let absent = || {
            Error::command(format!(
                "there is no core {number}; `cores` lists the {} open",
                self.cores.len()
            ))
        };
        self.cores.get(number.wrapping_sub(1)).ok_or_else(absent)
    }

    /// The result of a command. Those that only change the session or its front end have none.
    pub fn answer<'a>(&'a self, command: &'a Command) -> Result<Answer<'a>> {
        self.current().notices.borrow_mut().extend_from_slice(&command.warnings);
        let snapshot = &self.current().snapshot;
        Ok(match &command.action {
            Action::Query(query) if query.switches.all_cores => {
                Answer::Comparison(self.compare(query)?)
            }
            Action::Query(query) => evaluate(self.current(), query)?,
            Action::Path(address) => Answer::Path(path(snapshot, *address)?),
            Action::Dump { span, ascii } => {
                if snapshot.dump.memory.fault(span.start).is_some() {
                    let place = places::describe(snapshot.image()?, span.start);
                    return Err(Error::command(format!(
                        "cannot read {:x}: it {place}",
                        span.start
                    )));
                }
                Answer::Words(Words::read(&snapshot.dump, *span, *ascii))
            }
            Action::Why => Answer::Why(Box::new(why::diagnose(snapshot)?)),
            Action::Diff(pair) => Answer::Diff(self.diff(*pair)?),
            Action::Cores => Answer::Cores(self.reports()),
            Action::Help(topics) => Answer::Lines(help::help(topics)?),
            Action::Open(_)
            | Action::Use(_)
            | Action::Source(_)
            | Action::Redirect(_)
            | Action::Quit => Answer::Nothing,
        })
    }

    pub fn reports(&self) -> Vec<CoreReport> {
        let report = |(index, core): (usize, &OpenCore)| CoreReport {
            number: index + 1,
            path: core.snapshot.dump.path.display().to_string(),
            process: places::process(&core.snapshot.dump),
            is_current: index == self.current,
        };
        self.cores.iter().enumerate().map(report).collect()
    }

    fn diff(&self, pair: Option<(usize, usize)>) -> Result<Diff> {
        let cores = match pair {
            Some((before, after)) => vec![self.numbered(before)?, self.numbered(after)?],
            None => self.cores.iter().collect(),
        };
        if cores.len() < 2 {
            return Err(Error::command("`diff` needs two cores; open another with `open PATH`"));
        }
        let diff = diff::between(cores.into_iter().map(|core| &core.snapshot))?;
        self.current().notices.borrow_mut().extend(diff.warnings.iter().cloned());
        Ok(diff)
    }

    fn compare(&self, query: &Query) -> Result<Comparison> {
        let mut rows = BTreeMap::<String, Vec<Totals>>::new();
        for (index, core) in self.cores.iter().enumerate() {
            let totals: Vec<(String, Totals)> = match evaluate(core, query)? {
                Answer::Count(_, totals) => vec![("total".into(), totals)],
                Answer::Kinds(kinds, _) => {
                    kinds.iter().map(|kind| (kind.key.name(), kind.totals)).collect()
                }
                Answer::Uses(_, table, _) | Answer::Table(table, _) => {
                    table.rows.into_iter().map(|row| (row.name, row.totals)).collect()
                }
                _ => {
                    return Err(Error::command(
                        "this summary has no sizes to compare; drop `/cores all`",
                    ));
                }
            };
            for (name, totals) in totals {
                rows.entry(name).or_insert_with(|| vec![Totals::default(); self.cores.len()])
                    [index] += totals;
            }
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        let last = self.cores.len() - 1;
        rows.sort_by_key(|(_, totals)| {
            std::cmp::Reverse(((totals[last] - totals[0]).bytes, totals[last].bytes))
        });
        Ok(Comparison {
            cores: self.reports().into_iter().map(|core| core.path).collect(),
            rows,
            top: query.switches.top,
        })
    }
}

fn path(snapshot: &Snapshot, address: Addr) -> Result<String> {
    let block = sets::block_at(snapshot, address)?;
    let path = Paths::of(snapshot)?.of_block(block.id);
    let free = || {
        Error::command(format!(
            "the allocation at {:x} is free, so nothing owns it",
            block.span.start
        ))
    };
    Ok(path.ok_or_else(free)?.text)
}
