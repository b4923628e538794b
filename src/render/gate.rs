//! What a gate says beside its verdict.

use serde_json::{Value, json};

use super::text::{HEADING, Text};
use crate::analysis::gate::{Budget, Outcome};
use crate::base::Result;
use crate::base::units::{signed, size};

pub fn incomplete(out: &mut Text<'_>, outcome: Outcome) -> Result<()> {
    if outcome != Outcome::Incomplete {
        return Ok(());
    }
    out.styled(HEADING, "Too much is missing to pass; --allow-incomplete passes what is there.")
}

pub fn budget(out: &mut Text<'_>, budget: &Budget, outcome: Outcome) -> Result<()> {
    let verdict = match (budget.is_broken(), budget.seems_broken()) {
        (true, _) => "Over budget",
        (false, true) => "Not surely over budget",
        (false, false) if outcome == Outcome::Incomplete => "Not surely within budget",
        (false, false) => "Within budget",
    };
    let (growth, limit) = (signed(budget.growth, size), size(budget.limit));
    out.styled(HEADING, &format!("{verdict}: {growth} against {} {limit}.", budget.option))
}

pub fn budget_json(budget: &Budget, outcome: Outcome) -> Value {
    let Budget { option, limit, growth, .. } = budget;
    let passed = !budget.is_broken() && outcome != Outcome::Incomplete;
    json!({"option": option, "limit": limit, "growth": growth, "passed": passed})
}
