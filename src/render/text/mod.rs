//! Answers as text.

mod blocks;
mod check;
mod devices;
mod diff;
mod family;
mod files;
mod gate;
mod ranges;
mod resident;
mod table;
mod tree;
mod watch;
mod why;
mod writer;

pub use writer::Text;

use super::results::{DevicesResult, LimbResult};
use super::wording;
use crate::base::Result;
use crate::query::Answer;

impl Text<'_> {
    /// What `write` writes, without colours.
    pub fn to_string(write: impl FnOnce(&mut Text<'_>) -> Result<()>) -> Result<String> {
        let mut bytes = Vec::new();
        write(&mut Text { out: &mut bytes, color: false })?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn answer(&mut self, answer: Answer<'_>) -> Result<()> {
        match answer {
            Answer::Nothing => Ok(()),
            Answer::Lines(lines) => lines.iter().try_for_each(|line| self.line(line)),
            Answer::Setup { allocators, runtimes } => {
                wording::setup(&allocators, &runtimes).iter().try_for_each(|line| self.line(line))
            }
            Answer::Count(unit, totals) => self.total(unit, totals),
            Answer::Addresses(mut all) => {
                all.try_for_each(|at| Ok(writeln!(self.out, "{:x}", at?)?))
            }
            Answer::Blocks(entries) => self.blocks(entries),
            Answer::Kinds(kinds, top) => self.kinds(&kinds, top),
            Answer::Places(mut places) => places.try_for_each(|place| self.place(&place?)),
            Answer::Words(words) => self.words(&words),
            Answer::Ranges { unit, ranges, detailed } => self.ranges(unit, &ranges, detailed),
            Answer::Uses(unit, table, top) => self.uses(unit, &table, top),
            Answer::Stacks { stacks, detailed } => self.stacks(&stacks, detailed),
            Answer::Modules { modules, detailed } => self.modules(&modules, detailed),
            Answer::Arenas(arenas) => self.arenas(&arenas),
            Answer::Threads(threads) => self.threads(&threads),
            Answer::Signatures(counts) => self.signatures(&counts),
            Answer::StringUsers(users) => self.string_users(&users),
            Answer::Table(table, top) => self.table(&table, top),
            Answer::Path(path) => self.line(&path.to_string()),
            Answer::Cores(cores) => cores.iter().try_for_each(|core| {
                let mark = if core.is_current { '*' } else { ' ' };
                self.line(&format!(
                    "{mark} {}  {}: {}",
                    core.number,
                    core.dump.path.display(),
                    wording::process(core.dump)
                ))
            }),
            Answer::Tree(path, top, devices) => self.tree(&LimbResult::new(path, &top, &devices)),
            Answer::Devices(summary) => self.devices(&DevicesResult::new(&summary)),
            Answer::DeviceBlocks { blocks, is_described } => {
                self.device_blocks(blocks, is_described)
            }
            Answer::Value(value) => self.line(&value.to_string()),
            Answer::Why(why) => self.why(&why),
            Answer::Diff(diff) => self.diff(&diff, None),
            Answer::Comparison(comparison) => self.comparison(&comparison),
        }
    }
}
