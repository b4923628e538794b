//! What the kernel charged one process with, by kind of page. It takes no stage but the dump.

use std::time::SystemTime;

use crate::base::{Cgroup, Resident};
use crate::dump::{Dump, Lineage, MappingAccount};
use crate::heap::is_shared_memory;

#[derive(Clone, Debug)]
pub struct Charge {
    pub time: SystemTime,
    pub lineage: Lineage,
    pub cgroup: Option<Cgroup>,
    pub resident: Resident,
    /// RSS leaves them out.
    pub hugetlb: u64,
    /// Parts of its PSS: anonymous pages that it alone has, those that it shares since a fork, and
    /// shared memory. The rest is files'.
    pub own: u64,
    pub inherited: u64,
    pub shared_memory: u64,
    /// Its part of the swap that it uses.
    swap_share: u64,
}

impl Charge {
    pub fn of(dump: &Dump) -> Option<Charge> {
        let accounts = dump.accounts.as_ref()?;
        let mut parts = [0u64; 3];
        for mapping in &accounts.mappings {
            let shares = parts.iter_mut().zip(divide(dump, mapping));
            shares.for_each(|(sum, part)| *sum = sum.saturating_add(part));
        }
        let [own, inherited, shared_memory] = parts;
        Some(Charge {
            time: accounts.time,
            lineage: accounts.lineage.clone(),
            cgroup: accounts.cgroup,
            resident: accounts.total.resident(),
            hugetlb: accounts.total.hugetlb(),
            own,
            inherited,
            shared_memory,
            swap_share: accounts.total.bytes(&["SwapPss"]),
        })
    }

    pub fn files(&self) -> u64 {
        self.resident.pss.saturating_sub(self.in_no_file())
    }

    pub fn in_no_file(&self) -> u64 {
        self.own.saturating_add(self.inherited).saturating_add(self.shared_memory)
    }

    /// Its share of what the kernel cannot just drop, in memory or in swap.
    pub fn committed(&self) -> u64 {
        self.in_no_file().saturating_add(self.swap_share)
    }

    /// It tells a process from all others, of any time.
    pub fn key(&self) -> (u32, u64) {
        (self.lineage.pid, self.lineage.started)
    }
}

/// Its own, its inherited and its shared memory.
fn divide(dump: &Dump, mapping: &MappingAccount) -> [u64; 3] {
    let Resident { pss, private, .. } = mapping.smaps.resident();
    match dump.file_at(mapping.span.start) {
        Some(file) if mapping.is_shared && is_shared_memory(&file.path) => [0, 0, pss],
        Some(_) => {
            let own = mapping.smaps.bytes(&["Private_Dirty"]);
            [own.min(mapping.smaps.bytes(&["Anonymous"])), 0, 0]
        }
        None => [private, pss.saturating_sub(private), 0],
    }
}
