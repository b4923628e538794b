//! The finished tree, with its dominators.

use rustc_hash::FxHashMap;

use crate::base::Column;
use crate::graph::{Root, Tier, Uncertain};
use crate::heap::AllocId;
use crate::notation::Language;
use crate::objects::CollectorFact;

/// A place in the tree: the top, a root or a block. Every node comes after its parent.
///
/// Within a tier come its roots, then their seeds, then blocks in the order of their parents. A
/// field of a static variable is a root below that of the whole variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(pub u32);

impl Node {
    /// Above all roots.
    pub const TOP: Node = Node(0);

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub struct Ownership {
    pub(super) roots: Vec<Root>,
    pub(super) len: usize,
    /// By node: a block's id, or for a root its index after all ids.
    pub(super) items: Column<u32>,
    pub(super) parents: Column<u32>,
    /// As differences from the parents, which most are.
    pub(super) dominators: Column<u32>,
    /// By block: its node, or 0 for a free block.
    pub(super) nodes: Column<u32>,
    /// Each tier's first node.
    pub(super) tiers: Vec<(Tier, usize)>,
    /// For the first blocks of the unattributed tier: a block that refers to it without owning it.
    pub(super) weak_sources: FxHashMap<AllocId, AllocId>,
    /// Each runtime that has a collector, with why that has not freed its garbage.
    pub(super) collectors: Vec<(&'static Language, Vec<CollectorFact>)>,
    pub uncertain: Vec<Uncertain>,
}

impl Ownership {
    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// By node.
    pub fn parents(&self) -> &[u32] {
        &self.parents[..self.len]
    }

    /// By node: its parent and its dominator.
    #[inline(always)]
    pub fn above(&self) -> impl DoubleEndedIterator<Item = [u32; 2]> + ExactSizeIterator {
        let pairs = self.parents().iter().zip(&*self.dominators);
        pairs.map(
            #[inline(always)]
            |(parent, difference)| [*parent, parent ^ difference],
        )
    }

    /// By node: its block's id, or a number that is no id.
    pub fn items(&self) -> &[u32] {
        &self.items[..self.len]
    }

    /// By block: its node, or the top for a free block.
    pub(in crate::graph) fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    /// The nearest node through which every owning path to `node` passes. It comes before `node`.
    #[inline(always)]
    pub fn dominator(&self, node: Node) -> Node {
        Node(self.dominators[node.index()] ^ self.parents[node.index()])
    }

    #[inline(always)]
    pub fn parent(&self, node: Node) -> Node {
        Node(self.parents[node.index()])
    }

    /// `None` for a free block.
    #[inline(always)]
    pub fn node(&self, id: AllocId) -> Option<Node> {
        Some(Node(self.nodes[id.index()])).filter(|node| *node != Node::TOP)
    }

    #[inline(always)]
    pub fn block(&self, node: Node) -> Option<AllocId> {
        let id = AllocId(self.items[node.index()]);
        (id.index() < self.nodes.len()).then_some(id)
    }

    pub fn root(&self, node: Node) -> Option<&Root> {
        self.roots.get((self.items[node.index()] as usize).checked_sub(self.nodes.len())?)
    }

    pub fn roots(&self) -> impl Iterator<Item = (Node, &Root)> {
        let ends = self.tiers.iter().skip(1).map(|(_, first)| *first).chain([self.len]);
        let tiers = self.tiers.iter().zip(ends).map(|((_, first), end)| *first as u32..end as u32);
        tiers.flat_map(|nodes| nodes.map(Node).map_while(|node| Some((node, self.root(node)?))))
    }

    pub fn tier(&self, node: Node) -> Tier {
        self.tiers
            [self.tiers.partition_point(|(_, first)| *first <= node.index()).saturating_sub(1)]
        .0
    }

    pub fn blocks_in(&self, tier: Tier) -> impl Iterator<Item = AllocId> {
        let nodes = self.first_of(|other| other >= tier)..self.first_of(|other| other > tier);
        nodes.filter_map(|node| self.block(Node(node)))
    }

    /// The roots and blocks of all later tiers.
    pub fn nodes_after(&self, tier: Tier) -> impl Iterator<Item = Node> {
        (self.first_of(|other| other > tier)..self.len as u32).map(Node)
    }

    fn first_of(&self, is_wanted: impl Fn(Tier) -> bool) -> u32 {
        let first = self.tiers.iter().find(|(tier, _)| is_wanted(*tier));
        first.map_or(self.len, |(_, first)| *first) as u32
    }

    /// A root, and the blocks from there to `node`. `None` for the top.
    pub fn route(&self, mut node: Node) -> Option<(&Root, Vec<AllocId>)> {
        let mut blocks = Vec::new();
        while let Some(id) = self.block(node) {
            blocks.push(id);
            node = self.parent(node);
        }
        blocks.reverse();
        Some((self.root(node)?, blocks))
    }

    /// Why a language's collector has not freed its garbage.
    pub fn collector(&self, language: &Language) -> &[CollectorFact] {
        self.collectors.iter().find(|(own, _)| *own == language).map_or(&[], |(_, facts)| facts)
    }

    pub fn weak_source(&self, id: AllocId) -> Option<AllocId> {
        self.weak_sources.get(&id).copied()
    }
}
