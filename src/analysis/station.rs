//! Where tasks wait.

use crate::notation::Language;

/// It matches across cores.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Station {
    pub language: &'static Language,
    /// Such as `thread`.
    pub noun: &'static str,
    /// The innermost function of those nearest to the user, and its `file:line` if that is known.
    pub function: String,
    pub location: Option<String>,
    /// The innermost function of all, if that is another.
    pub inside: Option<String>,
}
