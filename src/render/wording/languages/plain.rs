//! What a language may word in its own terms, and the words for one that does not.

use crate::analysis::copies::CopyCause;
use crate::objects::{CollectorFact, Fact, LeakCause, SetupFact};

pub const MEND_WRITES: &str = "Finish changing it before the fork, and keep it apart from what is written or allocated later; or put it in shared memory.";

/// The defaults are true of any language, and name nothing of one. Where there is no such way to
/// say a thing, it is left out.
pub trait Wording: Sync {
    /// What runs the collector, as a noun.
    fn collection(&self) -> &'static str {
        "a collection"
    }

    /// The start of a sentence whose object is the garbage.
    fn only_garbage_holds(&self) -> &'static str {
        "Only other garbage holds"
    }

    fn mend_garbage(&self) -> &'static str {
        "Collect sooner."
    }

    /// For garbage that holds memory which its collector does not count: what to say of so many bytes,
    /// and the mend.
    fn pinned(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn mend_tasks(&self) -> &'static str {
        "If a diff shows their number growing, see why they never end: add a timeout, cancel them, or limit how many start."
    }

    /// What puts objects out of the collector's reach, as a noun.
    fn freezing(&self) -> &'static str {
        "freezing"
    }

    /// The root of frozen garbage.
    fn frozen(&self) -> &'static str {
        "frozen"
    }

    fn mend_frozen(&self) -> &'static str {
        "Collect before freezing."
    }

    fn mend_leak(&self, cause: LeakCause) -> &'static str {
        match cause {
            LeakCause::NotFreed => {
                "Look for where such blocks are made, and what should free them."
            }
            LeakCause::NotReleased | LeakCause::Overcounted => {
                "Look for a reference that is counted and never given up."
            }
        }
    }

    /// The call that gives up a counted reference.
    fn release(&self) -> &'static str {
        "release"
    }

    fn mend_view(&self) -> &'static str {
        "Keep a copy of the slice instead of the view."
    }

    /// One sentence on how to keep a fork's pages shared.
    fn mend_copies(&self, _cause: CopyCause) -> &'static str {
        MEND_WRITES
    }

    /// How to call `malloc_trim`, if that is not plain.
    fn trim_call(&self) -> Option<&'static str> {
        None
    }

    /// `type_name` is that of the block.
    fn fact(&self, fact: &Fact, _type_name: &str) -> Option<String> {
        common(fact)
    }

    fn collector(&self, _fact: &CollectorFact) -> Option<String> {
        None
    }

    fn setup(&self, _fact: &SetupFact) -> Option<String> {
        None
    }
}

pub struct Plain;

impl Wording for Plain {}

/// The facts that read the same in every language.
pub fn common(fact: &Fact) -> Option<String> {
    Some(match fact {
        Fact::Equals(value) => format!("Its value is {value}"),
        Fact::Holds(value) => format!("It holds {value}"),
        Fact::Entries { count, preview: Some(all) } => format!("It has {count} entries: {all}"),
        Fact::Entries { count, preview: None } => format!("It has {count} entries."),
        Fact::UnreadableEntries => {
            "Its entries are unreadable: it is half-built or damaged.".into()
        }
        Fact::Text { length, preview } => format!("Its length is {length}: {preview}"),
        Fact::UnreadableText => {
            "Its characters are unreadable: it is half-built or damaged.".into()
        }
        Fact::Shows(bytes) => format!("It shows {bytes} bytes."),
        Fact::Array(array) => format!("It is a {array}."),
        Fact::Runs { function, location } => format!("It runs {function} at {location}."),
        Fact::Bases(bases) => format!("It derives from {}.", bases.join(", ")),
        Fact::LivePrefix(bytes) => format!("Only the first {bytes:#x} bytes are live."),
        Fact::LiveSpan(live) => format!("Only [{:#x}, {:#x}) is live.", live.start, live.end),
        Fact::Buckets { entries } => format!("Its table has {entries} entries."),
        Fact::FirstNode { entries } => format!("It is the first of {entries} entries."),
        Fact::Object { .. }
        | Fact::Dead
        | Fact::Storage
        | Fact::SiteRecord
        | Fact::SharedBy { .. }
        | Fact::TreeRoot { .. } => return None,
    })
}
