//! Where each node's children are, in the tree of shortest paths.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Node, Ownership};

pub struct Children {
    /// For each root, a range of nodes that includes all its children.
    seeds: FxHashMap<Node, Range<u32>>,
    /// Those just below the top.
    pub roots: Vec<Node>,
}

/// The children of one node. Written out, so that a hot loop surely inlines it.
#[derive(Clone)]
pub struct Brood<'a> {
    nodes: Range<u32>,
    /// Those of a root lie among others'.
    root: Option<(Node, &'a Ownership)>,
}

impl Iterator for Brood<'_> {
    type Item = Node;

    #[inline(always)]
    fn next(&mut self) -> Option<Node> {
        loop {
            let node = Node(self.nodes.next()?);
            match self.root {
                Some((root, ownership)) if ownership.parent(node) != root => {}
                _ => return Some(node),
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.nodes.len()))
    }
}

impl Children {
    pub fn new(ownership: &Ownership) -> Children {
        let (roots, seeds) = find_roots(ownership);
        Children { seeds, roots }
    }

    pub fn of<'a>(&self, ownership: &'a Ownership, node: Node) -> Brood<'a> {
        let root = ownership.block(node).is_none().then_some((node, ownership));
        Brood { nodes: self.around(ownership, node), root }
    }

    /// Nodes that include all its children. For a block they are just those.
    fn around(&self, ownership: &Ownership, node: Node) -> Range<u32> {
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
