//! The lines of `watch`. Each is written before the next is known, so the columns have fixed widths.

use super::writer::{HEADING, Text};
use crate::analysis::diff::{DiffStep, Verdict};
use crate::analysis::watch::{Outlook, Watch};
use crate::base::Result;
use crate::base::units::{signed, size};
use crate::render::results::ResidentFigures;
use crate::render::wording;

fn row([time, memory, change, verdict, cause]: [&str; 5]) -> String {
    format!("{time:>8}  {memory:>9}  {change:>10}  {verdict:<8}  {cause}").trim_end().into()
}

/// A family's RSS would count shared pages many times.
fn figure(watch: &Watch, figures: ResidentFigures) -> (&'static str, i64) {
    if watch.last().is_family() { ("pss", figures.pss) } else { ("rss", figures.rss) }
}

impl Text<'_> {
    pub fn watch_start(&mut self, watch: &Watch) -> Result<()> {
        let (moment, (name, bytes)) =
            (watch.last(), figure(watch, ResidentFigures::of(watch.resident())));
        let identity: String =
            moment.digests.iter().take(1).map(|it| wording::identity(&it.identity)).collect();
        self.line(&format!("{}: {identity}", moment.path.display()))?;
        self.styled(HEADING, &row(["time", name, "change", "verdict", "growth"]))?;
        self.line(&row([&wording::duration(watch.elapsed()), &size(bytes as u64), "", "", ""]))
    }

    pub fn watch_step(&mut self, watch: &Watch, step: &DiffStep) -> Result<()> {
        let (_, bytes) = figure(watch, ResidentFigures::of(watch.resident()));
        let (_, change) = figure(watch, ResidentFigures::change(step.resident.unwrap_or_default()));
        let place = match (step.verdict, step.leaks.first(), &step.place.1) {
            (Verdict::Leaked, Some((cluster, _)), _) => format!(" headed by {}", cluster.kind),
            (.., Some(path)) => format!(" in {path}"),
            _ => String::new(),
        };
        let device: String = step.place.0.iter().map(|name| format!(" on {name}")).collect();
        let growth = match step.growth {
            0 => String::new(),
            bytes => format!("{}{place}{device}", size(bytes.unsigned_abs())),
        };
        let (time, verdict) = (wording::duration(watch.elapsed()), wording::verdict(step.verdict));
        self.line(&row([&time, &size(bytes as u64), &signed(change, size), verdict, &growth]))
    }

    pub fn outlook(&mut self, outlook: &Outlook) -> Result<()> {
        let (trend, sentences) = wording::outlook(outlook);
        self.line("")?;
        self.styled(HEADING, &format!("Trend: {trend}. {sentences}"))
    }
}
