//! Writes lines for a terminal, a pipe or a file.

use std::io::Write;

use anstyle::Style;

use crate::base::units::commas;
use crate::base::{Result, Totals};
use crate::query::Permission;
use crate::query::answer::Unit;
use crate::render::escape;

pub struct Text<'w> {
    pub out: &'w mut dyn Write,
    pub color: bool,
}

pub(super) const HEADING: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();

impl Text<'_> {
    /// Writes a line, escaped.
    pub fn line(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.out, "{}", escape(text))?)
    }

    pub fn styled(&mut self, style: Style, text: &str) -> Result<()> {
        let style = if self.color { style } else { Style::new() };
        Ok(writeln!(self.out, "{style}{}{style:#}", escape(text))?)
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
