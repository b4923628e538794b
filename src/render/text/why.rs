//! The one screen of `why`.

use std::cmp::Reverse;

use super::devices::device_rows;
use super::table::{cells, with_lead, with_second};
use super::tree::indents;
use super::writer::{HEADING, Text};
use crate::analysis::footprint::{Part, PartKind};
use crate::analysis::why::Why;
use crate::base::units::{commas, percent, size};
use crate::base::{Order, Result, Totals};
use crate::render::results::{DeviceResult, RetainerRow, RowResult, WhyResult};
use crate::render::wording::{self, Advice};

const WIDTH: usize = 100;
const ROWS_SHOWN: usize = 5;
const DEVICES_SHOWN: usize = 2;
const FINDINGS_SHOWN: usize = 4;
/// More parts than this are added up in one line.
const PARTS_SHOWN: usize = 3;
/// Mappings get no lines of their own below this part of the touched memory.
const SMALLEST_DETAILED: u64 = 100;
/// Rows below this part of the first say nothing.
const SMALLEST_SHARE: u64 = 1000;
/// A row shows its lead from this part of the memory on.
const SHARE_WITH_A_LEAD: u64 = 10;

impl Text<'_> {
    pub fn why(&mut self, why: &Why) -> Result<()> {
        let WhyResult { retainers, types, owners, devices, findings, .. } =
            WhyResult::with_types(why, RowResult::largest(&why.types, ROWS_SHOWN));
        self.line(&format!(
            "{}: {}",
            why.identity.path.display(),
            wording::identity(&why.identity)
        ))?;
        self.styled(HEADING, &wording::conclusion(&why.conclusion))?;
        let figures: Vec<_> = why.devices.iter().map(|it| &it.figures).collect();
        wording::device_conclusion(&figures, &why.conclusion)
            .iter()
            .try_for_each(|line| self.styled(HEADING, line))?;
        self.device_sections(&devices)?;

        match &why.resident {
            Some(top) => self.resident(top, why.charge.as_ref()),
            None => self.writable(why),
        }?;
        let resident = || why.resident.as_ref().map(|_| "resident".to_owned());

        let floor = retainers.first().map_or(0, |first| first.bytes as u64 / SMALLEST_SHARE);
        let rows = retainers.iter().take_while(|row| row.bytes as u64 >= floor).take(ROWS_SHOWN);
        let rows = rows.flat_map(|row| {
            let line = vec![size(row.bytes as u64), commas(row.count as u64), caption(row)];
            let line = with_second(line, row.resident.map(size));
            let is_large = row.bytes as u64 >= why.conclusion.real / SHARE_WITH_A_LEAD;
            if is_large { with_lead(line, &row.lead) } else { vec![line] }
        });
        self.section(with_second(cells(["bytes", "blocks", "retainer"]), resident()), rows)?;

        let rows = owners
            .into_iter()
            .take(PARTS_SHOWN)
            .filter(|row| row.bytes >= why.conclusion.real / SMALLEST_DETAILED);
        self.section(
            cells(["bytes", "ranges", "owner of mappings"]),
            rows.map(|row| vec![size(row.bytes), commas(row.count), row.name]),
        )?;

        let rows = types.into_iter().take(ROWS_SHOWN).map(|row| {
            let retained = row.retained.map(size).unwrap_or_default();
            with_second(
                vec![size(row.bytes), commas(row.count), retained, row.name],
                row.resident.map(size),
            )
        });
        self.section(with_second(cells(["bytes", "count", "retained", "type"]), resident()), rows)?;
        wording::typed_share(&why.typed).iter().try_for_each(|line| self.line(line))?;
        self.findings(&findings)
    }

    fn writable(&mut self, why: &Why) -> Result<()> {
        let [absent, real] = if why.conclusion.has_residency {
            ["absent", "resident"]
        } else {
            ["untouched", "touched"]
        };
        let mut lines = Vec::new();
        tree(&why.memory, why.memory.share.real(), ("", ""), &mut lines);
        self.section(cells(["bytes", absent, real, "share", "where"]), lines)
    }

    pub(super) fn findings(&mut self, findings: &[Advice]) -> Result<()> {
        for (number, advice) in (1..).zip(findings.iter().take(FINDINGS_SHOWN)) {
            if number == 1 {
                self.line("")?;
            }
            self.styled(HEADING, &format!("{number}. {}", advice.title))?;
            let words = advice.evidence.split(' ').chain(advice.mend.split(' '));
            let place: String = advice.pid.iter().map(|pid| format!(" in process {pid}")).collect();
            let command = format!("See `{}`{place}.", advice.command);
            wrap(words.chain([command.as_str()])).iter().try_for_each(|line| self.line(line))?;
        }
        Ok(())
    }

    pub(super) fn device_sections(&mut self, devices: &[DeviceResult]) -> Result<()> {
        let (heading, rows) = device_rows(devices);
        self.section(heading, rows)?;
        let mut fullest: Vec<&DeviceResult> = devices.iter().collect();
        fullest.order_by_key(|it| Reverse(it.allocated));
        for device in fullest.into_iter().take(DEVICES_SHOWN) {
            let all = device.retainers.iter().flatten();
            let shown = all
                .take_while(|it| it.bytes as u64 >= device.allocated / SMALLEST_DETAILED)
                .take(ROWS_SHOWN);
            let (mut lines, mut rest) = (Vec::new(), device.totals);
            for row in shown {
                let totals = Totals { count: row.count as u64, bytes: row.bytes as u64 };
                lines.extend(with_lead(
                    vec![size(totals.bytes), commas(totals.count), caption(row)],
                    &row.lead,
                ));
                rest = rest.less(totals);
            }
            if rest.bytes > device.allocated / SMALLEST_DETAILED {
                lines.push(vec![size(rest.bytes), commas(rest.count), "(all others)".into()]);
            }
            self.section(
                cells(["bytes", "blocks", &format!("retainer on {}", device.name)]),
                lines,
            )?;
        }
        Ok(())
    }
}

