//! What changed from one core to the next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::causes::Suspects;
use super::conclusion::{self, Statement};
use super::devices::{self, DeviceStep};
use super::verdict::{Growth, Verdict};
use crate::allocators::Allocator;
use crate::analysis::Subject;
use crate::analysis::copies::Copies;
use crate::analysis::digest::Digest;
use crate::analysis::footprint::{Blocks, Footprint};
use crate::analysis::leads::{Cluster, Lead, grown};
use crate::analysis::owned::Owned;
use crate::analysis::paths::Path;
use crate::analysis::retainers::{self, Retainer};
use crate::base::{Change, Order, Resident, Totals};
use crate::notation::sizes::SizeClass;

/// Rows come largest growth first, and only if they changed.
#[derive(Clone, Debug)]
pub struct DiffStep {
    pub verdict: Verdict,
    pub conclusion: Vec<Statement>,
    pub is_reliable: bool,
    /// The real memory that the verdict is about.
    pub growth: i64,
    /// Where that is: the device, unless it is the host, and the shape of the path that grew most.
    pub place: (Option<String>, Option<Path>),
    pub writable: Change,
    /// The change in touched bytes, and in those that verdicts go by.
    pub touched: i64,
    pub real: i64,
    pub used: Change,
    pub free: Change,
    pub leaked: Change,
    pub garbage: Change,
    /// The writable memory that no allocator manages.
    pub mappings: Change,
    pub ranges: Vec<(Subject, Change)>,
    pub allocators: Vec<(Subject, Change)>,
    pub sizes: Vec<(Subject, Change)>,
    pub types: Vec<(Subject, Change)>,
    pub retainers: Vec<Retainer>,
    /// The causes of leaks that grew, each with only its growth, and the lead for that.
    pub leaks: Vec<(Cluster, Lead)>,
    pub tasks: Vec<(Subject, Change)>,
    /// In real memory.
    pub owners: Vec<(Subject, Change)>,
    /// The mappings that have no owner, as they are in the later core.
    pub ownerless: Vec<Owned>,
    pub devices: Vec<DeviceStep>,
    /// Before and after, if both cores have the kernel's figures.
    pub resident: Option<[Resident; 2]>,
    pub copied: Copies,
    /// Only a family has any. All other figures are then sums.
    pub processes: Vec<ProcessStep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Stayed,
    Started,
    Ended,
}

#[derive(Clone, Debug)]
pub struct ProcessStep {
    pub pid: u32,
    pub name: String,
    pub presence: Presence,
    pub before: Resident,
    pub after: Resident,
    /// Of one that stayed. They leave its copies out.
    pub verdict: Option<Verdict>,
    pub conclusion: Vec<Statement>,
}

