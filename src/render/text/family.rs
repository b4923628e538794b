//! The one screen of `why` for a family.

use super::table::cells;
use super::tree::indents;
use super::why::caption;
use super::writer::{HEADING, Text};
use crate::analysis::family::{FamilyWhy, Group, Member};
use crate::base::Result;
use crate::base::units::{commas, percent, size};
use crate::render::results::{FamilyResult, GroupResult, RetainerRow};
use crate::render::wording;

const GROUPS_SHOWN: usize = 8;
const ROWS_SHOWN: usize = 3;
const COPIES_SHOWN: usize = 5;
/// A row is shown from this part of the family's PSS on, and a table of copies from that.
const SMALLEST_ROW: u64 = 100;
const SMALLEST_COPIES: u64 = 25;

impl Text<'_> {
    pub fn family(&mut self, why: &FamilyWhy) -> Result<()> {
        if why.members.len() == 1 {
            return self.why(&why.head);
        }
        let (result, pss) = (FamilyResult::new(why), why.resident.pss);
        self.line(&format!("{}: {}", why.path.display(), wording::identity(&why.head.identity)))?;
        self.styled(HEADING, &result.why.conclusion)?;
        self.groups(why)?;

        let parts: Vec<_> = why.parts.iter().filter(|(_, bytes)| *bytes > 0).collect();
        let lines = parts.iter().enumerate().map(|(index, (part, bytes))| {
            let indent = indents("", index + 1 == parts.len()).0;
            vec![size(*bytes), percent(*bytes, pss), indent + wording::family_part(*part)]
        });
        let all = cells([&size(pss), "100%", "the family"]);
        self.section(cells(["pss", "share", "where"]), [all].into_iter().chain(lines))?;
        let own = why.members.iter().map(|it| it.charge.in_no_file()).fold(0, u64::saturating_add);
        let cgroup =
            why.head.charge.as_ref().and_then(|it| wording::cgroup(it.cgroup.as_ref()?, own));
        cgroup.iter().try_for_each(|line| self.line(line))?;

        if why.copies.by_children.bytes() >= pss / SMALLEST_COPIES {
            self.copies(
                "variable, summed over the children",
                &why.copies.by_children,
                COPIES_SHOWN,
            )?;
        }
        if why.copies.by_parents.bytes() >= pss / SMALLEST_COPIES {
            self.copies("variable, by the parent", &why.copies.by_parents, ROWS_SHOWN)?;
        }
        self.holders("retainer in the parent", &result.why.retainers, pss / SMALLEST_ROW)?;
        for GroupResult { pids, pid, retainers, .. } in result.groups.iter().skip(1) {
            let heading =
                format!("private and no copy, in {}", wording::spokesman(*pid, pids.len()));
            self.holders(&heading, retainers, pss / SMALLEST_ROW / pids.len() as u64)?;
        }
        self.device_sections(&result.why.devices)?;
        self.findings(&result.why.findings)
    }

    fn groups(&mut self, why: &FamilyWhy) -> Result<()> {
        let (shown, rest) = why.groups.split_at(why.groups.len().min(GROUPS_SHOWN));
        let figures = |indexes: &[usize]| {
            let mean = |figure: fn(&Member) -> u64| {
                let each = indexes.iter().map(|at| figure(&why.members[*at]));
                each.fold(0, u64::saturating_add) / indexes.len() as u64
            };
            let copied = Some(mean(|it| it.copied)).filter(|bytes| *bytes > 0);
            vec![
                size(mean(|it| it.charge.resident.rss)),
                size(mean(|it| it.charge.resident.pss)),
                size(mean(|it| it.charge.resident.private)),
                copied.map(size).unwrap_or_default(),
                commas(indexes.len() as u64),
            ]
        };
        let line = |group: &Group| {
            let pids = wording::pids(group.members.iter().map(|at| why.members[*at].pid()));
            let role = match group {
                Group { spokesman: 0, .. } => ", the parent",
                Group { outgrows: Some(_), .. } => ", the odd one out",
                _ => "",
            };
            let name = format!("{pids}{role}: {}", wording::member(&why.members[group.spokesman]));
            [figures(&group.members), vec![name]].concat()
        };
        let others: Vec<usize> = rest.iter().flat_map(|it| &it.members).copied().collect();
        let others =
            (!others.is_empty()).then(|| [figures(&others), cells(["(all others)"])].concat());
        let heading =
            cells(["rss", "pss", "private", "copied", "count", "process (the mean, for several)"]);
        self.section(heading, shown.iter().map(line).chain(others))
    }

    fn holders(&mut self, heading: &str, rows: &[RetainerRow], floor: u64) -> Result<()> {
        let rows = rows.iter().take_while(|it| it.bytes as u64 >= floor).take(ROWS_SHOWN);
        let lines =
            rows.map(|it| vec![size(it.bytes as u64), commas(it.count as u64), caption(it)]);
        self.section(cells(["bytes", "blocks", heading]), lines)
    }
}
