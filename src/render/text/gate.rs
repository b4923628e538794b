//! What a gate says beside its verdict.

use super::writer::{HEADING, Text};
use crate::analysis::gate::{GrowthLimit, Outcome};
use crate::base::Result;
use crate::base::units::{signed, size};

impl Text<'_> {
    pub fn incomplete(&mut self, outcome: Outcome) -> Result<()> {
        if outcome != Outcome::Incomplete {
            return Ok(());
        }
        self.styled(
            HEADING,
            "Too much is missing to pass; --allow-incomplete passes what is there.",
        )
    }

    pub fn budget(&mut self, budget: &GrowthLimit, outcome: Outcome) -> Result<()> {
        let verdict = match (budget.is_broken(), budget.seems_broken()) {
            (true, _) => "Over budget",
            (false, true) => "Not surely over budget",
            (false, false) if outcome == Outcome::Incomplete => "Not surely within budget",
            (false, false) => "Within budget",
        };
        let (growth, limit) = (signed(budget.growth, size), size(budget.limit));
        let devices = budget.device.iter().map(|name| format!(" on {name}"));
        let place: String =
            budget.pid.iter().map(|pid| format!(" in process {pid}")).chain(devices).collect();
        self.styled(
            HEADING,
            &format!("{verdict}{place}: {growth} against {} {limit}.", budget.option),
        )
    }
}
