//! What the kernel charged a process with, from the note that `capture` writes. `docs/cores.md` gives
//! its format.

use std::time::{Duration, SystemTime};

use prost::encoding::{decode_varint, encode_varint};

use super::limits;
use crate::base::{Cgroup, Resident, Span};

/// "ACCT"
pub const NT_ACCOUNTS: u32 = 0x4143_4354;
const VERSION: u64 = 1;
const SHARED_FLAG: u64 = 1 << 0;
const WITHHELD_FLAG: u64 = 1 << 1;

/// In the order of the note. A later version may add to the end.
const SMAPS_KEYS: [&str; 14] = [
    "Rss",
    "Pss",
    "Shared_Clean",
    "Shared_Dirty",
    "Private_Clean",
    "Private_Dirty",
    "Anonymous",
    "Swap",
    "SwapPss",
    "Shared_Hugetlb",
    "Private_Hugetlb",
    "AnonHugePages",
    "LazyFree",
    "Locked",
];

/// The sizes that `smaps` gives for one mapping, or for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Smaps([u64; SMAPS_KEYS.len()]);

impl Smaps {
    /// Takes a line such as `Rss:  8 kB`, and passes over any other.
    pub fn add_line(&mut self, line: &str) {
        let Some((key, value)) = line.split_once(':') else { return };
        if let Some(index) = SMAPS_KEYS.iter().position(|known| *known == key) {
            self.0[index] += value.trim().trim_end_matches(" kB").parse::<u64>().unwrap_or(0) << 10;
        }
    }

    pub fn subtract(&mut self, part: &Smaps) {
        self.0.iter_mut().zip(part.0).for_each(|(sum, bytes)| *sum = sum.saturating_sub(bytes));
    }

    /// The sum of these keys.
    pub fn bytes(&self, keys: &[&str]) -> u64 {
        debug_assert!(keys.iter().all(|key| SMAPS_KEYS.contains(key)));
        let wanted = SMAPS_KEYS.iter().zip(self.0).filter(|(key, _)| keys.contains(key));
        wanted.map(|(_, bytes)| bytes).fold(0, u64::saturating_add)
    }

    pub fn resident(&self) -> Resident {
        Resident {
            rss: self.bytes(&["Rss"]),
            pss: self.bytes(&["Pss"]),
            private: self.bytes(&["Private_Clean", "Private_Dirty"]),
            swap: self.bytes(&["Swap"]),
        }
    }

    /// Its pages that are no file's, in memory or in swap.
    pub fn own_bytes(&self) -> u64 {
        self.bytes(&["Anonymous", "Swap"])
    }

