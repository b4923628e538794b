//! The verdict of `heapcore check`.

use serde_json::{Value, json};

use super::text::{HEADING, Text};
use super::{corruption, json};
use crate::analysis::leaks::Check;
use crate::base::units::{counted, size};
use crate::base::{Result, Totals};

const DAMAGE_SHOWN: usize = 20;

pub fn text(out: &mut Text<'_>, check: &Check) -> Result<()> {
    let amount =
        |totals: Totals| format!("{} in {}", size(totals.bytes), counted(totals.count, "block"));
    let leaked = check.leaks.totals();
    if leaked.count == 0 {
        out.styled(HEADING, "No leaks.")?;
    } else {
        let budget = (check.budget > 0).then(|| format!(" (the budget is {})", size(check.budget)));
        out.styled(HEADING, &format!("Leaked: {}{}.", amount(leaked), budget.unwrap_or_default()))?;
        out.table(&check.leaks, None)?;
        out.line("To dig deeper: `summarize leaks`, `show unreferenced`, `explain ADDRESS`.")?;
    }
    if check.suppressed.count > 0 {
        out.line(&format!("Suppressed: {}.", amount(check.suppressed)))?;
    }
    if !check.is_reliable {
        out.line("Roots or heap bytes are missing or damaged, so this is unreliable.")?;
    }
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

pub fn json(check: &Check) -> Value {
    let corruption = check.corruption.iter().map(|damage| {
        let (address, suspect) = (json::address(damage.address), damage.suspect.map(json::address));
        json!({"address": address, "kind": damage.kind, "detail": damage.detail, "suspect": suspect})
    });
    json!({
        "leaked": json::totals(check.leaks.totals()),
        "corruption": corruption.collect::<Value>(),
        "groups": json::rows(&check.leaks.rows),
        "suppressed": json::totals(check.suppressed),
        "reliable": check.is_reliable,
        "passed": check.passes(),
    })
}
