//! Go.

use super::plain::Wording;

pub struct Go;

impl Wording for Go {
    fn collection(&self) -> &'static str {
        "Go's next collection"
    }

    fn only_garbage_holds(&self) -> &'static str {
        "No variable or goroutine leads to"
    }

    fn mend_garbage(&self) -> &'static str {
        "It is no leak: by default Go collects when its heap has doubled. To have less, lower GOGC or set GOMEMLIMIT."
    }

    fn pinned(&self) -> Option<(&'static str, &'static str)> {
        Some((
            "is C's, which Go does not count, and which only a finalizer would free.",
            "Free C's memory as soon as it is done with, as in a Close method.",
        ))
    }

    fn mend_tasks(&self) -> &'static str {
        "If a diff shows their number growing, they leak: give each a way to end, such as a context that is cancelled or a channel that is closed or buffered."
    }
}
