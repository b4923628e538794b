//! Leaks under the blocks that head them, and the verdict of `heapcore check`.

use std::collections::BTreeMap;

use super::gate::Outcome;
use super::{Row, Subject, Table, Topic};
use crate::base::{Addr, Caveat, Corruption, Result, Soundness, Totals};
use crate::graph::Uncertain;
use crate::heap::Block;
use crate::objects::{Type, TypeId};
use crate::snapshot::Snapshot;

/// Leaks that are known and accepted. Each rule is about the block that heads a group.
#[derive(Clone, Debug, Default)]
pub struct Suppressions {
    /// Type names or `%Pattern`s, in which `*` stands for any text.
    pub types: Vec<String>,
    pub sizes: Vec<u64>,
}

impl Suppressions {
    fn cover(&self, head: Block, info: &Type) -> bool {
        let matches = |rule: &String| match rule.strip_prefix('%') {
            Some(pattern) => info.pattern == Some(pattern),
            None => wildmatch::WildMatch::new(rule).matches(&info.name),
        };
        self.sizes.contains(&head.span.len()) || self.types.iter().any(matches)
    }
}

pub struct Check {
    /// What is leaked and not suppressed, by the kind of its head.
    pub leaks: Table,
    pub suppressed: Totals,
    pub corruption: Vec<Corruption>,
    pub uncertain: Vec<Uncertain>,
    pub soundness: Soundness,
    pub budget: u64,
}

impl Check {
    pub fn outcome(&self, allows_incomplete: bool) -> Outcome {
        let is_over = self.soundness.has_roots && self.leaks.totals().bytes > self.budget;
        let has_found = is_over || !self.corruption.is_empty();
        Outcome::new(has_found, self.soundness.is_complete, allows_incomplete)
    }
}

pub fn summarize(snapshot: &Snapshot) -> Result<Table> {
    Ok(check(snapshot, &Suppressions::default(), 0)?.leaks)
}

pub fn check(snapshot: &Snapshot, suppressions: &Suppressions, budget: u64) -> Result<Check> {
    let (heap, labels) = (snapshot.heap()?, &snapshot.objects()?.labels);
    let mut suppressed = Totals::default();
    // By the heads' type and size: all that they hold, their number, and the first of them.
    let mut kinds = BTreeMap::<(TypeId, u64), (Totals, u64, Addr)>::new();
    for group in snapshot.leaks()?.groups(&snapshot.graph()?.edges, heap)? {
        let head = heap.block(group.head);
        if suppressions.cover(head, labels.info(head.id)) {
            suppressed += group.totals;
            continue;
        }
        let kind = kinds.entry((labels.type_of(head.id), head.span.len())).or_insert((
            Totals::default(),
            0,
            head.span.start,
        ));
        (kind.0, kind.1) = (kind.0 + group.totals, kind.1 + 1);
    }
    let rows = kinds.into_iter().map(|((kind, size), (totals, heads, example))| {
        let type_name = labels.types()[kind.index()].name.clone();
        let mut row = Row::new(Subject::LeakHeads { type_name, size }, totals);
        row.details.heads = Some((heads, example));
        row
    });
    let caveats = snapshot.caveats();
    let corruption = caveats.iter().filter_map(|caveat| match caveat {
        Caveat::Corruption(corruption) => Some(corruption.clone()),
        _ => None,
    });
    Ok(Check {
        leaks: Table::new(Topic::Leaks, rows),
        suppressed,
        corruption: corruption.collect(),
        uncertain: snapshot.leaks()?.uncertain.clone(),
        soundness: Soundness::of(&caveats),
        budget,
    })
}
