//! The verdict of `heapcore check`.

use super::writer::{HEADING, Text};
use crate::analysis::gate::Outcome;
use crate::analysis::leaks::Check;
use crate::base::units::{counted, size};
use crate::base::{Result, Soundness, Totals};
use crate::render::wording::{corruption, doubt};

const DAMAGE_SHOWN: usize = 20;

impl Text<'_> {
    pub fn check(&mut self, check: &Check, outcome: Outcome) -> Result<()> {
        let amount = |totals: Totals| {
            format!("{} in {}", size(totals.bytes), counted(totals.count, "block"))
        };
        let (leaked, Soundness { has_roots, is_complete, is_reliable }) =
            (check.leaks.totals(), check.soundness);
        if leaked.count == 0 && check.leaks.devices.is_empty() {
            self.styled(
                HEADING,
                if is_complete { "No leaks." } else { "No leaks in what could be read." },
            )?;
        } else {
            let budget =
                (check.budget > 0).then(|| format!(" (the budget is {})", size(check.budget)));
            let verdict =
                if has_roots { "Leaked" } else { "Not reached from the roots that are left" };
            let devices = check
                .leaks
                .devices
                .iter()
                .map(|(name, it)| format!(", and {} on {name}", amount(it.totals())));
            let (devices, budget) = (devices.collect::<String>(), budget.unwrap_or_default());
            self.styled(HEADING, &format!("{verdict}: {}{devices}{budget}.", amount(leaked)))?;
            self.table(&check.leaks, None)?;
            self.line("To dig deeper: `summarize leaks`, `show unreferenced`, `explain ADDRESS`.")?;
        }
        if check.suppressed.count > 0 {
            self.line(&format!("Suppressed: {}.", amount(check.suppressed)))?;
        }
        for part in &check.uncertain {
            self.line(&format!("Uncertain: {}; {}.", amount(part.totals), doubt(part.doubt)))?;
        }
        if !is_reliable {
            self.line("Roots or heap bytes are missing or damaged, so this is unreliable.")?;
        }
        self.incomplete(outcome)?;
        if check.corruption.is_empty() {
            return self.styled(HEADING, "No heap corruption.");
        }
        self.styled(HEADING, &format!("Heap corruption ({} found):", check.corruption.len()))?;
        check
            .corruption
            .iter()
            .take(DAMAGE_SHOWN)
            .try_for_each(|damage| self.line(&format!("  {}", corruption(damage))))
    }
}
