//! A finding in plain words.

#[derive(Clone, Debug)]
pub struct Advice {
    /// A stable name for scripts, such as `leak`.
    pub kind: &'static str,
    /// The memory at stake, by which caveats are ranked.
    pub bytes: u64,
    pub title: String,
    pub evidence: String,
    pub mend: String,
    /// The command that digs deeper.
    pub command: String,
}
