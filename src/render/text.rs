//! Answers as text for a terminal, a pipe or a file.

use std::borrow::Cow;
use std::io::Write;

use anstyle::Style;

use crate::base::units::commas;
use crate::base::{Result, Totals};
use crate::query::answer::Unit;
use crate::query::{Answer, Permission};

pub struct Text<'w> {
    pub out: &'w mut dyn Write,
    pub color: bool,
}

pub(super) const HEADING: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();

/// Control characters and those that reorder text, which a terminal would obey.
pub(super) fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes any text safe to show as one line.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let shown = |c: char| if is_unprintable(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(shown).collect()
}

impl Text<'_> {
    /// Writes a line, escaped.
    pub fn line(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.out, "{}", escape(text))?)
    }

    pub fn styled(&mut self, style: Style, text: &str) -> Result<()> {
        let style = if self.color { style } else { Style::new() };
        Ok(writeln!(self.out, "{style}{}{style:#}", escape(text))?)
    }

    pub fn answer(&mut self, answer: Answer<'_>) -> Result<()> {
        match answer {
            Answer::Nothing => Ok(()),
            Answer::Lines(lines) => lines.iter().try_for_each(|line| self.line(line)),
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
            Answer::Path(path) => self.line(&path),
            Answer::Cores(cores) => cores.iter().try_for_each(|core| {
                let mark = if core.is_current { '*' } else { ' ' };
                self.line(&format!("{mark} {}  {}: {}", core.number, core.path, core.process))
            }),
            Answer::Why(why) => super::why::text(self, &why),
            Answer::Diff(diff) => super::diff::text(self, &diff, None),
            Answer::Comparison(comparison) => self.comparison(&comparison),
        }
    }

    /// chap's closing line.
    pub(super) fn total(&mut self, unit: Unit, Totals { count, bytes }: Totals) -> Result<()> {
        let things = match unit {
            Unit::Allocations => "allocations",
            Unit::Ranges(Permission::Writable) => "writable ranges",
            Unit::Ranges(Permission::ReadOnly) => "read-only ranges",
            Unit::Ranges(Permission::RxOnly) => "rx-only ranges",
            Unit::Ranges(Permission::Inaccessible) => "inaccessible ranges",
            Unit::Stacks => "stacks",
            Unit::Modules => "modules",
            Unit::Arenas => "arenas",
        };
        self.line(&format!("{count} {things} use {bytes:#x} ({}) bytes.", commas(bytes)))
    }
}
