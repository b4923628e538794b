//! One device's memory in parts that add up, and what keeps much of it.

use super::paths::Path;
use crate::base::Totals;
use crate::devices::Statistics;
use crate::objects::Keeper;

#[derive(Clone, Debug, Default)]
pub struct DeviceFigures {
    pub name: String,
    /// Its segments, which are all real memory.
    pub reserved: Totals,
    /// These four are the allocated blocks.
    pub live: Totals,
    pub leaked: Totals,
    pub garbage: Totals,
    pub ownerless: Totals,
    /// The part of `live` that only weak or stale references lead to.
    pub unattributed: Totals,
    /// All other blocks.
    pub cached: Totals,
    /// The parts of those that wait for another stream, that lie in private pools, and that
    /// emptying the cache would give back.
    pub awaiting: u64,
    pub in_pools: u64,
    pub releasable: u64,
    /// The largest free block that emptying the cache would leave.
    pub largest_gap: u64,
    pub is_expandable: bool,
    pub statistics: Statistics,
    /// The size of a request that failed, if its message is still there.
    pub failed_request: Option<u64>,
}

impl DeviceFigures {
    pub fn allocated(&self) -> Totals {
        self.live + self.leaked + self.garbage + self.ownerless
    }
}

/// The blocks that graphs, or exceptions, at one shape of path keep. The host's rows use it too.
#[derive(Clone, Debug)]
pub struct Kept {
    pub keeper: Keeper,
    pub shape: Path,
    /// The number of keepers, and the bytes.
    pub totals: Totals,
    pub is_estimate: bool,
}
