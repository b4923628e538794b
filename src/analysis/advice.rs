//! A finding in plain words, and the wording of its figures.

use bytesize::ByteSize;

#[derive(Clone, Debug)]
pub struct Advice {
    /// A stable name for scripts, such as `leak`.
    pub kind: &'static str,
    /// The memory at stake, by which findings are ranked.
    pub bytes: u64,
    pub title: String,
    pub evidence: String,
    pub mend: String,
    /// The command that digs deeper.
    pub command: String,
}

/// Such as `4.2 MB`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// Such as `12,345`.
pub fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// Such as `1 block` or `1,200 blocks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        share if part > 0 && share < 0.5 => "<1%".into(),
        share => format!("{share:.0}%"),
    }
}
