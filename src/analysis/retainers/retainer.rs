//! A place where memory accumulates, or where it changed.

use crate::analysis::data_frames::FrameSummary;
use crate::analysis::device_figures::Kept;
use crate::analysis::finding::Head;
use crate::analysis::leads::Lead;
use crate::analysis::paths::Path;
use crate::base::Change;
use crate::graph::{Node, Tier};

/// Retainers do not overlap.
#[derive(Clone, Debug)]
pub struct Retainer {
    /// It may hold keys and indexes from the process.
    pub path: Path,
    /// The path without them.
    pub shape: Path,
    /// Its block; for garbage and leaks, one of those that head them.
    pub head: Head,
    pub tier: Tier,
    /// Its block or root in the later core, if it is all of just one.
    pub node: Option<Node>,
    /// What it retains. If it shares more than that with other holders, the shared part too.
    pub amount: Change,
    /// The bytes in `amount` that others hold too.
    pub shared: i64,
    /// The bytes in `amount` that take no memory.
    pub unwritten: i64,
    /// Those that are in memory, for one core that has the kernel's figures.
    pub resident: Option<u64>,
    /// Its number of entries in the earlier core and in this one.
    pub lengths: (Option<u64>, Option<u64>),
    pub heaviest: Option<Heaviest>,
    pub frame: Option<FrameSummary>,
    /// The autograd graphs that have most of it.
    pub graphs: Option<Kept>,
    pub lead: Lead,
}

/// Where in a retainer most of it lies.
#[derive(Clone, Debug)]
pub struct Heaviest {
    pub shape: Path,
    pub type_name: Option<String>,
    pub lengths: (Option<u64>, Option<u64>),
}

impl Retainer {
    /// The memory that it really takes.
    pub fn real(&self) -> i64 {
        self.amount.bytes.saturating_sub(self.unwritten)
    }

    /// The same change, seen from the later core.
    pub(super) fn reversed(self) -> Retainer {
        Retainer {
            amount: Change { count: -self.amount.count, bytes: -self.amount.bytes },
            shared: -self.shared,
            unwritten: -self.unwritten,
            node: None,
            heaviest: None,
            lengths: (self.lengths.1, self.lengths.0),
            ..self
        }
    }
}
