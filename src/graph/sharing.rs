//! What each node holds by the shortest paths without retaining it, and where each root's children are.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Node, Ownership, Retention};
use crate::base::{Column, Context, Result, Totals};

pub struct Sharing {
    /// By node: what lies below it and has a dominator above it.
    counts: Column<u32>,
    bytes: Column<u64>,
    /// For each root, a range of nodes that includes all its children.
    seeds: FxHashMap<Node, Range<u32>>,
    /// Those just below the top.
    pub roots: Vec<Node>,
}

impl Sharing {
    pub fn new(context: &Context, ownership: &Ownership, retention: &Retention) -> Result<Sharing> {
        let mut shared_counts = Column::<u32>::zeroed(context, ownership.len())?;
        let mut shared_bytes = Column::<u64>::zeroed(context, ownership.len())?;
        let (counts, bytes) = (&mut shared_counts[..], &mut shared_bytes[..]);
        for node in (1..ownership.len() as u32).rev().map(Node) {
            let (parent, dominator) = (ownership.parent(node), retention.dominator(node));
            let (mut count, mut size) = (counts[node.index()], bytes[node.index()]);
            if dominator != parent {
                // It is shared on the way up to its dominator, where this debt cancels it.
                let own = retention.retained(node);
                let (own_count, at) = (own.count as u32, dominator.index());
                (count, size) = (count.wrapping_add(own_count), size.wrapping_add(own.bytes));
                counts[at] = counts[at].wrapping_sub(own_count);
                bytes[at] = bytes[at].wrapping_sub(own.bytes);
            }
            if count != 0 {
                counts[parent.index()] = counts[parent.index()].wrapping_add(count);
                bytes[parent.index()] = bytes[parent.index()].wrapping_add(size);
            }
        }
        context.check()?;
        let (roots, seeds) = find_roots(ownership);
        Ok(Sharing { counts: shared_counts, bytes: shared_bytes, seeds, roots })
    }

    #[inline(always)]
    pub fn shared(&self, node: Node) -> Totals {
        Totals { count: self.counts[node.index()].into(), bytes: self.bytes[node.index()] }
    }

    /// The children of a root or a block in the tree of shortest paths.
    pub fn children<'a>(
        &self,
        ownership: &'a Ownership,
        node: Node,
    ) -> impl Iterator<Item = Node> + Clone + use<'a> {
        let around = self.around_children(ownership, node).map(Node);
        around.filter(move |child| ownership.parent(*child) == node)
    }

    fn around_children(&self, ownership: &Ownership, node: Node) -> Range<u32> {
        if ownership.block(node).is_none() {
            return self.seeds.get(&node).cloned().unwrap_or_default();
        }
        // Each tier was grown breadth first, so its blocks are in the order of their parents.
        let (tier, end) = (ownership.tier(node), ownership.len() as u32);
        let from = |start, parent| {
            first_failing(start..end, |at| {
                ownership.tier(at) == tier && ownership.parent(at) < parent
            })
        };
        let first = from(node.0 + 1, node);
        first..from(first, Node(node.0 + 1))
    }
}

/// A tier starts with its roots, and their children come next.
fn find_roots(ownership: &Ownership) -> (Vec<Node>, FxHashMap<Node, Range<u32>>) {
    let (mut roots, mut seeds) = (Vec::new(), FxHashMap::<Node, Range<u32>>::default());
    let (mut next, end) = (1, ownership.len() as u32);
    while next < end {
        let (node, parent) = (Node(next), ownership.parent(Node(next)));
        next += 1;
        if parent == Node::TOP {
            roots.push(node);
        } else if ownership.block(parent).is_none() {
            seeds.entry(parent).or_insert(node.0..next).end = next;
        } else {
            next = first_failing(next..end, |at| ownership.tier(at) == ownership.tier(node));
        }
    }
    (roots, seeds)
}

/// The first node that fails a test which all before it pass. It gallops, since that one is
/// often near.
fn first_failing(Range { mut start, mut end }: Range<u32>, passes: impl Fn(Node) -> bool) -> u32 {
    let mut leap = 1u32;
    while start < end {
        let probe = start + leap.min((end - start) / 2);
        leap = leap.saturating_mul(4);
        if passes(Node(probe)) {
            start = probe + 1;
        } else {
            end = probe;
        }
    }
    start
}
