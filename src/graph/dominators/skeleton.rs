//! Cuts down the graph that lifting could not finish, for the slower method.
//!
//! What has been lifted to the top needs only one edge, from there. Of the tree that is then left,
//! only the ends of cross edges matter, and all above those.

use super::lifting::PIECES_AT_A_TIME;
use super::{CrossEdges, lengauer_tarjan};
use crate::base::bits::Ranks;
use crate::base::{BitSet, Column, Context, Result, parallel};

/// `tree` comes with the dominators so far, and leaves with the true ones.
pub(super) fn finish(
    context: &Context,
    tree: &mut [u32],
    parents: &[u32],
    cross: &CrossEdges,
) -> Result<()> {
    for (above, parent) in tree.iter_mut().zip(parents) {
        *above = if *above == 0 { 0 } else { *parent };
    }
    let (mut kept, mut open) = (BitSet::with_capacity(tree.len()), CrossEdges::default());
    kept.insert(0);
    for some in cross.chunks().collect::<Vec<_>>().chunks(PIECES_AT_A_TIME) {
        let edges = parallel::flat_map(some, |piece| {
            piece.iter().copied().filter(|[_, target]| tree[*target as usize] != 0).collect()
        });
        for end in edges.as_flattened() {
            let mut node = *end as usize;
            while !kept.put(node) {
                node = tree[node] as usize;
            }
        }
        open.extend(context, &edges)?;
    }
    let (ranks, len) = (Ranks::new(&kept), kept.count_ones(..));
    let (mut nodes, mut small) = (Column::zeroed(context, len)?, Column::zeroed(context, len)?);
    for (rank, node) in kept.ones().enumerate() {
        (nodes[rank], small[rank]) = (node as u32, ranks.of(tree[node] as usize) as u32);
    }
    open.renumber(|node| ranks.of(node as usize) as u32);
    let found = lengauer_tarjan::immediate(context, &small, &open)?;
    for (node, dominator) in nodes.iter().zip(found.iter()) {
        tree[*node as usize] = nodes[*dominator as usize];
    }
    Ok(())
}
