//! Leaks under the blocks that head them, and the verdict of `heapcore check`.

use super::gate::Outcome;
use super::leads::clusters;
use super::paths::Paths;
use super::{Row, Subject, Table, Topic, lost};
use crate::base::{Caveat, Corruption, Result, Soundness, Totals};
use crate::graph::{LeakGroup, Leaks, Uncertain};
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
        let mut places = self.leaks.devices.iter().map(|(_, table)| table).chain([&self.leaks]);
        let is_over = self.soundness.has_roots && places.any(|it| it.totals().bytes > self.budget);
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
    let edges = &snapshot.graph()?.edges;
    let sort = |leaks: &Leaks, mut groups: Vec<LeakGroup>| -> Result<(Table, Totals)> {
        let is_covered = |it: &mut LeakGroup| {
            suppressions.cover(image.heap.block(it.head), objects.labels.info(it.head))
        };
        let suppressed = groups.extract_if(.., is_covered).map(|group| group.totals).sum();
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
        Ok((Table::new(Topic::Leaks, rows), suppressed))
    };
    let (mut table, suppressed) = sort(leaks, leaks.groups(edges, &image.heap)?)?;
    let holders = snapshot.device_holders()?;
    for device in &snapshot.devices()?.all {
        let leaked = lost::blocks_in(Paths::of(snapshot)?, &lost::LEAKED_ON_A_DEVICE);
        let (leaks, weights) = (Leaks { leaked, uncertain: Vec::new() }, holders.weights(device));
        let groups = leaks.group_by(edges, |id| weights.get(&id).copied().unwrap_or_default())?;
        let own = Some(sort(&leaks, groups)?.0).filter(|it| !it.rows.is_empty());
        table.devices.extend(own.map(|it| (device.name.clone(), it)));
    }
    let caveats = snapshot.caveats();
    let corruption = caveats.iter().filter_map(|caveat| match caveat {
        Caveat::Corruption(corruption) => Some(corruption.clone()),
        _ => None,
    });
    Ok(Check {
        leaks: table,
        suppressed,
        corruption: corruption.collect(),
        uncertain: snapshot.leaks()?.uncertain.clone(),
        soundness: Soundness::of(&caveats),
        budget,
    })
}