impl DiffStep {
    pub(super) fn new(
        before: &Digest,
        after: &Digest,
        copied: Copies,
        bequeathed: u64,
    ) -> DiffStep {
        let growth = Growth::new(before, after, &copied);
        let (earlier, later) = (&before.footprint, &after.footprint);
        let retainers = retainers::changes(&before.tree, &after.tree);
        let devices = devices::steps(before, after);
        let mut grown_devices: Vec<_> =
            devices.iter().filter(|it| it.verdict != Verdict::None).collect();
        grown_devices.order_by_key(|it| Reverse(it.growth));
        // The verdict is that of the place that grew most.
        let device = grown_devices
            .first()
            .filter(|it| it.growth >= growth.verdict().1 && !growth.is_obscured);
        let (verdict, bytes) = device.map_or(growth.verdict(), |it| (it.verdict, it.growth));
        let culprits = verdict.culprits(device.map_or(&retainers, |it| &it.retainers));
        let path = match verdict {
            Verdict::Copied => copied.largest_place(),
            _ => culprits.first().map(|it| it.shape.clone()),
        };
        let place = (device.map(|it| it.after.name.clone()), path);
        let (leaks, garbage) =
            (grown(&before.leaks, &after.leaks), grown(&before.garbage, &after.garbage));
        let (tasks, owners) = (
            changes(by_station(before), by_station(after)),
            changes(by_owner(before), by_owner(after)),
        );
        // Owners are not looked for in a core with few mappings, so those there cannot be compared.
        let is_new = |(subject, change): &(Subject, Change)| {
            !matches!(subject, Subject::Mappings(_, None))
                || growth.is_large(change.bytes.min(growth.of(Footprint::mapped)))
        };
        let owners: Vec<_> = owners.into_iter().filter(is_new).collect();
        let ownerless: Vec<_> =
            after.owners.iter().filter(|it| it.owner.is_none()).cloned().collect();
        let unattributed = grown(&before.unattributed, &after.unattributed);
        let suspects = Suspects {
            retainers: &retainers,
            leaks: &leaks,
            garbage: &garbage,
            unattributed: &unattributed,
            tasks: &tasks,
            owners: &owners,
            ownerless: &ownerless,
        };
        let of_host = conclusion::conclude(&growth, &suspects, bequeathed);
        let has_undecoded = before.has_undecoded_devices || after.has_undecoded_devices;
        DiffStep {
            verdict,
            place,
            conclusion: conclusion::with_devices(of_host, &growth, &grown_devices, has_undecoded),
            is_reliable: growth.is_reliable,
            growth: bytes,
            touched: growth.in_bytes(|all| all.total().touched()),
            real: growth.of(Footprint::total),
            writable: growth.change(|all| all.writable),
            used: growth.change(|all| all.blocks.used().totals),
            free: growth.change(|all| all.blocks.free().totals),
            leaked: growth.change(|all| all.blocks.leaked.totals),
            garbage: growth.change(|all| all.blocks.garbage.totals),
            mappings: growth.change(|all| all.outside_allocators().totals),
            ranges: changes(earlier.ranges.by_subject(), later.ranges.by_subject()),
            allocators: changes(by_allocator(&earlier.blocks), by_allocator(&later.blocks)),
            sizes: changes(by_size(&earlier.blocks), by_size(&later.blocks)),
            types: changes(before.types.by_subject(), after.types.by_subject()),
            retainers,
            leaks,
            tasks,
            owners,
            ownerless,
            devices,
            resident: before
                .charge
                .as_ref()
                .zip(after.charge.as_ref())
                .map(|(a, b)| [a.resident, b.resident]),
            copied,
            processes: Vec::new(),
        }
    }
}

type Rows = Vec<(Subject, Totals)>;

fn by_station(digest: &Digest) -> Rows {
    digest
        .tasks
        .iter()
        .map(|(station, totals)| (Subject::Tasks(station.clone()), *totals))
        .collect()
}

fn by_owner(digest: &Digest) -> Rows {
    let real = |it: &Owned| Totals { bytes: it.share.real(), ..it.share.totals };
    digest
        .owners
        .iter()
        .map(|it| (Subject::Mappings(it.usage.clone(), it.owner.clone()), real(it)))
        .collect()
}

fn by_allocator(blocks: &Blocks) -> Rows {
    let rows = Allocator::ALL.into_iter().zip(blocks.used_by).zip(blocks.free_in);
    rows.flat_map(|((allocator, used), free)| {
        [(false, used), (true, free.totals)]
            .map(|(is_free, sum)| (Subject::Allocator { allocator, is_free }, sum))
    })
    .collect()
}

fn by_size(blocks: &Blocks) -> Rows {
    let rows = SizeClass::all().zip(&blocks.by_size).flat_map(|(class, totals)| {
        let states = [false, true].into_iter().zip(*totals).filter(|(_, sum)| sum.count > 0);
        states.map(move |(is_free, sum)| (Subject::Size { is_free, class }, sum))
    });
    rows.collect()
}

fn changes(before: Rows, after: Rows) -> Vec<(Subject, Change)> {
    let mut both = BTreeMap::<Subject, [Totals; 2]>::new();
    for (side, rows) in [before, after].into_iter().enumerate() {
        rows.into_iter().for_each(|(subject, sum)| both.entry(subject).or_default()[side] += sum);
    }
    let rows = both.into_iter().map(|(subject, [before, after])| (subject, after - before));
    let mut rows: Vec<_> = rows.filter(|(_, change)| *change != Change::default()).collect();
    rows.order_by_key(|(_, change)| Reverse(change.bytes));
    rows
}
