//! Exit statuses.

use crate::analysis::gate::Outcome;

/// How a run ended, if it ended without an error of its own.
#[derive(Clone, Copy)]
pub enum Status {
    Done = 0,
    /// A check found something.
    Found = 1,
    Failed = 2,
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Status {
        match outcome {
            Outcome::Passed => Status::Done,
            Outcome::Found => Status::Found,
            Outcome::Incomplete => Status::Failed,
        }
    }
}
