//! `tree`, and the lines that draw any tree.

use super::table::{cells, with_second};
use super::writer::{FAINT, Text};
use crate::base::Result;
use crate::base::units::{commas, entries, size};
use crate::render::results::LimbResult;
use crate::render::wording::with_facts;

/// The indents of a child's line, and of the lines below that.
pub(super) fn indents(below_parent: &str, is_last: bool) -> (String, String) {
    let (fork, stem) = if is_last { ("└ ", "  ") } else { ("├ ", "│ ") };
    (format!("{below_parent}{fork}"), format!("{below_parent}{stem}"))
}

impl Text<'_> {
    pub(super) fn tree(&mut self, top: &LimbResult) -> Result<()> {
        let heading = cells(["bytes", "blocks", "path"]);
        let mut lines = vec![with_second(heading, top.resident.map(|_| "resident".into()))];
        add_lines(top, Default::default(), &mut lines);
        self.columns(&lines)?;
        let way = std::iter::successors(Some(top), |limb| {
            limb.children.first().filter(|it| it.bytes > limb.bytes / 3)
        });
        if let Some(end) = way.skip(2).last() {
            self.styled(FAINT, &format!("The heaviest way down is {}", end.path))?;
        }
        top.devices
            .iter()
            .try_for_each(|it| self.device_heading(&it.device).and_then(|()| self.tree(&it.result)))
    }
}

fn add_lines(limb: &LimbResult, (own, below): (String, String), lines: &mut Vec<Vec<String>>) {
    let kind = match (limb.members, &limb.r#type) {
        (..=1, name) => name.clone(),
        (many, name) => {
            let others = if limb.mixed { " and others" } else { "" };
            Some(format!(
                "{} × {}{others}",
                commas(many),
                name.as_deref().unwrap_or("unrecognized")
            ))
        }
    };
    let sharing = limb.shared.map(|bytes| format!("{} shared", size(bytes)));
    let facts = [kind, limb.length.map(entries), limb.linked.then(|| "linked".into()), sharing];
    let sample = limb.frame.as_ref().map(|it| &it.description).or(limb.sample.as_ref());
    let sample = sample.map(|text| format!("  {text}")).unwrap_or_default();
    let line = vec![
        format!("{}{}", if limb.estimated { "~" } else { "" }, size(limb.bytes)),
        commas(limb.count),
        format!("{own}{}{sample}", with_facts(&limb.name, facts)),
    ];
    lines.push(with_second(line, limb.resident.map(size)));
    for (number, child) in (1..).zip(&limb.children) {
        add_lines(
            child,
            indents(&below, number == limb.children.len() && limb.omitted.is_none()),
            lines,
        );
    }
    if let Some(rest) = &limb.omitted {
        let name = format!("{}... and {} more", indents(&below, true).0, commas(rest.children));
        let line = vec![size(rest.totals.bytes), commas(rest.totals.count), name];
        lines.push(with_second(line, limb.resident.map(|_| String::new())));
    }
}
