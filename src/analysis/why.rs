//! Why the process is as big as it is: where the memory is, what holds it, and what to do.

use super::Table;
use super::advice::Advice;
use super::digest::{Digest, Identity};
use super::footprint::{Footprint, Part, Share};
use super::fragmentation::Fragmentation;
use super::retainers::{Holders, Point, is_live, points};
use crate::base::units::{commas, counted, percent, size};
use crate::base::{Finding, Result, Totals};
use crate::graph::Tier;
use crate::objects::Objects;
use crate::snapshot::Snapshot;

/// A part of the memory gets a finding from this share of all that is touched.
const NOTABLE_SHARE: u64 = 10;
/// Leaks and garbage get one sooner.
const SMALLEST_LEAK: u64 = 32 << 10;
const SMALLEST_NOTED: u64 = 1 << 20;
const MOST_RETAINERS: usize = 2;
const MOST_ABOUT_FREE: usize = 2;

#[derive(Clone, Debug)]
pub struct Why {
    pub identity: Identity,
    pub memory: Part,
    pub ranges: Table,
    pub retainers: Vec<Point>,
    pub types: Table,
    /// Whether it is a leak, in one sentence.
    pub conclusion: String,
    /// Weightiest first.
    pub findings: Vec<Advice>,
}

pub fn diagnose(snapshot: &Snapshot) -> Result<Why> {
    let holders = Holders::of(snapshot)?;
    let (digest, free) = rayon::join(
        || Digest::of(holders),
        || Fragmentation::new(holders.paths.scene, &holders.paths.objects.labels),
    );
    Why::new(snapshot, &digest?, &free?)
}

impl Why {
    pub fn new(snapshot: &Snapshot, digest: &Digest, free: &Fragmentation<'_>) -> Result<Why> {
        let (footprint, retainers) = (&digest.footprint, points(&digest.tree));
        let memory = footprint.tree();
        let case = Case { footprint, retainers: &retainers, touched: memory.share.touched() };
        let problems = snapshot.findings();
        let is_reliable = Finding::allow_leak_verdicts(&problems);

        let mut findings = case.retainers();
        findings.extend(case.leaks(is_reliable));
        findings.extend(case.garbage(&snapshot.ownership()?.collector));
        findings.extend(case.views(snapshot.objects()?)?);
        findings.extend(case.unattributed());
        findings.extend(case.free_memory(free));
        findings.extend(case.stacks());
        findings.extend(case.mappings());
        findings.extend(corruption(&problems));
        findings
            .sort_by_key(|advice| (advice.kind != "corruption", std::cmp::Reverse(advice.bytes)));
        findings.extend(reservations(memory.share, footprint.left_out));
        findings.extend(case.left_out());
        Ok(Why {
            identity: digest.identity.clone(),
            ranges: footprint.ranges.clone(),
            types: digest.types.clone(),
            conclusion: case.conclude(is_reliable),
            memory,
            retainers,
            findings,
        })
    }
}

struct Case<'a> {
    footprint: &'a Footprint,
    retainers: &'a [Point],
    touched: u64,
}

