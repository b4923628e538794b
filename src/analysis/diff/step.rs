//! What changed from one core to the next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::causes::Suspects;
use super::conclusion::{self, Statement};
use super::verdict::{Growth, Verdict};
use crate::allocators::Allocator;
use crate::analysis::Subject;
use crate::analysis::digest::Digest;
use crate::analysis::footprint::{Blocks, Footprint};
use crate::analysis::leads::{Cluster, Lead};
use crate::analysis::owned::Owned;
use crate::analysis::retainers::{self, Retainer};
use crate::base::{Change, Order, Totals};
use crate::notation::sizes::SizeClass;

/// Rows come largest growth first, and only if they changed.
#[derive(Clone, Debug)]
pub struct DiffStep {
    pub verdict: Verdict,
    pub conclusion: Vec<Statement>,
    pub is_reliable: bool,
    /// The real memory that the verdict is about.
    pub(super) growth: i64,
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
}

impl DiffStep {
    pub(super) fn new(before: &Digest, after: &Digest) -> DiffStep {
        let growth = Growth::new(before, after);
        let (earlier, later) = (&before.footprint, &after.footprint);
        let retainers = retainers::changes(&before.tree, &after.tree);
        let (verdict, bytes) = growth.verdict();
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
        DiffStep {
            verdict,
            conclusion: conclusion::conclude(&growth, &suspects),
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
        }
    }
}

type Rows = Vec<(Subject, Totals)>;

fn grown(before: &[Cluster], after: &[Cluster]) -> Vec<(Cluster, Lead)> {
    let mut grown: Vec<_> = after.iter().filter_map(|cluster| cluster.since(before)).collect();
    grown.order_by_key(|(cluster, _)| Reverse(cluster.totals.bytes));
    grown
}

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