/// Indented lines of at most [`WIDTH`] characters, unless a word is longer.
fn wrap<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in words {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("   {word}")),
        }
    }
    lines
}

/// Such as `__main__.cache  (dict, 20 -> 200 entries)`.
pub(super) fn caption(row: &RetainerRow) -> String {
    let length = wording::change_of_length((row.length_before, row.length));
    let sharing =
        row.shared.map(|it| format!("{} shared with other holders", size(it.unsigned_abs())));
    wording::with_facts(&row.name, [row.r#type.clone(), length, sharing])
}

/// `indent` has that of this line and of the lines below it.
fn tree(part: &Part, touched: u64, indent: (&str, &str), lines: &mut Vec<Vec<String>>) {
    let Part { kind, share, parts } = part;
    let untouched = if share.absent == 0 { String::new() } else { size(share.absent) };
    lines.push(vec![
        size(share.totals.bytes),
        untouched,
        size(share.real()),
        percent(share.real(), touched),
        format!("{}{}", indent.0, wording::part_name(kind)),
    ]);
    let mut parts = parts.clone();
    if *kind == PartKind::Mappings && share.totals.bytes < touched / SMALLEST_DETAILED {
        parts.clear();
    } else if *kind == PartKind::Mappings && parts.len() > PARTS_SHOWN + 1 {
        let rest = parts.split_off(PARTS_SHOWN);
        let share = rest.iter().map(|part| part.share).sum();
        parts.push(Part { kind: PartKind::MappedOtherwise(rest.len()), share, parts: Vec::new() });
    }
    for (index, inner) in parts.iter().enumerate() {
        let (own, below) = indents(indent.1, index + 1 == parts.len());
        tree(inner, touched, (&own, &below), lines);
    }
}
