//! What each node holds by the shortest paths, which is what it retains and what it shares.

use std::ops::{Add, Range};

use rustc_hash::FxHashMap;

use super::sample::Member;
use crate::analysis::paths::Paths;
use crate::analysis::share::unwritten;
use crate::base::{Column, Result, Totals};
use crate::graph::{Node, Ownership, Retention};
use crate::heap::PlacedRun;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// The blocks whose shortest owning path passes here. These add up to the used heap.
    pub held: Totals,
    /// Those of them that nothing else holds.
    pub retained: Totals,
    /// The bytes of `held` that the core shows to take no memory.
    pub unwritten: u64,
}

impl Size {
    pub(super) fn times(self, weight: f64) -> Size {
        let scale = |totals: Totals| Totals {
            count: (totals.count as f64 * weight).round() as u64,
            bytes: (totals.bytes as f64 * weight).round() as u64,
        };
        let unwritten = (self.unwritten as f64 * weight) as u64;
        Size { held: scale(self.held), retained: scale(self.retained), unwritten }
    }
}

impl Add for Size {
    type Output = Size;

    fn add(self, other: Size) -> Size {
        Size {
            held: self.held + other.held,
            retained: self.retained + other.retained,
            unwritten: self.unwritten.saturating_add(other.unwritten),
        }
    }
}

pub(super) struct Holdings<'a> {
    ownership: &'a Ownership,
    retention: &'a Retention,
    /// By node: what lies below it and has a dominator above it.
    shared_counts: Column<u32>,
    shared_bytes: Column<u64>,
    /// By node, or empty if there is next to none.
    unwritten: Column<u64>,
    pub roots: Vec<Node>,
    /// For each root, a range of nodes that includes all its children.
    seeds: FxHashMap<Node, Range<u32>>,
}

impl<'a> Holdings<'a> {
    pub fn new(paths: Paths<'a>, retention: &'a Retention) -> Result<Holdings<'a>> {
        let (ownership, unwritten) = (paths.ownership, unwritten_below(paths)?);
        let mut shared_counts = Column::<u32>::zeroed(paths.image.context(), ownership.len())?;
        let mut shared_bytes = Column::<u64>::zeroed(paths.image.context(), ownership.len())?;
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
        paths.image.context().check()?;
        let (roots, seeds) = find_roots(ownership);
        Ok(Holdings { ownership, retention, shared_counts, shared_bytes, unwritten, roots, seeds })
    }

    #[inline]
    pub fn size(&self, node: Node) -> Size {
        let retained = self.retention.retained(node);
        let count = self.shared_counts[node.index()].into();
        let held = retained + Totals { count, bytes: self.shared_bytes[node.index()] };
        Size { held, retained, unwritten: self.unwritten.get(node.index()).copied().unwrap_or(0) }
    }

    #[inline]
    pub fn bytes(&self, node: Node) -> u64 {
        self.size(node).held.bytes
    }

    pub fn member(&self, node: Node, weight: f64) -> Member {
        Member { node, bytes: self.bytes(node), weight }
    }

    /// The children of a root or a block in the tree of shortest paths.
    pub fn children(&self, node: Node) -> impl Iterator<Item = Node> + Clone + use<'a> {
        let ownership = self.ownership;
        let range = if ownership.block(node).is_none() {
            self.seeds.get(&node).cloned().unwrap_or_default()
        } else if self.size(node).held.count == 1 {
            0..0
        } else {
            // Each tier was grown breadth first, so its blocks are in the order of their parents.
            let (tier, end) = (ownership.tier(node), ownership.len() as u32);
            let from = |start, parent| {
                first_failing(start..end, |at| {
                    ownership.tier(at) == tier && ownership.parent(at) < parent
                })
            };
            let first = from(node.0 + 1, node);
            first..from(first, Node(node.0 + 1))
        };
        range.map(Node).filter(move |child| ownership.parent(*child) == node)
    }
}

fn unwritten_below(Paths { image, ownership, .. }: Paths<'_>) -> Result<Column<u64>> {
    let (dump, page) = (&image.dump, image.dump.page_size());
    let runs = image.heap.runs().iter().filter(|placed| unwritten(dump, placed.run.span()) > 0);
    let large = runs.flat_map(PlacedRun::blocks).filter(|block| block.span.len() >= page);
    let own = large.filter_map(|it| Some((ownership.node(it.id)?, unwritten(dump, it.span))));
    let own: Vec<(Node, u64)> = own.filter(|(_, bytes)| *bytes > 0).collect();
    if own.iter().map(|(_, bytes)| *bytes).fold(0, u64::saturating_add)
        < super::policy::SMALLEST_UNWRITTEN
    {
        return Ok(Column::default());
    }
    let mut column = Column::<u64>::zeroed(image.context(), ownership.len())?;
    let below = &mut column[..];
    own.into_iter().for_each(|(node, bytes)| below[node.index()] = bytes);
    for node in (1..ownership.len() as u32).rev().map(Node) {
        let (bytes, parent) = (below[node.index()], ownership.parent(node).index());
        if bytes > 0 {
            below[parent] = below[parent].saturating_add(bytes);
        }
    }
    Ok(column)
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