    /// RSS leaves these pages out.
    pub fn hugetlb(&self) -> u64 {
        self.bytes(&["Shared_Hugetlb", "Private_Hugetlb"])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MappingAccount {
    pub span: Span,
    /// `MAP_SHARED`.
    pub is_shared: bool,
    /// `MADV_DONTDUMP`, or a device's memory.
    pub is_withheld: bool,
    pub smaps: Smaps,
}

/// Which process it is. The pids are as heapcore saw them, which in a container it does not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lineage {
    pub pid: u32,
    pub parent: u32,
    /// In ticks since the boot. It tells two processes of one pid apart.
    pub started: u64,
    /// Those of its parent and its children that may share pages with it: no `exec` lies between.
    pub forks: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accounts {
    pub time: SystemTime,
    pub lineage: Lineage,
    pub cgroup: Option<Cgroup>,
    /// Its PSS is not rounded down for each mapping.
    pub total: Smaps,
    /// In address order, and disjoint.
    pub mappings: Vec<MappingAccount>,
}

impl Accounts {
    /// The note, unless it would be too large to read back.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let mut note = Vec::new();
        encode_varint(VERSION, &mut note);
        let mut record = |parts: &[&[u64]]| {
            let numbers = parts.concat();
            encode_varint(numbers.len() as u64, &mut note);
            numbers.into_iter().for_each(|number| encode_varint(number, &mut note));
        };
        let time = self.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let Lineage { pid, parent, started, ref forks } = self.lineage;
        record(&[&[time.as_nanos() as u64, pid.into(), parent.into(), started]]);
        record(&[&forks.iter().map(|pid| u64::from(*pid)).collect::<Vec<_>>()]);
        match self.cgroup {
            Some(it) => {
                record(&[&[it.limit.unwrap_or(0), it.usage, it.cache, it.anonymous, it.shared]])
            }
            None => record(&[]),
        }
        record(&[&self.total.0]);
        for MappingAccount { span, is_shared, is_withheld, smaps } in &self.mappings {
            let flags =
                u64::from(*is_shared) * SHARED_FLAG + u64::from(*is_withheld) * WITHHELD_FLAG;
            record(&[&[span.start, span.len(), flags], &smaps.0]);
        }
        (note.len() as u64 <= limits::NOTE_BYTES).then_some(note)
    }

    /// `None` if the note is damaged or of another version.
    pub(super) fn parse(mut note: &[u8]) -> Option<Accounts> {
        let note = &mut note;
        decode_varint(note).ok().filter(|version| *version == VERSION)?;
        let [time, pid, parent, started] = *record(note)?.first_chunk()?;
        let forks = record(note)?.into_iter().map(|pid| pid as u32).collect();
        let cgroup =
            record(note)?.first_chunk().map(|&[limit, usage, cache, anonymous, shared]| Cgroup {
                limit: Some(limit).filter(|limit| *limit != 0),
                usage,
                cache,
                anonymous,
                shared,
            });
        let total = Smaps(*record(note)?.first_chunk()?);
        let mut mappings = Vec::<MappingAccount>::new();
        while !note.is_empty() {
            let numbers = record(note).filter(|_| mappings.len() < limits::SEGMENTS)?;
            let (&[start, len, flags], sizes) = numbers.split_first_chunk()?;
            let is_in_order = mappings.last().is_none_or(|last| last.span.end <= start);
            mappings.push(MappingAccount {
                span: is_in_order.then(|| Span::sized(start, len))?,
                is_shared: flags & SHARED_FLAG != 0,
                is_withheld: flags & WITHHELD_FLAG != 0,
                smaps: Smaps(*sizes.first_chunk()?),
            });
        }
        Some(Accounts {
            time: SystemTime::UNIX_EPOCH + Duration::from_nanos(time),
            lineage: Lineage { pid: pid as u32, parent: parent as u32, started, forks },
            cgroup,
            total,
            mappings,
        })
    }

    pub fn mapping_at(&self, address: u64) -> Option<&MappingAccount> {
        Some(&self.mappings[Span::search(&self.mappings, address, |mapping| mapping.span)?])
    }
}

/// A count, and so many numbers.
fn record(note: &mut &[u8]) -> Option<Vec<u64>> {
    let count = decode_varint(note).ok().filter(|count| *count <= limits::THREADS as u64)?;
    (0..count).map(|_| decode_varint(note).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn accounts() -> Accounts {
        let mut smaps = Smaps::default();
        ["Rss:   12 kB", "Pss: 6 kB", "Pss_Dirty: 5 kB", "Private_Dirty: 4 kB", "VmFlags: rd"]
            .into_iter()
            .for_each(|line| smaps.add_line(line));
        let mapping = |start, is_shared| MappingAccount {
            span: Span::sized(start, 0x3000),
            is_shared,
            is_withheld: !is_shared,
            smaps,
        };
        Accounts {
            time: SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 5),
            lineage: Lineage { pid: 7, parent: 1, started: 99, forks: vec![8, 9] },
            cgroup: Some(Cgroup { limit: Some(1 << 30), usage: 5, ..Cgroup::default() }),
            total: smaps,
            mappings: vec![mapping(0x1000, true), mapping(1 << 46, false)],
        }
    }

    #[test]
    fn the_note_reads_back_unless_it_is_newer() {
        let (accounts, mut note) = (accounts(), accounts().encode().unwrap());
        let resident = Resident { rss: 12 << 10, pss: 6 << 10, private: 4 << 10, swap: 0 };
        assert_eq!(accounts.total.resident(), resident);
        assert_eq!(Accounts::parse(&note), Some(accounts));
        note[0] = 2;
        assert_eq!(Accounts::parse(&note), None);
    }

    #[test]
    fn version_1_stays_readable_even_with_longer_records() {
        let sizes = [&[15, 12, 6, 0, 8, 0, 4][..], &[0; 9]].concat();
        let mapping = [&[18, 0x10, 0x20, 2][..], &sizes[1..]].concat();
        let note = [&[1, 4, 9, 7, 1, 99, 1, 8, 5, 0, 50, 10, 30, 2][..], &sizes, &mapping].concat();
        let Accounts { lineage, cgroup, total, mappings, .. } = Accounts::parse(&note).unwrap();
        assert_eq!(lineage, Lineage { pid: 7, parent: 1, started: 99, forks: vec![8] });
        let expected = Cgroup { limit: None, usage: 50, cache: 10, anonymous: 30, shared: 2 };
        assert_eq!(cgroup, Some(expected));
        assert_eq!(total.resident(), Resident { rss: 12, pss: 6, private: 4, swap: 0 });
        let span = Span::new(0x10, 0x30);
        assert_eq!(
            mappings,
            [MappingAccount { span, is_shared: false, is_withheld: true, smaps: total }]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_note_gives_ordered_mappings_or_nothing(at in any::<usize>(), byte in any::<u8>()) {
            let mut note = accounts().encode().unwrap();
            let at = at % note.len();
            note[at] = byte;
            let mappings = Accounts::parse(&note).map(|it| it.mappings).unwrap_or_default();
            prop_assert!(mappings.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start));
        }
    }
}
