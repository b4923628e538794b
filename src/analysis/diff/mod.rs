//! What changed between consecutive cores, and why.

mod conclusion;
mod order;
mod trend;
mod verdict;

use std::collections::BTreeMap;

pub use trend::Trend;
use verdict::Growth;
pub use verdict::Verdict;

use super::digest::{Digest, Identity};
use super::footprint::{Blocks, Footprint};
use super::retainers::{self, Point};
use super::{Table, sizes};
use crate::allocators::Allocator;
use crate::base::{Change, Result, Soundness, Totals};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug)]
pub struct ChangeRow {
    pub name: String,
    pub change: Change,
}

/// From one core to the next. Rows come largest growth first, and only if they changed.
#[derive(Clone, Debug)]
pub struct Step {
    pub verdict: Verdict,
    /// The verdict in plain words.
    pub conclusion: String,
    pub is_reliable: bool,
    /// The real memory that the verdict is about.
    growth: i64,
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
    pub ranges: Vec<ChangeRow>,
    /// Such as `glibc free`.
    pub allocators: Vec<ChangeRow>,
    /// Such as `used, 24 bytes`.
    pub sizes: Vec<ChangeRow>,
    pub types: Vec<ChangeRow>,
    pub retainers: Vec<Point>,
}

#[derive(Clone, Debug)]
pub struct Core {
    pub identity: Identity,
    pub footprint: Footprint,
    pub soundness: Soundness,
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub cores: Vec<Core>,
    /// One fewer than `cores`.
    pub steps: Vec<Step>,
    /// Why the cores may not be comparable.
    pub warnings: Vec<String>,
}

impl Diff {
    /// With three cores or more: how the growth goes on, and that in plain words.
    pub fn trend(&self) -> Option<(Trend, String)> {
        trend::trend(&self.steps)
    }
}

/// Compares cores that are open already, earliest first.
pub fn between<'a>(snapshots: impl IntoIterator<Item = &'a Snapshot>) -> Result<Diff> {
    let mut differ = Differ::default();
    for snapshot in snapshots {
        differ.push(Digest::new(snapshot)?);
    }
    Ok(differ.finish())
}

/// Takes digests one at a time, and keeps only the last.
#[derive(Default)]
pub struct Differ {
    last: Option<Digest>,
    diff: Diff,
}

impl Differ {
    pub fn push(&mut self, digest: Digest) {
        if let Some(last) = &self.last {
            self.diff.warnings.extend(order::warning(&last.identity, &digest.identity));
            self.diff.steps.push(step(last, &digest));
        }
        let (identity, footprint) = (digest.identity.clone(), digest.footprint.clone());
        self.diff.cores.push(Core { identity, footprint, soundness: digest.soundness });
        self.last = Some(digest);
    }

    pub fn finish(self) -> Diff {
        self.diff
    }
}

fn step(before: &Digest, after: &Digest) -> Step {
    let change =
        |figure: fn(&Footprint) -> Totals| figure(&after.footprint) - figure(&before.footprint);

    let (earlier, later) = (&before.footprint.blocks, &after.footprint.blocks);
    let growth = Growth::new(&before.footprint, &after.footprint);
    let is_obscured = growth.is_obscured([before, after]);
    let (verdict, bytes) = match growth.kinds.first() {
        _ if is_obscured => (Verdict::Unknown, 0),
        largest => largest.copied().unwrap_or((Verdict::None, 0)),
    };
    let mut step = Step {
        verdict,
        conclusion: String::new(),
        is_reliable: before.soundness.is_reliable && after.soundness.is_reliable,
        growth: bytes,
        touched: growth.in_bytes(|all| all.total().touched()),
        real: growth.of(Footprint::total),
        writable: change(|all| all.writable),
        used: change(|all| all.blocks.used().totals),
        free: change(|all| all.blocks.free().totals),
        leaked: change(|all| all.blocks.leaked.totals),
        garbage: change(|all| all.blocks.garbage.totals),
        mappings: change(|all| all.outside_allocators().totals),
        ranges: changes(named(&before.footprint.ranges), named(&after.footprint.ranges)),
        allocators: changes(by_allocator(earlier), by_allocator(later)),
        sizes: changes(by_size(earlier), by_size(later)),
        types: changes(named(&before.types), named(&after.types)),
        retainers: retainers::changes(&before.tree, &after.tree),
    };
    step.conclusion = conclusion::conclude(&step, &growth, is_obscured);
    step
}

type Named = Vec<(String, Totals)>;

fn named(table: &Table) -> Named {
    table.rows.iter().map(|row| (row.name.clone(), row.totals)).collect()
}

fn by_allocator(blocks: &Blocks) -> Named {
    let rows = Allocator::ALL.iter().zip(blocks.used_by).zip(blocks.free_in);
    rows.flat_map(|((allocator, used), free)| {
        let name = |state| format!("{} {state}", allocator.name());
        [(name("used"), used), (name("free"), free.totals)]
    })
    .collect()
}

fn by_size(blocks: &Blocks) -> Named {
    let rows = blocks.by_size.iter().enumerate().flat_map(|(class, totals)| {
        let states = ["used", "free"].into_iter().zip(*totals).filter(|(_, sum)| sum.count > 0);
        states.map(move |(state, sum)| (format!("{state}, {}", sizes::class_name(class)), sum))
    });
    rows.collect()
}

fn changes(before: Named, after: Named) -> Vec<ChangeRow> {
    let mut both = BTreeMap::<String, [Totals; 2]>::new();
    for (side, rows) in [before, after].into_iter().enumerate() {
        rows.into_iter().for_each(|(name, totals)| both.entry(name).or_default()[side] += totals);
    }
    let rows =
        both.into_iter().map(|(name, [before, after])| ChangeRow { name, change: after - before });
    let mut rows: Vec<ChangeRow> = rows.filter(|row| row.change != Change::default()).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.change.bytes));
    rows
}
