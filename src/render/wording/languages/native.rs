//! C and C++.

use super::plain::{Plain, Wording, common};
use crate::objects::{Fact, LeakCause};

pub struct Native;

impl Wording for Native {
    fn mend_leak(&self, cause: LeakCause) -> &'static str {
        match cause {
            LeakCause::NotFreed => {
                "Look for the missing free or delete where such blocks are made."
            }
            LeakCause::NotReleased | LeakCause::Overcounted => Plain.mend_leak(cause),
        }
    }

    fn fact(&self, fact: &Fact, _: &str) -> Option<String> {
        Some(match fact {
            Fact::Text { length, preview } => format!("The string has {length} bytes: {preview}"),
            Fact::SharedBy { owners, weak } => {
                format!("It is held by {owners} std::shared_ptr and {weak} std::weak_ptr.")
            }
            Fact::TreeRoot { container, entries } => format!(
                "It is the root of the std::map or std::set at {container:#x}, of {entries} entries."
            ),
            _ => return common(fact),
        })
    }
}
