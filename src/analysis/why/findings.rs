//! Chooses the findings of `why`.

use std::cmp::Reverse;

use super::devices::DeviceWhy;
use super::views;
use crate::allocators::Allocator;
use crate::analysis::digest::Digest;
use crate::analysis::finding::{Finding, Matter, Rivals};
use crate::analysis::footprint::{Footprint, PartKind};
use crate::analysis::fragmentation::Fragmentation;
use crate::analysis::paths::Paths;
use crate::analysis::resident::ResidentPart;
use crate::analysis::retainers::{Holders, Retainer, policy};
use crate::analysis::share::unwritten;
use crate::base::{Caveat, Order, Result, Totals};
use crate::graph::{Root, Tier};
use crate::heap::MAPPED_FILE;
use crate::runtimes::undecoded::{Runtime, Territory};
use crate::snapshot::Snapshot;

/// A part of the memory gets a finding from this share of all that is real.
const NOTABLE_SHARE: u64 = 10;
const SMALLEST_NOTED: u64 = 1 << 20;
/// Leaks and their like get one sooner.
const SMALLEST_LEAK: u64 = 32 << 10;
/// Memory that the process may not have gets one only if it outweighs all that it has, and this.
const SMALLEST_ABSENT: u64 = 32 << 20;
/// Any process may map a few, such as its locale.
const SMALLEST_FILES: u64 = 8 << 20;
const MOST_ABOUT_FREE: usize = 2;
/// A cause of free memory gets one if it explains this share of it.
const SHARE_OF_FREE: u64 = 4;
/// So many stacks are worth a word even if they are shallow.
const MANY_STACKS: u64 = 100;
/// So many tasks at one place are a pile-up, if they hold much.
const MANY_TASKS: u64 = 50;
/// A further cause of leaks is told if it has this share of them.
const SHARE_OF_A_CAUSE: u64 = 20;
/// What garbage holds in native code is told from this share of it.
const SHARE_NATIVE: u64 = 3;
const MOST_CAUSES: usize = 3;

/// Weightiest first.
pub(super) fn of(
    snapshot: &Snapshot,
    digest: &Digest,
    retainers: &[Retainer],
    devices: &[DeviceWhy],
    free: &Fragmentation<'_>,
    resident: Option<&ResidentPart>,
) -> Result<Vec<Finding>> {
    let footprint = &digest.footprint;
    let case = Case { snapshot, digest, footprint, retainers, real: footprint.total().real() };
    let mut findings = case.retainers()?;
    findings.extend(case.leaks());
    findings.extend(case.garbage()?);
    findings.extend(case.frozen());
    findings.extend(case.uncertain()?);
    let views = views::findings(snapshot, devices, |bytes| case.is_notable(bytes))?;
    findings.extend(views.iter().cloned());
    findings.extend(case.spare_capacity()?);
    findings.extend(case.unattributed());
    findings.extend(case.free_memory(free));
    findings.extend(case.stacks());
    findings.extend(case.tasks());
    let files = resident.and_then(mapped_files);
    let is_files =
        |it: &Finding| matches!(&it.about, Matter::Mappings { usage, .. } if usage == MAPPED_FILE);
    findings.extend(case.mappings().filter(|it| files.is_none() || !is_files(it)));
    findings.extend(files);
    findings.extend(footprint.runtimes.iter().map(|runtime| case.runtime(runtime)));
    for (why, device) in devices.iter().zip(&digest.devices) {
        findings.extend(why.findings(
            device,
            &views,
            snapshot.ownership()?,
            digest.soundness.has_roots,
        ));
    }
    findings.order_by_key(|finding| Reverse(finding.bytes));
    let last = [case.reservations(), case.left_out()].into_iter().flatten();
    Ok(corruption(&snapshot.caveats()).into_iter().chain(findings).chain(last).collect())
}

struct Case<'a> {
    snapshot: &'a Snapshot,
    digest: &'a Digest,
    footprint: &'a Footprint,
    retainers: &'a [Retainer],
    real: u64,
}

