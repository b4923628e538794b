//! Finds the autograd graphs and the exceptions through which variables hold a device's blocks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::analysis::device_figures::Kept;
use crate::analysis::paths::Paths;
use crate::base::{Order, Result, Totals};
use crate::graph::Node;
use crate::objects::Keeper;

/// Of more keepers than this, a sample is named.
const MOST_NAMED: usize = 2000;

/// Largest first.
pub(super) fn kept(
    paths: Paths<'_>,
    weights: impl Iterator<Item = (Node, u64)>,
) -> Result<Vec<Kept>> {
    let (mut known, mut heads) = (FxHashMap::default(), BTreeMap::<(Node, Keeper), u64>::new());
    for (node, bytes) in weights.filter(|(node, _)| paths.ownership.tier(*node).is_live()) {
        if let Some(head) = outermost(paths, node, &mut known) {
            *heads.entry(head).or_default() += bytes;
        }
    }
    let (heads, mut shapes) = (Vec::from_iter(heads), BTreeMap::<_, Totals>::new());
    let stride = heads.len().div_ceil(MOST_NAMED).max(1);
    // Neighbours in the tree have the same holder, as a rule.
    for alike in heads.chunks(stride) {
        paths.image.context().check()?;
        let ((node, keeper), _) = alike[0];
        if let Some(path) = paths.of_node(node) {
            *shapes.entry((keeper, path.shape())).or_default() +=
                alike.iter().map(|it| Totals::one(it.1)).sum();
        }
    }
    let kept = shapes.into_iter().map(|((keeper, shape), totals)| Kept {
        keeper,
        shape,
        totals,
        is_estimate: stride > 1,
    });
    let mut kept: Vec<Kept> = kept.collect();
    kept.order_by_key(|it| Reverse(it.totals.bytes));
    Ok(kept)
}

type Head = Option<(Node, Keeper)>;

/// The first keeper on the path to a node. `known` has the answers so far, since graphs are deep.
fn outermost(
    Paths { objects, ownership, .. }: Paths<'_>,
    node: Node,
    known: &mut FxHashMap<Node, Head>,
) -> Head {
    let above = std::iter::successors(Some(node), |at| Some(ownership.parent(*at)));
    let new =
        above.map_while(|at| Some((at, ownership.block(at).filter(|_| !known.contains_key(&at))?)));
    let new: Vec<_> = new.collect();
    let end = new.last().map_or(node, |(last, _)| ownership.parent(*last));
    let mut head = known.get(&end).copied().flatten();
    for (at, id) in new.into_iter().rev() {
        head = head.or(objects.labels.info(id).keeper.map(|keeper| (at, keeper)));
        known.insert(at, head);
    }
    head
}
