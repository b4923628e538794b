//! What a process's memory cgroup is charged with, and its limit, in cgroup version 1 or 2.

use std::fs;
use std::path::Path;

const MOUNT: &str = "/sys/fs/cgroup";
/// Version 1 has a number near 2^63 for no limit.
const NO_LIMIT: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cgroup {
    pub limit: Option<u64>,
    /// The figure that a container shows.
    pub usage: u64,
    /// The parts of that: files' pages that the kernel can drop, anonymous and shared memory.
    pub cache: u64,
    pub anonymous: u64,
    pub shared: u64,
}

/// One version's names.
struct Files {
    folder: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// In `memory.stat`.
    cache: [&'static str; 2],
    anonymous: &'static str,
    shared: &'static str,
}

const VERSION_1: Files = Files {
    folder: "memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache: ["total_active_file", "total_inactive_file"],
    anonymous: "total_rss",
    shared: "total_shmem",
};

const VERSION_2: Files = Files {
    folder: "",
    limit: "memory.max",
    usage: "memory.current",
    cache: ["active_file", "inactive_file"],
    anonymous: "anon",
    shared: "shmem",
};

impl Cgroup {
    /// Of a process's own and those above it, the one that is nearest to its limit; else its own.
    /// `membership` is the text of `/proc/PID/cgroup`.
    pub fn of(membership: &str) -> Option<Cgroup> {
        Cgroup::below(Path::new(MOUNT), membership)
    }

    fn below(mount: &Path, membership: &str) -> Option<Cgroup> {
        let groups = membership.lines().filter_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let has_memory = controllers.split(',').any(|it| it == "memory");
            let files =
                controllers.is_empty().then_some(&VERSION_2).or(has_memory.then_some(&VERSION_1))?;
            // A group outside our own namespace begins with `..`, and is not in this mount.
            let group = Some(group.trim_start_matches('/')).filter(|it| !it.starts_with(".."))?;
            let read = move |it| Cgroup::read(&mount.join(files.folder).join(it), files);
            Some(Path::new(group).ancestors().filter_map(read))
        });
        groups.flatten().min_by_key(|group| group.room().unwrap_or(u64::MAX))
    }

    fn read(folder: &Path, files: &Files) -> Option<Cgroup> {
        let text = |name| fs::read_to_string(folder.join(name)).unwrap_or_default();
        let statistics = text("memory.stat");
        let statistic = |key: &str| {
            let value = statistics.lines().find_map(|it| it.strip_prefix(key)?.strip_prefix(' '));
            value.and_then(|it| it.parse::<u64>().ok()).unwrap_or(0)
        };
        Some(Cgroup {
            limit: text(files.limit).trim().parse().ok().filter(|limit| *limit < NO_LIMIT),
            usage: text(files.usage).trim().parse().ok()?,
            cache: files.cache.map(statistic).into_iter().sum(),
            anonymous: statistic(files.anonymous),
            shared: statistic(files.shared),
        })
    }

    /// How much more it can take once the kernel has dropped its cache.
    pub fn room(&self) -> Option<u64> {
        Some(self.limit?.saturating_sub(self.usage.saturating_sub(self.cache)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mount(files: &[(&str, &str)]) -> tempfile::TempDir {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        mount
    }

    #[test]
    fn a_parent_cgroup_limits_its_children_and_its_cache_is_room() {
        let mount = mount(&[
            ("pod/memory.max", "4096\n"),
            ("pod/memory.current", "3000\n"),
            ("pod/memory.stat", "anon 2000\nanon_thp 7\ninactive_file 600\nactive_file 300\n"),
            ("pod/app/memory.max", "max\n"),
            ("pod/app/memory.current", "1000\n"),
        ]);
        let found = Cgroup::below(mount.path(), "0::/pod/app\n").unwrap();
        assert_eq!((found.room(), found.anonymous), (Some(1996), 2000));
        assert_eq!(Cgroup::below(mount.path(), "0::/other\n"), None);
    }

    #[test]
    fn without_a_limit_the_own_group_speaks() {
        let mount = mount(&[
            ("memory/memory.usage_in_bytes", "9000\n"),
            ("memory/app/memory.usage_in_bytes", "1000\n"),
            ("memory/app/memory.limit_in_bytes", "9223372036854771712\n"),
        ]);
        let found = Cgroup::below(mount.path(), "5:cpu:/\n4:memory:/app\n0::/\n").unwrap();
        assert_eq!((found.limit, found.usage), (None, 1000));
        assert_eq!(Cgroup::below(mount.path(), "4:memory:/../other\n"), None);
    }
}
