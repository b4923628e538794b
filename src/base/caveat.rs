//! What a stage noticed that the user should know, though the work went on.

use super::Addr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// Something is unsupported or guessed.
    Warning(String),
    /// Roots or heap bytes are missing, so what seems leaked may not be.
    Missing(String),
    /// A malloc heap is not understood. Its words count as roots, so the leaks that are found
    /// are real, but there may be more.
    Undecoded(String),
    Corruption(Corruption),
    /// Leaks were looked for in spite of another caveat that is more than a warning.
    UnreliableLeaks,
}

/// How far a core's results can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Soundness {
    /// No memory is lost that could hold a pointer.
    pub has_roots: bool,
    /// That, and every malloc heap was decoded.
    pub is_complete: bool,
    /// That, and none is corrupt.
    pub is_reliable: bool,
}

impl Soundness {
    pub fn of(caveats: &[Caveat]) -> Soundness {
        let lacks = |is_kind: fn(&Caveat) -> bool| !caveats.iter().any(is_kind);
        let has_roots = lacks(|found| matches!(found, Caveat::Missing(_)));
        let is_complete = has_roots && lacks(|found| matches!(found, Caveat::Undecoded(_)));
        let is_reliable = is_complete && lacks(|found| matches!(found, Caveat::Corruption(_)));
        Soundness { has_roots, is_complete, is_reliable }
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
