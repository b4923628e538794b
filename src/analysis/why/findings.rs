//! The findings of `why`: each with its evidence, the usual mend and the command that digs deeper.

use crate::analysis::advice::Advice;
use crate::analysis::digest::Digest;
use crate::analysis::footprint::Footprint;
use crate::analysis::fragmentation::Fragmentation;
use crate::analysis::retainers::{Holders, Point, Rivals, is_live};
use crate::base::units::{commas, counted, percent, size};
use crate::base::{Caveat, Result, Totals};
use crate::graph::Tier;
use crate::objects::Objects;
use crate::runtimes::undecoded::{Runtime, Territory};
use crate::snapshot::Snapshot;

/// A part of the memory gets a finding from this share of all that is real.
const NOTABLE_SHARE: u64 = 10;
/// Leaks and garbage get one sooner.
const SMALLEST_LEAK: u64 = 32 << 10;
const SMALLEST_NOTED: u64 = 1 << 20;
const MOST_RETAINERS: usize = 2;
const MOST_ABOUT_FREE: usize = 2;

/// Weightiest first.
pub(super) fn of(
    snapshot: &Snapshot,
    digest: &Digest,
    retainers: &[Point],
    free: &Fragmentation<'_>,
) -> Result<Vec<Advice>> {
    let footprint = &digest.footprint;
    let case = Case { snapshot, footprint, retainers, real: footprint.total().real() };
    let mut findings = case.retainers()?;
    findings.extend(case.leaks(digest.soundness.has_roots)?);
    findings.extend(case.garbage(&snapshot.ownership()?.collector));
    findings.extend(case.frozen());
    findings.extend(case.uncertain()?);
    findings.extend(case.views(snapshot.objects()?)?);
    findings.extend(case.unattributed());
    findings.extend(case.free_memory(free));
    findings.extend(case.stacks());
    findings.extend(case.mappings());
    findings.extend(footprint.runtimes.iter().map(|runtime| case.runtime(runtime)));
    findings.extend(corruption(&snapshot.caveats()));
    findings.sort_by_key(|advice| (advice.kind != "corruption", std::cmp::Reverse(advice.bytes)));
    findings.extend(case.reservations());
    findings.extend(case.left_out());
    Ok(findings)
}

struct Case<'a> {
    snapshot: &'a Snapshot,
    footprint: &'a Footprint,
    retainers: &'a [Point],
    real: u64,
}

/// The command that looks at a point's block.
fn look_at(point: &Point, verb: &str) -> String {
    point.address.map_or("summarize retainers".into(), |at| format!("{verb} {at:x}"))
}

