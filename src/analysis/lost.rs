//! Leaks and garbage by their causes, once the tree of owners is there.

use super::leads::{Cluster, clusters};
use super::retainers::Holders;
use crate::base::{BitSet, Result};
use crate::graph::{LeakGroup, Leaks, Tier};
use crate::heap::AllocId;

pub(super) fn leaks(holders: Holders<'_>) -> Result<Vec<Cluster>> {
    let Holders { paths, graph, sharing, .. } = holders;
    let root = paths.ownership.nodes_after(Tier::Uncertain).next();
    let heads = root.into_iter().flat_map(|root| sharing.children(paths.ownership, root));
    let mut groups = heads.filter_map(|node| {
        let totals = holders.held(node);
        Some(LeakGroup { head: paths.ownership.block(node)?, totals })
    });
    let leaked = blocks_in(holders, Tier::Leaked);
    clusters((paths.image, paths.objects, &graph.edges), &leaked, &mut groups, false)
}

pub(super) fn garbage(holders: Holders<'_>) -> Result<Vec<Cluster>> {
    let (paths, edges) = (holders.paths, &holders.graph.edges);
    let garbage = Leaks { leaked: blocks_in(holders, Tier::Garbage), uncertain: Vec::new() };
    let mut groups = garbage.groups(edges, &paths.image.heap)?.into_iter();
    clusters((paths.image, paths.objects, edges), &garbage.leaked, &mut groups, true)
}

fn blocks_in(holders: Holders<'_>, tier: Tier) -> BitSet {
    let mut ids = BitSet::with_capacity(holders.paths.image.heap.len());
    ids.extend(holders.paths.ownership.blocks_in(tier).map(AllocId::index));
    ids
}
