//! The verdict of `heapcore check`.

use serde_json::{Value, json};

use super::text::{HEADING, Text};
use super::{corruption, json};
use crate::analysis::Row;
use crate::analysis::gate::Outcome;
use crate::analysis::leaks::Check;
use crate::base::units::{counted, size};
use crate::base::{Result, Soundness, Totals};

const DAMAGE_SHOWN: usize = 20;

pub fn text(out: &mut Text<'_>, check: &Check, outcome: Outcome) -> Result<()> {
    let amount =
        |totals: Totals| format!("{} in {}", size(totals.bytes), counted(totals.count, "block"));
    let (leaked, Soundness { has_roots, is_complete, is_reliable }) =
        (check.leaks.totals(), check.soundness);
    if leaked.count == 0 {
        out.styled(
            HEADING,
            if is_complete { "No leaks." } else { "No leaks in what could be read." },
        )?;
    } else {
        let budget = (check.budget > 0).then(|| format!(" (the budget is {})", size(check.budget)));
        let verdict = if has_roots { "Leaked" } else { "Not reached from the roots that are left" };
        out.styled(
            HEADING,
            &format!("{verdict}: {}{}.", amount(leaked), budget.unwrap_or_default()),
        )?;
        out.table(&check.leaks, None)?;
        out.line("To dig deeper: `summarize leaks`, `show unreferenced`, `explain ADDRESS`.")?;
    }
    if check.suppressed.count > 0 {
        out.line(&format!("Suppressed: {}.", amount(check.suppressed)))?;
    }
    for part in &check.uncertain {
        out.line(&format!("Uncertain: {}; {}.", amount(part.totals), part.doubt.reason()))?;
    }
    if !is_reliable {
        out.line("Roots or heap bytes are missing or damaged, so this is unreliable.")?;
    }
    super::gate::incomplete(out, outcome)?;
    if check.corruption.is_empty() {
        return out.styled(HEADING, "No heap corruption.");
    }
    out.styled(HEADING, &format!("Heap corruption ({} found):", check.corruption.len()))?;
    check
        .corruption
        .iter()
        .take(DAMAGE_SHOWN)
        .try_for_each(|damage| out.line(&format!("  {}", corruption(damage))))
}

pub fn json(check: &Check, outcome: Outcome) -> Value {
    let corruption = check.corruption.iter().map(|damage| {
        let (address, suspect) = (json::address(damage.address), damage.suspect.map(json::address));
        json!({"address": address, "kind": damage.kind, "detail": damage.detail, "suspect": suspect})
    });
    let doubts = check.uncertain.iter().map(|part| Row::new(part.doubt.reason(), part.totals));
    json!({
        "leaked": json::totals(check.leaks.totals()),
        "corruption": corruption.collect::<Value>(),
        "groups": json::rows(&check.leaks.rows),
        "suppressed": json::totals(check.suppressed),
        "uncertain": json::totals(check.uncertain.iter().map(|part| part.totals).sum()),
        "doubts": json::rows(&doubts.collect::<Vec<_>>()),
        "reliable": check.soundness.is_reliable,
        "passed": outcome == Outcome::Passed,
    })
}