impl Case<'_> {
    fn is_notable(&self, bytes: u64) -> bool {
        bytes >= SMALLEST_NOTED.max(self.real / NOTABLE_SHARE)
    }

    fn point_of(&self, tier: Tier) -> Option<&Point> {
        self.retainers.iter().find(|point| point.tier == tier)
    }

    fn retainers(&self) -> Result<Vec<Advice>> {
        let is_notable = |point: &&Point| self.is_notable(point.real().max(0) as u64);
        let mut notable: Vec<&Point> =
            self.retainers.iter().filter(|point| is_live(point.tier)).filter(is_notable).collect();
        notable.sort_by_key(|point| std::cmp::Reverse(point.real()));
        notable.truncate(MOST_RETAINERS);
        // A second one only if it rivals the first.
        notable.dedup_by(|next, first| next.real() < first.real() / 2);
        notable.into_iter().map(|point| self.retainer(point)).collect()
    }

    fn retainer(&self, point: &Point) -> Result<Advice> {
        let (bytes, blocks) = (point.real() as u64, point.amount.count.max(0) as u64);
        let entries =
            point.lengths.1.filter(|length| (2..=blocks).contains(length)).map(|length| {
                format!(
                    " has {} entries of about {} each, and",
                    commas(length),
                    size(bytes / length)
                )
            });
        let rivals = match point.node.filter(|_| point.shared == 0) {
            Some(node) => Holders::of(self.snapshot)?.rivals(self.snapshot.graph()?, node)?,
            None => Rivals::Slight,
        };
        let (verb, rest) = match rivals {
            _ if point.shared > 0 => ("holds", " alive, which other holders share".into()),
            Rivals::None => ("holds", " alive, which nothing else holds".into()),
            Rivals::Slight => ("holds", " alive".into()),
            Rivals::Root(other) => (
                "leads to",
                format!(" in reach, but {other} leads to many of them too, and may be their owner"),
            ),
        };
        let share = percent(bytes, self.footprint.blocks.used().real().max(bytes));
        let unwritten = (point.unwritten > point.amount.bytes / NOTABLE_SHARE as i64)
            .then(|| format!(" Another {} there was never written.", size(point.unwritten as u64)));
        Ok(Advice {
            kind: "retainer",
            bytes,
            title: format!("{} {verb} {}, {share} of the used heap.", point.text, size(bytes)),
            evidence: format!(
                "It{} keeps {}{rest}.{}",
                entries.unwrap_or_default(),
                counted(blocks, "block"),
                unwritten.unwrap_or_default()
            ),
            mend: "If a diff of two cores shows it growing, bound it or drop what is done with."
                .into(),
            command: look_at(point, "describe"),
        })
    }

    fn leaks(&self, has_roots: bool) -> Result<Option<Advice>> {
        let leaked = self.footprint.blocks.leaked;
        let point = self.point_of(Tier::Leaked).filter(|_| leaked.totals.bytes >= SMALLEST_LEAK);
        let Some(point) = point else { return Ok(None) };
        let (heap, labels) = (self.snapshot.heap()?, &self.snapshot.objects()?.labels);
        let head = point.address.and_then(|at| labels.info(heap.find(at)?).pattern);
        let mend = match head {
            _ if !has_roots => "Its holders may be in what the core lacks; take a whole one.",
            Some(pattern) if pattern.ends_with("PythonObject") => {
                "Native code may lack a Py_DECREF, or hide a cycle from the collector."
            }
            _ => "Look for the missing free or delete where such blocks are made.",
        };
        let verb = if has_roots { "is" } else { "seems" };
        Ok(Some(Advice {
            kind: "leak",
            bytes: leaked.real(),
            title: format!("{} {verb} leaked.", size(leaked.totals.bytes)),
            evidence: format!(
                "No variable, stack or register leads to {}{}.",
                counted(leaked.totals.count, "block"),
                point.led_by()
            ),
            mend: mend.into(),
            command: "summarize leaks".into(),
        }))
    }

    fn frozen(&self) -> Option<Advice> {
        let point = self.point_of(Tier::Frozen)?;
        let bytes = Some(point.amount.bytes as u64).filter(|bytes| *bytes >= SMALLEST_LEAK)?;
        Some(Advice {
            kind: "frozen",
            bytes,
            title: format!("{} is garbage that gc.freeze() keeps.", size(bytes)),
            evidence: format!(
                "Only cycles hold it{}, and the collector leaves frozen objects alone.",
                point.led_by()
            ),
            mend: "Call gc.collect() before gc.freeze(), or gc.unfreeze() after it.".into(),
            command: look_at(point, "explain"),
        })
    }

    fn uncertain(&self) -> Result<Option<Advice>> {
        let (all, parts) = (self.footprint.blocks.uncertain, &self.snapshot.ownership()?.uncertain);
        let largest = parts.iter().max_by_key(|part| part.totals.bytes);
        Ok(largest.filter(|_| all.real() >= SMALLEST_LEAK).map(|largest| Advice {
            kind: "uncertain",
            bytes: all.real(),
            title: format!("{} may be leaked or in use.", size(all.totals.bytes)),
            evidence: format!(
                "No root leads to {}, but {}.",
                counted(all.totals.count, "block"),
                largest.doubt.reason()
            ),
            mend: "A core from another moment would settle it.".into(),
            command: "summarize uncertain".into(),
        }))
    }

    fn runtime(&self, runtime: &Runtime) -> Advice {
        let heaps = self.footprint.mappings.iter().filter(|it| it.runtime == Some(runtime));
        let mapped: u64 = heaps.map(|mapped| mapped.share.real()).sum();
        let holder = self.retainers.iter().find(|point| point.shape == runtime.as_holder());
        let held = holder.map_or(0, |point| point.real().max(0) as u64);
        let own = match runtime.territory {
            Territory::Anonymous => "anonymous memory that nothing else claims",
            _ => "mappings of its own",
        };
        let parts = [(mapped, own), (held, "blocks from malloc that it leads to")];
        let parts = parts.iter().filter(|(bytes, _)| *bytes > 0);
        let parts: Vec<_> =
            parts.map(|(bytes, what)| format!("{} of {what}", size(*bytes))).collect();
        let parts = if parts.is_empty() { "nothing".into() } else { parts.join(" and ") };
        Advice {
            kind: "runtime",
            bytes: mapped + held,
            title: format!("{} belongs to {}.", size(mapped + held), runtime.name),
            evidence: format!(
                "That is {parts}. Its heap is not decoded, so leaks inside it cannot be seen."
            ),
            mend: format!("To look inside, use {}.", runtime.tool),
            command: if mapped > held { "summarize writable" } else { "summarize retainers" }
                .into(),
        }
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

    fn reservations(&self) -> Option<Advice> {
        let (all, has_residency) = (self.footprint.total(), self.footprint.has_residency);
        let (unknown, evidence) = match has_residency {
            true => (0, "The process did not have those pages, so they take no RAM."),
            false => (
                self.footprint.left_out,
                "Its pages hold only zeros, so most likely they take no RAM.",
            ),
        };
        let bytes = all.absent.saturating_sub(unknown);
        (bytes >= self.real.max(32 * SMALLEST_NOTED)).then(|| Advice {
            kind: "untouched",
            bytes,
            title: format!("{} of the {} is untouched.", size(bytes), size(all.totals.bytes)),
            evidence: evidence.into(),
            mend: "Judge the process by its resident size, not by its virtual size or its core."
                .into(),
            command: "summarize writable".into(),
        })
    }

    fn left_out(&self) -> Option<Advice> {
        let bytes = self.footprint.left_out;
        let (is_notable, counted_as, evidence, mend) = match self.footprint.has_residency {
            true => (
                self.is_notable(bytes),
                "resident",
                "The program kept it out with MADV_DONTDUMP.",
                "Only the program's own statistics can say what it holds.",
            ),
            false => (
                bytes >= self.real.max(32 * SMALLEST_NOTED),
                "counted as untouched",
                "Either it was never written, or the program kept it out with MADV_DONTDUMP.",
                "If the resident size is well above what is touched here, the rest is there.",
            ),
        };
        is_notable.then(|| Advice {
            kind: "left out",
            bytes,
            title: format!("{} is not in the core, and is {counted_as}.", size(bytes)),
            evidence: evidence.into(),
            mend: mend.into(),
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
            command: look_at(point, "explain"),
        })
    }

    fn free_memory(&self, fragmentation: &Fragmentation<'_>) -> Vec<Advice> {
        let free = self.footprint.blocks.free();
        if !self.is_notable(free.real()) {
            return Vec::new();
        }
        let specific = fragmentation.advice.iter().filter(|advice| advice.bytes >= free.real() / 4);
        let specific: Vec<Advice> = specific.take(MOST_ABOUT_FREE).cloned().collect();
        if !specific.is_empty() {
            return specific;
        }
        vec![Advice {
            kind: "free",
            bytes: free.real(),
            title: format!("{} is free, and kept for reuse.", size(free.real())),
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
        (self.is_notable(stacks.real()) || stacks.totals.count >= MANY).then(|| Advice {
            kind: "stacks",
            bytes: stacks.real(),
            title: format!("Stacks take {}.", size(stacks.totals.bytes)),
            evidence: format!(
                "The process has {}, with {} touched.",
                counted(stacks.totals.count, "stack"),
                size(stacks.real())
            ),
            mend: "Use a bounded pool of threads, and join or detach those that end.".into(),
            command: "describe stacks".into(),
        })
    }

    fn mappings(&self) -> Option<Advice> {
        let footprint = self.footprint;
        let mapped = footprint.mappings.iter().find(|mapped| mapped.runtime.is_none())?;
        let (name, share) = (&mapped.name, mapped.share);
        let mend = match footprint.runtimes.iter().find(|it| it.territory != Territory::Nothing) {
            Some(runtime) => format!("It may belong to {}, or to a library.", runtime.name),
            None => {
                "The program or a library may have an allocator of its own; if not, look for a missing munmap.".into()
            }
        };
        self.is_notable(share.real()).then(|| Advice {
            kind: "mappings",
            bytes: share.real(),
            title: format!("{} is in use outside any allocator.", size(share.real())),
            evidence: format!(
                "It lies in {} of the kind \"{name}\".",
                counted(share.totals.count, "range")
            ),
            mend,
            command: "describe writable".into(),
        })
    }
}

fn corruption(problems: &[Caveat]) -> Option<Advice> {
    let mut damage = problems.iter().filter_map(|finding| match finding {
        Caveat::Corruption(corruption) => Some(corruption),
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
