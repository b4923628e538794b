//! `DeviceStats`: the allocator's own sums.

use crate::base::{Addr, Totals};
use crate::devices::Statistics;
use crate::dump::View;

/// They follow a mutex, and in later releases a few more words.
const STARTS: std::ops::RangeInclusive<u64> = 40..=128;
/// The first word of the allocator, while a thread is inside.
const LOCKED: std::ops::RangeInclusive<u32> = 1..=2;

/// Each array has a `Stat` for all pools, one for the small and one for the large.
const STAT: u64 = 32;
const ARRAY: u64 = 3 * STAT;
const PEAK: u64 = 8;
const ALLOCATIONS: u64 = 0;
const ALLOCATED_BYTES: u64 = 4;
const RESERVED_BYTES: u64 = 5;
const FIRST_ARRAYS: u64 = 6;
/// Later releases have a map after those. Then come the active bytes, two more arrays and the counts.
const GAPS: [u64; 2] = [0, 32];
const RETRIES: u64 = 3 * ARRAY;
const FAILURES: u64 = RETRIES + 8;

const SEGMENT_UNIT: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Counters {
    pub allocated: Totals,
    /// Allocated, or awaiting an event.
    pub active: u64,
    pub reserved: u64,
    pub statistics: Statistics,
    pub is_locked: bool,
}

impl Counters {
    /// `None` too for a device without memory.
    pub fn find(block: View<'_>) -> Option<Counters> {
        STARTS.step_by(8).find_map(|offset| Counters::read(block, block.start + offset))
    }

    fn read(block: View<'_>, start: Addr) -> Option<Counters> {
        let current = |array: Addr| {
            let [all, small, large] = [0, 1, 2].map(|pool| block.u64(array + pool * STAT));
            all.filter(|all| {
                small.zip(large).and_then(|(small, large)| small.checked_add(large)) == Some(*all)
                    && block.u64(array + PEAK) >= Some(*all)
            })
        };
        let nth = |array: u64| current(start + array * ARRAY);
        let reserved =
            nth(RESERVED_BYTES).filter(|it| *it > 0 && it.is_multiple_of(SEGMENT_UNIT))?;
        (0..FIRST_ARRAYS).try_for_each(|array| nth(array).map(drop))?;
        let allocated = Totals { count: nth(ALLOCATIONS)?, bytes: nth(ALLOCATED_BYTES)? };
        let (later, active) = GAPS.iter().find_map(|gap| {
            let at = start + FIRST_ARRAYS * ARRAY + gap;
            Some((at, current(at).filter(|it| (allocated.bytes..=reserved).contains(it))?))
        })?;
        let statistics = Statistics {
            peak_allocated: block.u64(start + ALLOCATED_BYTES * ARRAY + PEAK)?,
            retries: block.u64(later + RETRIES)?,
            failures: block.u64(later + FAILURES)?,
        };
        let is_locked = LOCKED.contains(&block.u32(block.start)?);
        Some(Counters { allocated, active, reserved, statistics, is_locked })
    }
}
