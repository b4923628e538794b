//! What a stage noticed that the user should know, though the work went on.

use super::Addr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Something is unsupported or guessed.
    Warning(String),
    /// Roots or heap bytes are missing, which makes leak results unreliable.
    Missing(String),
    Corruption(Corruption),
}

impl Finding {
    pub fn allow_leak_verdicts(findings: &[Finding]) -> bool {
        findings.iter().all(|finding| matches!(finding, Finding::Warning(_)))
    }
}

/// Damage to an allocator's own structures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Corruption {
    /// The damaged block, as `malloc` returned it.
    pub address: Addr,
    /// A stable name for scripts, such as `double free`.
    pub kind: &'static str,
    pub detail: String,
    /// The neighbour that most likely did it.
    pub suspect: Option<Addr>,
}