impl Case<'_> {
    fn is_notable(&self, bytes: u64) -> bool {
        bytes >= SMALLEST_NOTED.max(self.real / NOTABLE_SHARE)
    }

    fn if_notable(&self, bytes: u64, about: Matter) -> Option<Finding> {
        self.is_notable(bytes).then_some(Finding { bytes, about })
    }

    fn largest_in(&self, tier: Tier) -> Option<&Retainer> {
        self.retainers.iter().find(|retainer| retainer.tier == tier)
    }

    fn retainers(&self) -> Result<Vec<Finding>> {
        // Beside a larger device, the tables of its libraries are nobody's concern.
        let on_devices = self.digest.devices.iter().map(|it| it.figures.reserved.bytes).max();
        let is_outweighed =
            |it: &Retainer| it.tier == Tier::Static && Some(it.real().max(0) as u64) < on_devices;
        let live = self.retainers.iter().filter(|it| it.tier.is_live() && !is_outweighed(it));
        let mut notable: Vec<_> =
            live.filter(|it| self.is_notable(it.real().max(0) as u64)).collect();
        notable.order_by_key(|retainer| Reverse(retainer.real()));
        notable.truncate(policy::MOST_FINDINGS);
        notable.dedup_by(|next, first| !policy::rivals_the_first(next.real(), first.real()));
        notable.into_iter().map(|retainer| self.retainer(retainer)).collect()
    }

    fn retainer(&self, retainer: &Retainer) -> Result<Finding> {
        let (bytes, blocks) = (retainer.real() as u64, retainer.amount.count.max(0) as u64);
        let rivals = match retainer.node {
            _ if retainer.shared > 0 => Rivals::Sharers,
            Some(node) => Holders::of(self.snapshot)?.rivals(node)?,
            None => Rivals::Slight,
        };
        let is_much = policy::is_much_unwritten(retainer.unwritten, retainer.amount.bytes);
        let about = Matter::Retainer {
            path: retainer.path.clone(),
            blocks,
            entries: retainer.lengths.1.filter(|length| (2..=blocks).contains(length)),
            rivals,
            frame: retainer.frame.clone(),
            graphs: retainer.graphs.clone(),
            heap: self.footprint.blocks.used().real().max(bytes),
            unwritten: is_much.then_some(retainer.unwritten as u64),
        };
        Ok(Finding { bytes, about })
    }

    fn leaks(&self) -> Option<Finding> {
        let leaked = self.footprint.blocks.leaked;
        let (first, others) = self.digest.leaks.split_first().filter(|_| {
            (leaked + self.footprint.blocks.held_by_leaks).totals.bytes >= SMALLEST_LEAK
        })?;
        let large =
            others.iter().filter(|it| it.totals.bytes >= leaked.totals.bytes / SHARE_OF_A_CAUSE);
        let causes = [first].into_iter().chain(large).take(MOST_CAUSES).cloned().collect();
        let kept =
            self.largest_in(Tier::HeldByLeaks).map(|it| (it.real().max(0) as u64, it.head.clone()));
        let kept = kept.filter(|(bytes, _)| self.is_notable(*bytes));
        let bytes = leaked.real().saturating_add(kept.as_ref().map_or(0, |(bytes, _)| *bytes));
        let about = Matter::Leak {
            kept,
            totals: leaked.totals,
            causes,
            has_roots: self.digest.soundness.has_roots,
        };
        Some(Finding { bytes, about })
    }

    fn tasks(&self) -> impl Iterator<Item = Finding> {
        let crowds = self.digest.tasks.iter().filter(|(_, totals)| totals.count >= MANY_TASKS);
        let notable = crowds.filter_map(|(station, all)| {
            self.if_notable(all.bytes, Matter::Tasks(station.clone(), all.count))
        });
        notable.take(policy::MOST_FINDINGS)
    }

    fn garbage(&self) -> Result<Option<Finding>> {
        let (ownership, Totals { count, bytes }) =
            (self.snapshot.ownership()?, self.footprint.blocks.garbage.totals);
        let largest = self.largest_in(Tier::Garbage).filter(|_| bytes >= SMALLEST_NOTED);
        let Paths { image, objects, .. } = Paths::of(self.snapshot)?;
        Ok(largest.and_then(|largest| {
            let native = ownership.blocks_in(Tier::Garbage).filter(|id| objects.is_native(*id));
            let native =
                native.map(|id| image.heap.block(id)).filter(|it| !it.allocator.is_a_runtimes());
            let native =
                Some(native.map(|it| it.span.len()).sum()).filter(|it| *it >= bytes / SHARE_NATIVE);
            let (head, language) = (largest.head.clone(), largest.path.root.collector()?);
            let reason = ownership.collector(language).first().cloned();
            let cycle = self.digest.garbage.first().and_then(|it| it.cycle.clone());
            Some(Finding {
                bytes,
                about: Matter::Garbage {
                    blocks: count,
                    head,
                    language,
                    reason,
                    cycle,
                    native: native.unwrap_or(0),
                },
            })
        }))
    }

    fn frozen(&self) -> Option<Finding> {
        let largest = self.largest_in(Tier::Frozen)?;
        let (head, language) = (largest.head.clone(), largest.path.root.collector()?);
        let bytes = largest.amount.bytes as u64;
        (bytes >= SMALLEST_LEAK)
            .then_some(Finding { bytes, about: Matter::Frozen { head, language } })
    }

    fn uncertain(&self) -> Result<Option<Finding>> {
        let (all, parts) = (self.footprint.blocks.uncertain, &self.snapshot.ownership()?.uncertain);
        let largest = parts.iter().max_by_key(|part| part.totals.bytes);
        Ok(largest.filter(|_| all.real() >= SMALLEST_LEAK).map(|largest| Finding {
            bytes: all.real(),
            about: Matter::Uncertain { totals: all.totals, doubt: largest.doubt },
        }))
    }

    fn unattributed(&self) -> Option<Finding> {
        let bytes = self.largest_in(Tier::Unattributed)?.amount.bytes as u64;
        self.if_notable(bytes, Matter::Unattributed(self.digest.unattributed.first()?.clone()))
    }

    fn runtime(&self, runtime: &'static Runtime) -> Finding {
        let heaps = self.footprint.mappings.iter().filter(|it| it.runtime == Some(runtime));
        let mapped: u64 = heaps.map(|mapped| mapped.share.real()).sum();
        let holder = self.retainers.iter().find(|it| *it.path.root == Root::Undecoded(runtime));
        let held = holder.map_or(0, |holder| holder.real().max(0) as u64);
        Finding { bytes: mapped + held, about: Matter::Runtime { runtime, mapped, held } }
    }

    fn spare_capacity(&self) -> Result<Option<Finding>> {
        let paths = Paths::of(self.snapshot)?;
        let all = paths.objects.offering(|it| it.declared).flat_map(|(_, model)| model.spare());
        let real = all.map(|it| {
            let absent: u64 = it.spans.iter().map(|span| unwritten(&paths.image.dump, *span)).sum();
            (it.totals.bytes.saturating_sub(absent), it.largest.1, it.totals.count)
        });
        let is_live =
            |id| paths.ownership.node(id).is_some_and(|it| paths.ownership.tier(it).is_live());
        Ok(real.filter(|(_, id, _)| is_live(*id)).max().and_then(|(bytes, id, containers)| {
            let path = paths.of_block(id).filter(|_| self.is_notable(bytes))?;
            let path = if containers > 1 || paths.image.context().hides_values {
                path.shape()
            } else {
                path
            };
            let type_name = paths.objects.labels.info(id).container.clone()?;
            Some(Finding { bytes, about: Matter::Spare { containers, path, type_name } })
        }))
    }

    fn reservations(&self) -> Option<Finding> {
        let (all, has_residency) = (self.footprint.total(), self.footprint.has_residency);
        let bytes =
            all.absent.saturating_sub(if has_residency { 0 } else { self.footprint.left_out });
        let about = Matter::Untouched { writable: all.totals.bytes, has_residency };
        (bytes >= self.real.max(SMALLEST_ABSENT)).then_some(Finding { bytes, about })
    }

    fn left_out(&self) -> Option<Finding> {
        let Footprint { left_out: bytes, has_residency, .. } = *self.footprint;
        let is_notable = if has_residency {
            self.is_notable(bytes)
        } else {
            bytes >= self.real.max(SMALLEST_ABSENT)
        };
        is_notable.then_some(Finding { bytes, about: Matter::LeftOut { has_residency } })
    }

    fn free_memory(&self, fragmentation: &Fragmentation<'_>) -> Vec<Finding> {
        let free = self.footprint.blocks.free();
        let each = Allocator::ALL.into_iter().zip(self.footprint.blocks.free_in);
        let allocator = each.max_by_key(|(_, own)| own.real()).map_or(Allocator::Glibc, |it| it.0);
        let Some(general) =
            self.if_notable(free.real(), Matter::Free { blocks: free.totals.count, allocator })
        else {
            return Vec::new();
        };
        let causes =
            fragmentation.findings.iter().filter(|it| it.bytes >= free.real() / SHARE_OF_FREE);
        let causes: Vec<Finding> = causes.take(MOST_ABOUT_FREE).cloned().collect();
        if causes.is_empty() { vec![general] } else { causes }
    }

    fn stacks(&self) -> Option<Finding> {
        let stacks = self.footprint.stacks;
        (self.is_notable(stacks.real()) || stacks.totals.count >= MANY_STACKS)
            .then_some(Finding { bytes: stacks.real(), about: Matter::Stacks(stacks.totals) })
    }

    fn mappings(&self) -> Option<Finding> {
        let Footprint { mappings, runtimes, .. } = self.footprint;
        let mapped = mappings.iter().find(|mapped| mapped.runtime.is_none())?;
        let about = Matter::Mappings {
            largest: self.digest.owners.iter().find(|it| it.usage == mapped.name).cloned(),
            ranges: mapped.share.totals.count,
            usage: mapped.name.clone(),
            suspect: runtimes.iter().copied().find(|it| it.territory != Territory::Nothing),
        };
        self.if_notable(mapped.share.real(), about)
    }
}

fn mapped_files(all: &ResidentPart) -> Option<Finding> {
    let files = all.parts.iter().find(|part| part.kind == PartKind::Files)?;
    let ResidentPart { kind: PartKind::File(path), resident, .. } = files.parts.first()? else {
        return None;
    };
    let (bytes, largest) = (files.resident.rss, (path.clone(), resident.rss));
    (bytes >= SMALLEST_FILES.max(all.resident.rss / NOTABLE_SHARE))
        .then_some(Finding { bytes, about: Matter::Files { largest } })
}

fn corruption(caveats: &[Caveat]) -> Option<Finding> {
    let mut damage = caveats.iter().filter_map(|caveat| match caveat {
        Caveat::Corruption(corruption) => Some(corruption),
        _ => None,
    });
    let first = damage.next()?.clone();
    Some(Finding {
        bytes: 0,
        about: Matter::Corruption { places: damage.count() as u64 + 1, first },
    })
}
