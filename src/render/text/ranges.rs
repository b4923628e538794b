//! Ranges, stacks, modules, arenas and threads as text, in chap's line formats where it has them.

use super::writer::{HEADING, Text};
use crate::allocators::Allocator;
use crate::analysis::Table;
use crate::analysis::places::RangeReport;
use crate::analysis::ranges::{ArenaReport, ModuleReport, StackReport};
use crate::analysis::threads::ThreadReport;
use crate::base::units::hex;
use crate::base::{Result, Span, Totals};
use crate::query::answer::Unit;
use crate::render::results::{RowResult, first_rows};
use crate::render::wording;
use crate::symbols::{FileStatus, Fit};

fn interval(Span { start, end }: Span) -> String {
    format!("[{start:#x}, {end:#x})")
}

impl Text<'_> {
    pub(super) fn ranges(
        &mut self,
        unit: Unit,
        ranges: &[RangeReport],
        detailed: bool,
    ) -> Result<()> {
        for range in ranges {
            self.line(&format!(
                "Range {} uses {:#x} bytes.",
                interval(range.span),
                range.span.len()
            ))?;
            if detailed {
                self.line(&format!("Region use: {}", range.usage))?;
                range
                    .owner
                    .iter()
                    .map(wording::owner)
                    .try_for_each(|owner| self.line(&format!("This is for {owner}.")))?;
                self.line("")?;
            }
        }
        self.total(unit, ranges.iter().map(|range| Totals::one(range.span.len())).sum())
    }

    pub(super) fn uses(&mut self, unit: Unit, table: &Table, top: Option<usize>) -> Result<()> {
        let rows = RowResult::all(table);
        let (shown, rest) = first_rows(&rows, top, 0);
        for row in shown {
            let RowResult { count, bytes, name: label, .. } = row;
            self.line(&match unit {
                Unit::Stacks => format!("{count} {label}s use {bytes:#x} bytes."),
                _ => format!("{count} ranges take {bytes:#x} bytes for use: {label}"),
            })?;
        }
        self.omitted(rest.len(), rest.iter().map(RowResult::totals).sum())?;
        self.total(unit, table.totals())
    }

    pub(super) fn stacks(&mut self, stacks: &[StackReport], detailed: bool) -> Result<()> {
        for stack in stacks {
            let heading = format!("Stack region {} is for a {}", interval(stack.span), stack.label);
            match stack.thread {
                Some((number, top)) => writeln!(
                    self.out,
                    "{heading}\n with stack top {top:#x} used by thread {number}."
                )?,
                None => writeln!(self.out, "{heading}.")?,
            }
            if let Some(peak) = stack.peak_usage.filter(|_| detailed) {
                writeln!(
                    self.out,
                    "Peak stack usage was {peak:#x} bytes out of {:#x} total.",
                    stack.span.len()
                )?;
            }
            self.line("")?;
        }
        self.total(Unit::Stacks, stacks.iter().map(|stack| Totals::one(stack.span.len())).sum())
    }

    pub(super) fn modules(&mut self, modules: &[ModuleReport], detailed: bool) -> Result<()> {
        for module in modules {
            self.line(&format!("{} uses the following ranges:", module.path))?;
            module.ranges.iter().try_for_each(|range| self.line(&interval(*range)))?;
            if let Some(id) = module.build_id.as_ref().filter(|_| detailed) {
                self.line(&format!("Its build-id is {}.", hex(id)))?;
            }
            module.file.iter().try_for_each(|file| self.module_file(file))?;
        }
        self.total(Unit::Modules, modules.iter().map(|module| Totals::one(module.bytes())).sum())
    }

    fn module_file(&mut self, file: &FileStatus) -> Result<()> {
        let path = file.path.clone().unwrap_or_default();
        let path = path.display();
        self.line(&match file.fit {
            Fit::Matched => format!("Its file is {path}."),
            Fit::Unchecked => format!(
                "Its file is {path}, unchecked for lack of a build-id; if that has changed, names \
                 are wrong."
            ),
            Fit::OtherBuild => format!("{path} is another build, and is ignored."),
            Fit::Missing => "Its file is missing.".into(),
        })?;
        if file.has_symbols { Ok(()) } else { self.line("It has no symbols but those it exports.") }
    }

    pub(super) fn arenas(&mut self, reports: &[ArenaReport]) -> Result<()> {
        for ArenaReport { allocator, arena, free, used } in reports {
            let owner = if *allocator == Allocator::Glibc {
                String::new()
            } else {
                format!(" of {}", allocator.name())
            };
            writeln!(
                self.out,
                "Arena{owner} at {:#x} has size {1:#x} ({1}),",
                arena.address, arena.size
            )?;
            let top = arena.top.map(|top| format!(" and \"top\" address {top:#x}"));
            writeln!(
                self.out,
                "maximum size {0:#x} ({0}){1}.",
                arena.max_size,
                top.unwrap_or_default()
            )?;
            for (state, Totals { count, bytes }) in [("free", free), ("used", used)] {
                writeln!(self.out, "{count} {state} allocations take {bytes:#x} ({bytes}) bytes.")?;
            }
            self.line("")?;
        }
        self.total(Unit::Arenas, reports.iter().map(|report| Totals::one(report.arena.size)).sum())
    }

    pub(super) fn threads(&mut self, threads: &[ThreadReport]) -> Result<()> {
        for thread in threads {
            self.styled(HEADING, &format!("Thread {} (tid {})", thread.number, thread.tid))?;
            for (depth, frame) in thread.native.iter().enumerate() {
                self.line(&format!("  #{depth:<3} {:#x} {}", frame.instruction, frame.function))?;
            }
            for (language, frames) in thread.runtimes.iter().filter(|(_, all)| !all.is_empty()) {
                self.line(&format!("  {}, innermost first:", language.name))?;
                for frame in frames {
                    self.line(&format!("    {} ({})", frame.function, frame.location))?;
                    frame.locals.iter().try_for_each(|(name, value)| {
                        self.line(&format!("        {name} = {value}"))
                    })?;
                }
            }
            self.line("")?;
        }
        Ok(())
    }
}
