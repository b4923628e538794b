//! How much anonymous memory the large tables may take before they spill to disk.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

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

fn available_memory() -> u64 {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let system = system_available(&read("/proc/meminfo"));
    let cgroup = cgroup_limit(Path::new("/sys/fs/cgroup"), &read("/proc/self/cgroup"));
    system.into_iter().chain(cgroup).min().unwrap_or(u64::MAX)
}

fn system_available(meminfo: &str) -> Option<u64> {
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

/// The tightest limit on this process's cgroup or on one above it, in cgroup version 1 or 2.
fn cgroup_limit(mount: &Path, membership: &str) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        Path::new(group.trim_start_matches('/'))
            .ancestors()
            .filter_map(|group| fs::read_to_string(mount.join(group).join(file)).ok())
            .filter_map(|text| text.trim().parse::<u64>().ok())
            .min()
    };
    membership.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_cgroup_limits_its_children() {
        let mount = tempfile::tempdir().unwrap();
        fs::create_dir_all(mount.path().join("pod/app")).unwrap();
        fs::write(mount.path().join("pod/memory.max"), "4096\n").unwrap();
        fs::write(mount.path().join("pod/app/memory.max"), "max\n").unwrap();
        assert_eq!(cgroup_limit(mount.path(), "0::/pod/app\n"), Some(4096));
        assert_eq!(cgroup_limit(mount.path(), "0::/other\n"), None);
    }

    #[test]
    fn available_memory_is_given_in_kibibytes() {
        assert_eq!(system_available("MemFree: 1 kB\nMemAvailable:   2 kB\n"), Some(2048));
    }
}
