//! The tree of RSS, and the table of copied pages.

use super::table::cells;
use super::tree::indents;
use super::writer::Text;
use crate::analysis::charge::Charge;
use crate::analysis::copies::{CopiedRow, Copies};
use crate::analysis::footprint::PartKind;
use crate::analysis::resident::ResidentPart;
use crate::base::units::{commas, percent, size};
use crate::base::{Resident, Result};
use crate::render::wording;

/// Files and mappings get lines of their own from this part of all on, so many of each.
const SMALLEST_DETAILED: u64 = 100;
const PARTS_SHOWN: usize = 3;

impl Text<'_> {
    pub(super) fn resident(&mut self, top: &ResidentPart, charge: Option<&Charge>) -> Result<()> {
        let (all, mut lines) = (top.resident, Vec::new());
        add_lines(top, all, ("", ""), &mut lines);
        self.section(
            optional_swap(all, cells(["resident", "pss", "private", "swap", "share", "where"])),
            lines,
        )?;
        let huge = charge.map(|it| it.hugetlb).filter(|bytes| *bytes > 0);
        let huge = huge
            .map(|it| format!("It also has {} of hugetlb pages, which RSS leaves out.", size(it)));
        let cgroup = charge.and_then(|it| wording::cgroup(it.cgroup.as_ref()?, it.in_no_file()));
        huge.iter().chain(&cgroup).try_for_each(|line| self.line(line))
    }

    /// So many rows, or 0 for all, and then one for the rest.
    pub(super) fn copies(&mut self, heading: &str, copies: &Copies, most: usize) -> Result<()> {
        let smallest = copies.bytes() / SMALLEST_DETAILED;
        let is_shown = |it: &&CopiedRow| most == 0 || it.bytes() >= smallest;
        let shown =
            copies.rows.iter().take_while(is_shown).take(if most == 0 { usize::MAX } else { most });
        let line = |it: &CopiedRow| {
            let blocks = if it.blocks == 0 { String::new() } else { commas(it.blocks) };
            let cause = wording::main_copy_cause(it);
            vec![size(it.bytes()), blocks, cause.into(), wording::copied_caption(it)]
        };
        let mut lines: Vec<_> = shown.map(line).collect();
        let rest =
            copies.rows[lines.len()..].iter().map(CopiedRow::bytes).fold(0, u64::saturating_add);
        lines.extend((rest > 0).then(|| cells([&size(rest), "", "", "(all others)"])));
        self.section(cells(["copied", "blocks", "cause", heading]), lines)
    }
}

/// Drops the fourth cell, unless anything is in swap.
fn optional_swap(all: Resident, mut line: Vec<String>) -> Vec<String> {
    if all.swap == 0 {
        line.remove(3);
    }
    line
}

/// `indent` has that of this line and of the lines below it.
fn add_lines(
    part: &ResidentPart,
    all: Resident,
    indent: (&str, &str),
    lines: &mut Vec<Vec<String>>,
) {
    let ResidentPart { kind, resident: own, parts } = part;
    let mut line: Vec<String> = [own.rss, own.pss, own.private, own.swap].map(size).into();
    line.extend([
        percent(own.held(), all.held()),
        format!("{}{}", indent.0, wording::part_name(kind)),
    ]);
    lines.push(optional_swap(all, line));
    let mut parts = parts.clone();
    if matches!(kind, PartKind::Mappings | PartKind::Files) {
        let is_large = |it: &&ResidentPart| it.resident.held() >= all.held() / SMALLEST_DETAILED;
        let rest = parts.split_off(parts.iter().take_while(is_large).take(PARTS_SHOWN).count());
        let resident = rest.iter().map(|it| it.resident).sum();
        match rest.len() {
            _ if parts.is_empty() => {}
            0 | 1 => parts.extend(rest),
            count => parts.push(ResidentPart {
                kind: PartKind::More(count),
                resident,
                parts: Vec::new(),
            }),
        }
    }
    for (index, inner) in parts.iter().enumerate() {
        let (own, below) = indents(indent.1, index + 1 == parts.len());
        add_lines(inner, all, (&own, &below), lines);
    }
}