impl Case<'_> {
    fn is_notable(&self, bytes: u64) -> bool {
        bytes >= SMALLEST_NOTED.max(self.touched / NOTABLE_SHARE)
    }

    fn point_of(&self, tier: Tier) -> Option<&Point> {
        self.retainers.iter().find(|point| point.tier == tier)
    }

    fn conclude(&self, is_reliable: bool) -> String {
        let blocks = &self.footprint.blocks;
        let parts = [
            (self.footprint.outside_allocators(), "lies outside any allocator"),
            (blocks.free(), "is free, and kept by the allocator for reuse"),
            (blocks.garbage, "is garbage that waits for the collector"),
            (blocks.leaked, "is leaked: nothing refers to it"),
            (blocks.live, "is live: the program still refers to it"),
        ];
        let (share, what) =
            parts.into_iter().max_by_key(|(share, _)| share.touched()).unwrap_or_default();
        let leaks = match blocks.leaked.totals.bytes {
            _ if !is_reliable => {
                " The core is incomplete or damaged, so this is unreliable.".into()
            }
            _ if what.starts_with("is leaked") => String::new(),
            0 => " Nothing is leaked.".into(),
            bytes => format!(" {} is leaked.", size(bytes)),
        };
        let (part, whole) = (percent(share.touched(), self.touched), size(self.touched));
        format!("Of the {whole} touched, {part} {what}.{leaks}")
    }

    fn retainers(&self) -> Vec<Advice> {
        let used = self.footprint.blocks.used().totals.bytes;
        let notable = self
            .retainers
            .iter()
            .filter(|point| is_live(point.tier) && self.is_notable(point.amount.bytes as u64));
        let advise = |point: &Point| {
            let (bytes, blocks) = (point.amount.bytes as u64, point.amount.count.max(0) as u64);
            let entries =
                point.lengths.1.filter(|length| (2..=blocks).contains(length)).map(|length| {
                    format!(
                        " has {} entries of about {} each, and",
                        commas(length),
                        size(bytes / length)
                    )
                });
            let sharing = match point.shared {
                0 => "nothing else holds",
                _ => "other holders share",
            };
            Advice {
                kind: "retainer",
                bytes,
                title: format!(
                    "{} holds {}, {} of the used heap.",
                    point.text,
                    size(bytes),
                    percent(bytes, used)
                ),
                evidence: format!(
                    "It{} keeps {} alive, which {sharing}.",
                    entries.unwrap_or_default(),
                    counted(blocks, "block")
                ),
                mend:
                    "If a diff of two cores shows it growing, bound it or drop what is done with."
                        .into(),
                command: point
                    .address
                    .map_or("summarize retainers".into(), |at| format!("describe {at:x}")),
            }
        };
        // A second one only if it rivals the first.
        let mut findings: Vec<Advice> = notable.take(MOST_RETAINERS).map(advise).collect();
        findings.dedup_by(|next, first| next.bytes < first.bytes / 2);
        findings
    }

    fn leaks(&self, is_reliable: bool) -> Option<Advice> {
        let leaked = self.footprint.blocks.leaked.totals;
        let point = self.point_of(Tier::Leaked).filter(|_| leaked.bytes >= SMALLEST_LEAK)?;
        let verb = if is_reliable { "is" } else { "seems" };
        Some(Advice {
            kind: "leak",
            bytes: leaked.bytes,
            title: format!("{} {verb} leaked.", size(leaked.bytes)),
            evidence: format!(
                "No variable, stack or register leads to {}{}.",
                counted(leaked.count, "block"),
                point.led_by()
            ),
            mend: "Look for the missing free, delete or Py_DECREF where such blocks are made."
                .into(),
            command: "describe unreferenced".into(),
        })
    }

    fn garbage(&self, collector: &[String]) -> Option<Advice> {
        let garbage = self.footprint.blocks.garbage.totals;
        let point = self.point_of(Tier::Garbage).filter(|_| garbage.bytes >= SMALLEST_NOTED)?;
        let held =
            format!("Only cycles hold {}{}.", counted(garbage.count, "block"), point.led_by());
        Some(Advice {
            kind: "garbage",
            bytes: garbage.bytes,
            title: format!("{} is garbage that gc.collect() would free.", size(garbage.bytes)),
            evidence: [&[held], collector.get(..1).unwrap_or_default()].concat().join(" "),
            mend: "Break the cycle, with a weak reference or by clearing it, or collect sooner."
                .into(),
            command: "summarize garbage".into(),
        })
    }

    fn views(&self, objects: &Objects) -> Result<Option<Advice>> {
        let mut hidden = Totals::default();
        for model in objects.models() {
            for buffer in
                model.buffers(&objects.labels)?.iter().filter(|buffer| buffer.device.is_none())
            {
                hidden += buffer
                    .visible
                    .map(|visible| Totals::one(buffer.bytes.saturating_sub(visible)))
                    .unwrap_or_default();
            }
        }
        Ok(self.is_notable(hidden.bytes).then(|| Advice {
            kind: "views",
            bytes: hidden.bytes,
            title: format!("Views pin {} that they do not show.", size(hidden.bytes)),
            evidence: format!(
                "Only a smaller view keeps the memory of {} alive.",
                counted(hidden.count, "buffer")
            ),
            mend: "Keep a copy of the slice, with .copy() or .clone(), instead of the view.".into(),
            command: "summarize buffers".into(),
        }))
    }

    fn left_out(&self) -> Option<Advice> {
        let bytes = self.footprint.left_out;
        (bytes >= self.touched.max(32 * SMALLEST_NOTED)).then(|| Advice {
            kind: "left out",
            bytes,
            title: format!("{} is not in the core, and is counted as untouched.", size(bytes)),
            evidence: "Either it was never written, or the program kept it out with MADV_DONTDUMP."
                .into(),
            mend: "If the resident size is well above what is touched here, the rest is there."
                .into(),
            command: "describe writable".into(),
        })
    }

    fn unattributed(&self) -> Option<Advice> {
        let point = self.point_of(Tier::Unattributed)?;
        let bytes = Some(point.amount.bytes as u64).filter(|bytes| self.is_notable(*bytes))?;
        Some(Advice {
            kind: "unattributed",
            bytes,
            title: format!("{} has no owner.", size(bytes)),
            evidence: format!("Only weak or stale references lead to it{}.", point.led_by()),
            mend: "It may be a leak that a leftover pointer hides; see what refers to it.".into(),
            command: point
                .address
                .map_or("summarize retainers".into(), |at| format!("explain {at:x}")),
        })
    }

    fn free_memory(&self, fragmentation: &Fragmentation<'_>) -> Vec<Advice> {
        let free = self.footprint.blocks.free();
        if !self.is_notable(free.touched()) {
            return Vec::new();
        }
        let specific =
            fragmentation.advice.iter().filter(|advice| advice.bytes >= free.touched() / 4);
        let specific: Vec<Advice> = specific.take(MOST_ABOUT_FREE).cloned().collect();
        if !specific.is_empty() {
            return specific;
        }
        vec![Advice {
            kind: "free",
            bytes: free.touched(),
            title: format!("{} is free, and kept for reuse.", size(free.totals.bytes)),
            evidence: format!(
                "It lies in {} among the live ones.",
                counted(free.totals.count, "block")
            ),
            mend: "It is no leak, and new blocks will fill it. To have less, lower the peak."
                .into(),
            command: "summarize fragmentation".into(),
        }]
    }

    fn stacks(&self) -> Option<Advice> {
        /// So many stacks are worth a word even if they are shallow.
        const MANY: u64 = 100;
        let stacks = self.footprint.stacks;
        (self.is_notable(stacks.touched()) || stacks.totals.count >= MANY).then(|| Advice {
            kind: "stacks",
            bytes: stacks.touched(),
            title: format!("Stacks take {}.", size(stacks.totals.bytes)),
            evidence: format!(
                "The process has {}, with {} touched.",
                counted(stacks.totals.count, "stack"),
                size(stacks.touched())
            ),
            mend: "Use a bounded pool of threads, and join or detach those that end.".into(),
            command: "describe stacks".into(),
        })
    }

    fn mappings(&self) -> Option<Advice> {
        let (name, share) = self.footprint.mappings.first()?;
        self.is_notable(share.touched()).then(|| Advice {
            kind: "mappings",
            bytes: share.touched(),
            title: format!("{} is in use outside any allocator.", size(share.touched())),
            evidence: format!(
                "It lies in {} of the kind \"{name}\".",
                counted(share.totals.count, "range")
            ),
            mend: "Look for a missing munmap, or for a library with an allocator of its own."
                .into(),
            command: "describe writable".into(),
        })
    }
}

fn corruption(problems: &[Finding]) -> Option<Advice> {
    let mut damage = problems.iter().filter_map(|finding| match finding {
        Finding::Corruption(corruption) => Some(corruption),
        _ => None,
    });
    let first = damage.next()?;
    Some(Advice {
        kind: "corruption",
        bytes: 0,
        title: format!("The heap is corrupt in {}.", counted(damage.count() as u64 + 1, "place")),
        evidence: format!("The first is at {:#x}: {}.", first.address, first.kind),
        mend: "Run `heapcore check` for the list, and the program under AddressSanitizer.".into(),
        command: format!("describe {:x}", first.suspect.unwrap_or(first.address)),
    })
}

fn reservations(all: Share, left_out: u64) -> Option<Advice> {
    let zeros = all.untouched.saturating_sub(left_out);
    (zeros >= all.touched().max(32 * SMALLEST_NOTED)).then(|| Advice {
        kind: "untouched",
        bytes: zeros,
        title: format!("{} of the {} is untouched.", size(zeros), size(all.totals.bytes)),
        evidence: "Its pages hold only zeros, so most likely they take no RAM.".into(),
        mend: "Judge the process by its resident size, not by its virtual size or its core.".into(),
        command: "summarize writable".into(),
    })
}
