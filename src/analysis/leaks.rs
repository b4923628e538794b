//! Leaks under the blocks that head them, and the verdict of `heapcore check`.

use super::gate::Outcome;
use super::leads::clusters;
use super::{Row, Subject, Table, Topic};
use crate::base::{Caveat, Corruption, Result, Soundness, Totals};
use crate::graph::Uncertain;
use crate::heap::Block;
use crate::objects::Type;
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
    /// What is leaked and not suppressed, by its likely cause.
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
    let shows_values = !snapshot.dump.context.hides_values;
    Ok(check(snapshot, &Suppressions::default(), 0, shows_values)?.leaks)
}

pub fn check(
    snapshot: &Snapshot,
    suppressions: &Suppressions,
    budget: u64,
    shows_values: bool,
) -> Result<Check> {
    let (image, objects, leaks) = (snapshot.image()?, snapshot.objects()?, snapshot.leaks()?);
    let (edges, mut suppressed) = (&snapshot.graph()?.edges, Totals::default());
    let mut groups = leaks.groups(edges, &image.heap)?;
    groups.retain(|group| {
        let is_covered =
            suppressions.cover(image.heap.block(group.head), objects.labels.info(group.head));
        suppressed += if is_covered { group.totals } else { Totals::default() };
        !is_covered
    });
    let clusters =
        clusters((image, objects, edges), &leaks.leaked, &mut groups.into_iter(), false)?;
    let rows = clusters.into_iter().map(|mut cluster| {
        if !shows_values {
            cluster.clues.forget_values();
        }
        let mut row = Row::new(Subject::LeakHeads(cluster.kind.clone()), cluster.totals);
        row.details.heads = Some((cluster.heads, cluster.example));
        (row.details.lead, row.details.cycle) = (cluster.lead(), cluster.cycle);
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
