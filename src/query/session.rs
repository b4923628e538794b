//! The open cores, and the commands that concern more than one query.

use std::collections::BTreeMap;
use std::path::Path;

use super::answer::{Answer, Comparison, CoreReport, Words};
use super::command::{Action, Command, Query};
use super::evaluate::evaluate;
use super::scope::{Notice, Notices, OpenCore};
use super::{dig, help, sets};
use crate::analysis::devices::Describer;
use crate::analysis::diff::{self, Diff};
use crate::analysis::paths::{self, Paths};
use crate::analysis::{Subject, why};
use crate::base::{Addr, Context, Error, Result, Span, Totals};
use crate::dump::{Dump, Fault};
use crate::snapshot::Snapshot;
use crate::symbols::Search;

/// At least one core is always open.
pub struct Session {
    cores: Vec<OpenCore>,
    current: usize,
    search: Search,
    pub context: Context,
}

impl Session {
    pub fn new(first: &Path, search: Search, context: Context) -> Result<Session> {
        Ok(Session::of(vec![Snapshot::open(first, &search, &context)?], search, context))
    }

    /// The first is the current one.
    pub fn of(snapshots: Vec<Snapshot>, search: Search, context: Context) -> Session {
        Session {
            cores: snapshots.into_iter().map(OpenCore::new).collect(),
            current: 0,
            search,
            context,
        }
    }

    /// Opens a core and makes it the current one.
    pub fn open(&mut self, path: &Path) -> Result<()> {
        let snapshot = Snapshot::open(path, &self.search, &self.context)?;
        self.cores.push(OpenCore::new(snapshot));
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
    pub fn answer<'a>(&'a self, command: &'a Command, notices: &'a Notices) -> Result<Answer<'a>> {
        let scope = self.current().scope(self.current, notices);
        let snapshot = scope.snapshot;
        command.warnings.iter().for_each(|warning| scope.notify(Notice::Usage(warning.clone())));
        Ok(match &command.action {
            Action::Query(query) if query.switches.all_cores => {
                Answer::Comparison(self.compare(query, notices)?)
            }
            Action::Query(query) => evaluate(scope, query)?,
            Action::Path(target) => Answer::Path(path(snapshot, scope.address(target)?)?),
            Action::Dump { start, size, ascii } => {
                let start = readable(&snapshot.dump, scope.address(start)?)?;
                Answer::Words(Words::read(&snapshot.dump, Span::sized(start, *size), *ascii))
            }
            Action::Tree { path, depth, device } => {
                dig::tree(snapshot, path, *depth, device.as_deref())?
            }
            Action::Print(path) => dig::print(snapshot, path)?,
            Action::Why => Answer::Why(Box::new(why::diagnose(snapshot)?)),
            Action::Diff(pair) => {
                let diff = self.diff(*pair)?;
                diff.mismatches.iter().for_each(|it| scope.notify(Notice::Mismatch(it.clone())));
                Answer::Diff(diff)
            }
            Action::Cores => Answer::Cores(self.reports()),
            Action::Help(topics) => Answer::Lines(help::help(topics)?),
            Action::Open(_)
            | Action::Use(_)
            | Action::Source(_)
            | Action::Redirect(_)
            | Action::Quit => Answer::Nothing,
        })
    }

    pub fn reports(&self) -> Vec<CoreReport<'_>> {
        let cores = self.cores.iter().map(|core| &*core.snapshot.dump).enumerate();
        cores
            .map(|(index, dump)| CoreReport {
                number: index + 1,
                dump,
                is_current: index == self.current,
            })
            .collect()
    }

    fn diff(&self, pair: Option<(usize, usize)>) -> Result<Diff> {
        let cores = match pair {
            Some((before, after)) => vec![self.numbered(before)?, self.numbered(after)?],
            None => self.cores.iter().collect(),
        };
        if cores.len() < 2 {
            return Err(Error::command("`diff` needs two cores; open another with `open FILE`"));
        }
        diff::between(cores.into_iter().map(|core| &*core.snapshot))
    }

    fn compare(&self, query: &Query, notices: &Notices) -> Result<Comparison> {
        let mut rows = BTreeMap::<Subject, Vec<Totals>>::new();
        for (index, core) in self.cores.iter().enumerate() {
            let totals: Vec<(Subject, Totals)> = match evaluate(core.scope(index, notices), query)?
            {
                Answer::Count(_, totals) => vec![(Subject::Total, totals)],
                Answer::Kinds(kinds, _) => {
                    kinds.iter().map(|kind| (kind.key.subject(), kind.totals)).collect()
                }
                Answer::Devices(all) => all
                    .devices
                    .into_iter()
                    .map(|it| (Subject::Name(it.name.as_str().into()), it.allocated()))
                    .collect(),
                Answer::Uses(_, table, _) | Answer::Table(table, _) => table.by_subject(),
                _ => {
                    return Err(Error::command(
                        "this summary has no sizes to compare; drop `/cores all`",
                    ));
                }
            };
            for (subject, totals) in totals {
                rows.entry(subject).or_insert_with(|| vec![Totals::default(); self.cores.len()])
                    [index] += totals;
            }
        }
        Ok(Comparison {
            cores: self.cores.iter().map(|core| core.snapshot.dump.path.clone()).collect(),
            rows: rows.into_iter().collect(),
            top: query.switches.top,
        })
    }
}

fn path(snapshot: &Snapshot, address: Addr) -> Result<paths::Path> {
    if let Some((device, index)) = snapshot.devices()?.block_at(address) {
        let ownerless =
            || Error::command(format!("nothing is known to own {address:x} on {}", device.name));
        return Describer::new(snapshot)?.report(device, index)?.path.ok_or_else(ownerless);
    }
    let block = sets::block_at(snapshot, address)?;
    let path = Paths::of(snapshot)?.of_block(block.id);
    let free = || {
        Error::command(format!(
            "the allocation at {:x} is free, so nothing owns it",
            block.span.start
        ))
    };
    path.ok_or_else(free)
}

fn readable(dump: &Dump, address: Addr) -> Result<Addr> {
    let cause = match dump.memory.fault(address) {
        None => return Ok(address),
        Some(Fault::Unmapped) => "is not mapped",
        Some(Fault::NotDumped) => "was left out of the core",
        Some(Fault::Truncated) => "was lost when the core was cut short",
    };
    Err(Error::command(format!("cannot read {address:x}: it {cause}; try `describe {address:x}`")))
}
