//! How much anonymous memory the large tables may take before they spill to disk.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use super::Cgroup;

/// The tables' share of the limit. The rest is for indexes, bit sets and work lists.
const TABLE_PERCENT: u64 = 60;

/// Its clones draw on the same memory.
#[derive(Clone, Debug)]
pub struct Budget {
    left: Arc<AtomicU64>,
}

/// A part of the budget, given back when dropped.
#[derive(Debug)]
pub struct Reservation {
    budget: Budget,
    bytes: u64,
}

impl Budget {
    pub fn new(limit: u64) -> Budget {
        Budget { left: Arc::new(AtomicU64::new(limit / 100 * TABLE_PERCENT)) }
    }

    pub fn left(&self) -> u64 {
        self.left.load(Ordering::Relaxed)
    }

    pub fn reserve(&self, bytes: u64) -> Option<Reservation> {
        let take = |left: u64| left.checked_sub(bytes);
        self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(Reservation { budget: self.clone(), bytes })
    }
}

/// The memory that was available at first use. All share it, as they share the machine.
impl Default for Budget {
    fn default() -> Budget {
        static MACHINE: LazyLock<Budget> = LazyLock::new(|| Budget::new(available_memory()));
        MACHINE.clone()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.left.fetch_add(self.bytes, Ordering::Relaxed);
    }
}

/// What the system and our own cgroup can spare now. The process that we look at may be in that too.
pub fn available_memory() -> u64 {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let system = system_available(&read("/proc/meminfo"));
    let cgroup = Cgroup::of(&read("/proc/self/cgroup")).and_then(|group| group.room());
    system.into_iter().chain(cgroup).min().unwrap_or(u64::MAX)
}

fn system_available(meminfo: &str) -> Option<u64> {
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn available_memory_is_given_in_kibibytes() {
        assert_eq!(system_available("MemFree: 1 kB\nMemAvailable:   2 kB\n"), Some(2048));
    }
}
