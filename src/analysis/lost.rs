//! Memory that no variable owns, by its causes, once the tree of owners is there.

use super::leads::{Cluster, clusters};
use super::paths::Paths;
use super::retainers::Holders;
use crate::base::{BitSet, Result, Totals};
use crate::graph::{LeakGroup, Leaks, Tier};
use crate::heap::AllocId;

const SMALLEST_SORTED: u64 = 64 << 10;
/// An old pointer often leads into a leaked tensor, which keeps its block of a device all the same.
pub(super) const LEAKED_ON_A_DEVICE: [Tier; 2] = [Tier::HeldByLeaks, Tier::Leaked];

pub(super) fn leaks(holders: Holders<'_>) -> Result<Vec<Cluster>> {
    let Holders { paths, graph, children, .. } = holders;
    let root = paths.ownership.nodes_after(Tier::Uncertain).next();
    let heads = root.into_iter().flat_map(|root| children.of(paths.ownership, root));
    let mut groups = heads.filter_map(|node| {
        let totals = holders.held(node);
        Some(LeakGroup { head: paths.ownership.block(node)?, totals })
    });
    let leaked = blocks_in(paths, &[Tier::Leaked]);
    clusters((paths.image, paths.objects, &graph.edges), &leaked, &mut groups, false)
}

/// Of garbage, or of what only weak references lead to. There are none unless that is much.
pub(super) fn in_tier(holders: Holders<'_>, tier: Tier) -> Result<Vec<Cluster>> {
    let paths = holders.paths;
    let roots = holders.children.roots.iter().filter(|root| paths.ownership.tier(**root) == tier);
    if roots.map(|root| holders.held(*root)).sum::<Totals>().bytes < SMALLEST_SORTED {
        return Ok(Vec::new());
    }
    by_weight(holders, &[tier], &|id| Totals::one(paths.image.heap.block(id).span.len()))
}

pub(super) fn by_weight(
    holders: Holders<'_>,
    tiers: &[Tier],
    weight: &dyn Fn(AllocId) -> Totals,
) -> Result<Vec<Cluster>> {
    let (paths, edges) = (holders.paths, &holders.graph.edges);
    let lost = Leaks { leaked: blocks_in(paths, tiers), uncertain: Vec::new() };
    let mut groups = lost.group_by(edges, weight)?.into_iter();
    clusters(
        (paths.image, paths.objects, edges),
        &lost.leaked,
        &mut groups,
        tiers == [Tier::Garbage],
    )
}

pub(super) fn blocks_in(paths: Paths<'_>, tiers: &[Tier]) -> BitSet {
    let mut ids = BitSet::with_capacity(paths.image.heap.len());
    ids.extend(tiers.iter().flat_map(|tier| paths.ownership.blocks_in(*tier)).map(AllocId::index));
    ids
}
