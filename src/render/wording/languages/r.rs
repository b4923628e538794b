//! R.

use super::plain::{MEND_WRITES, Wording, common};
use crate::analysis::copies::CopyCause;
use crate::objects::Fact;

pub struct R;

impl Wording for R {
    fn collection(&self) -> &'static str {
        "gc()"
    }

    fn only_garbage_holds(&self) -> &'static str {
        "No variable of R's leads to"
    }

    fn mend_garbage(&self) -> &'static str {
        "It is no leak. To have it back sooner, call gc() once large values are dropped."
    }

    fn pinned(&self) -> Option<(&'static str, &'static str)> {
        Some((
            "is held through external pointers. R counts only their few bytes, so it sees no reason to collect.",
            "Call gc() every few rounds of the loop that drops them, or release each one when it is done with.",
        ))
    }

    fn mend_copies(&self, cause: CopyCause) -> &'static str {
        match cause {
            CopyCause::Counts | CopyCause::Collector => {
                "R writes to the header of each object that it reads or collects, so keep the data in a few long vectors, and not in many small objects."
            }
            CopyCause::Writes => MEND_WRITES,
        }
    }

    fn fact(&self, fact: &Fact, name: &str) -> Option<String> {
        Some(match fact {
            Fact::Storage => format!("This is R's own storage: {name}."),
            Fact::Entries { count, preview: Some(all) } => format!("Its length is {count}: {all}"),
            Fact::Bases(bases) => format!("It inherits from {}.", bases.join(", ")),
            _ => return common(fact),
        })
    }
}
