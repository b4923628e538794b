//! A tree of shortest owning paths to every live block, grown from the most telling roots first.
//!
//! A block belongs to the first tier that reaches it. So a stale stack slot takes nothing away
//! from the variable that really holds the block.

use rustc_hash::FxHashMap;

use super::dominators::CrossEdges;
use super::homes::Homes;
use super::marking::Marker;
use super::root_finder::RootFinder;
use super::walk::spread;
use super::{Graph, Holder, Leaks, Root, Tier, Uncertain};
use crate::base::{BitSet, Column, Context, Progress, Result, parallel};
use crate::heap::{AllocId, TaggedId};
use crate::notation::Language;
use crate::objects::{CollectorFact, Evidence, Hold, Objects, ProcessImage, Scope};

/// The tag of an item that is an index in [`Ownership::roots`].
const ROOT: u8 = 1;
/// Nodes are visited in batches, whose rows the threads read in parts.
const BATCH: usize = 1 << 16;
const PART: usize = 1 << 10;

/// A place in the tree: the top, a root or a block. Every node comes after its parent.
///
/// Within a tier come its roots, then their seeds, then blocks in the order of their parents. A
/// field of a static variable is a root below that of the whole variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(pub u32);

impl Node {
    /// Above all roots.
    pub const TOP: Node = Node(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Ownership {
    roots: Vec<Root>,
    len: usize,
    /// By node: a block's id, or a root's index with the tag `ROOT`.
    items: Column<TaggedId>,
    parents: Column<u32>,
    /// By block: its node, or 0 for a free block.
    nodes: Column<u32>,
    /// Each tier's first node.
    tiers: Vec<(Tier, usize)>,
    /// The owning edges that are not in the tree, within a tier.
    pub(super) cross_edges: CrossEdges,
    /// For the first blocks of the unattributed tier: a block that refers to it without owning it.
    weak_sources: FxHashMap<AllocId, AllocId>,
    /// Each runtime that has a collector, with why that has not freed its garbage.
    collectors: Vec<(&'static Language, Vec<CollectorFact>)>,
    pub uncertain: Vec<Uncertain>,
}

impl Ownership {
    pub fn new(image: &ProcessImage, objects: &Objects, graph: &Graph) -> Result<Ownership> {
        let (mut garbage, mut frozen, mut collectors) = (Vec::new(), Vec::new(), Vec::new());
        let mut owned = Vec::new();
        let reach = Marker { heap: &image.heap, graph, unrooted: None };
        for (language, collector) in objects.offering(|it| it.collector) {
            let report = collector.garbage(&objects.labels, &graph.live, &reach)?;
            garbage.push((Root::Garbage(language), report.objects));
            owned.extend(report.owned);
            frozen.push((Root::Frozen(language), report.frozen));
            collectors.push((language, report.collector));
        }
        let mut finder = RootFinder::new(image, graph);
        let dead = || {
            garbage
                .iter()
                .chain(&frozen)
                .flat_map(|(_, ids)| ids)
                .chain(&owned)
                .map(|id| id.index())
        };
        let mut from_variables = |homes: Homes| {
            let mut builder = OwnershipBuilder::new(image.context(), graph, homes)?;
            // No root may claim garbage: whatever points at it holds no counted reference.
            builder.seen.extend(dead());
            for tier in [Tier::Program, Tier::Frames, Tier::Undecoded, Tier::Static, Tier::Locals] {
                builder.grow_from_anchors(image, &mut finder, tier)?;
            }
            Result::<_>::Ok(builder)
        };
        let mut builder = from_variables(graph.homes.clone())?;
        // A block must not wait for a home that no variable leads to.
        if builder.waiting.iter().any(|id| !builder.seen[id.index()]) {
            let mut homes = builder.homes;
            homes.keep(&builder.seen);
            builder = from_variables(homes)?;
        }
        (builder.homes, builder.tree.collectors) = (Homes::default(), collectors);
        owned.iter().for_each(|id| builder.seen.remove(id.index()));
        for (tier, roots) in [(Tier::Garbage, &garbage), (Tier::Frozen, &frozen)] {
            roots.iter().flat_map(|(_, ids)| ids).for_each(|id| builder.seen.remove(id.index()));
            builder.grow_from(tier, roots)?;
        }
        builder.grow_from_anchors(image, &mut finder, Tier::Transient)?;
        let (unowned, mut reached) = (builder.unowned(), builder.seen.clone());
        spread(&graph.edges, &mut reached, unowned.iter().map(|id| id.0), |_| {})?;
        let leaks = Leaks::beyond(image, objects, graph, reached)?;
        if !unowned.is_empty() {
            builder.grow_held_by_leaks(objects, &leaks.leaked)?;
            // What lies beyond that by weak references is still to be claimed.
            let unowned = if builder.tree.blocks_in(Tier::HeldByLeaks).next().is_some() {
                builder.unowned()
            } else {
                unowned
            };
            builder.grow_from(Tier::Unattributed, &[(Root::Unattributed, unowned)])?;
        }
        let heads: Vec<_> = leaks.uncertain.iter().flat_map(|part| &part.heads).copied().collect();
        builder.grow_from(Tier::Uncertain, &[(Root::Uncertain, heads)])?;
        let groups = leaks.groups(&graph.edges, &image.heap)?;
        let heads: Vec<_> = groups.iter().map(|group| group.head).collect();
        builder.tree.uncertain = leaks.uncertain;
        builder.grow_from(Tier::Leaked, &[(Root::Leaked, heads)])?;
        Ok(builder.finish())
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// By node.
    pub(super) fn parents(&self) -> &[u32] {
        &self.parents[..self.len]
    }

    #[inline]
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
        Some(self.items[node.index()]).filter(|item| item.tag() != ROOT).map(TaggedId::id)
    }

    pub fn root(&self, node: Node) -> Option<&Root> {
        let item = Some(self.items[node.index()]).filter(|item| item.tag() == ROOT)?;
        self.roots.get(item.id().index())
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

/// The roots of a tier, each with its number and with that of the root that it is a part of.
#[derive(Default)]
struct NumberedRoots(FxHashMap<Root, (usize, Option<usize>)>);

impl NumberedRoots {
    fn number(&mut self, root: Root, whole: Option<usize>) -> usize {
        let next = self.0.len();
        self.0.entry(root).or_insert((next, whole)).0
    }

    fn in_order(self) -> impl Iterator<Item = (Root, Option<usize>)> {
        let mut roots = vec![None; self.0.len()];
        self.0.into_iter().for_each(|(root, (at, whole))| roots[at] = Some((root, whole)));
        roots.into_iter().flatten()
    }
}

#[inline]
fn owns(better_owned: &BitSet, hold: Hold, target: AllocId) -> bool {
    hold == Hold::Owning || hold == Hold::Doubtful && !better_owned.contains(target.index())
}

fn is_home(homes: &Homes, item: TaggedId, block: AllocId) -> bool {
    item.tag() != ROOT && homes.is_home(item.id(), block)
}

struct OwnershipBuilder<'a> {
    graph: &'a Graph,
    tree: Ownership,
    seen: BitSet,
    better_owned: BitSet,
    homes: Homes,
    /// The blocks that another holder reached before their home did.
    waiting: Vec<AllocId>,
    context: &'a Context,
    progress: Progress<'a>,
}

impl<'a> OwnershipBuilder<'a> {
    fn new(context: &'a Context, graph: &'a Graph, homes: Homes) -> Result<OwnershipBuilder<'a>> {
        /// The top, and the roots that have no anchors: a few, and two for each collector.
        const UNNAMED_ROOTS: usize = 64;
        let live = graph.live.count_ones(..);
        let capacity = live + 2 * graph.anchors.len() + UNNAMED_ROOTS;
        let (roots, tiers, cross_edges, weak_sources) = Default::default();
        let (items, parents) =
            (Column::zeroed(context, capacity)?, Column::zeroed(context, capacity)?);
        let nodes = Column::zeroed(context, graph.live.len())?;
        let mut tree = Ownership {
            roots,
            len: 1,
            items,
            parents,
            nodes,
            tiers,
            cross_edges,
            weak_sources,
            collectors: Vec::new(),
            uncertain: Vec::new(),
        };
        tree.items[Node::TOP.index()] = TaggedId::new(AllocId(AllocId::LIMIT), ROOT);
        let progress = context.progress("finding owners", live as u64);
        Ok(OwnershipBuilder {
            graph,
            tree,
            better_owned: graph.better_owned(),
            homes,
            waiting: Vec::new(),
            seen: BitSet::with_capacity(graph.live.len()),
            context,
            progress,
        })
    }

    fn grow_from_anchors(
        &mut self,
        image: &ProcessImage,
        finder: &mut RootFinder<'_>,
        tier: Tier,
    ) -> Result<()> {
        let anchors = self.graph.anchors.iter().filter(|anchor| {
            !self.seen[anchor.target.index()]
                && owns(&self.better_owned, anchor.hold, anchor.target)
                && anchor.tier(image, self.graph) == tier
        });
        let (mut roots, mut seeds) = (NumberedRoots::default(), Vec::new());
        for anchor in anchors {
            let root = finder.root_of(anchor);
            let whole = root.whole().filter(|_| match anchor.holder {
                Holder::Named(at) => {
                    matches!(self.graph.named[at as usize].scope, Scope::Static | Scope::Borrowing)
                }
                other => matches!(other, Holder::Memory(_)),
            });
            let whole = whole.map(|whole| roots.number(whole, None));
            seeds.push((roots.number(root, whole), anchor.target));
        }
        self.grow(tier, roots.in_order(), &seeds)
    }

    /// A root without blocks is left out.
    fn grow_from(&mut self, tier: Tier, roots: &[(Root, Vec<AllocId>)]) -> Result<()> {
        let roots = roots.iter().filter(|(_, ids)| !ids.is_empty());
        let numbered = roots.clone().enumerate();
        let seeds = numbered.flat_map(|(at, (_, ids))| ids.iter().map(move |id| (at, *id)));
        self.grow(tier, roots.map(|(root, _)| (root.clone(), None)), &seeds.collect::<Vec<_>>())
    }

    fn grow_held_by_leaks(&mut self, objects: &Objects, leaked: &BitSet) -> Result<()> {
        // A pointer in a leak of no sure type may be left over.
        let is_sure = |id: &AllocId| objects.labels.info(*id).evidence == Evidence::Runtime;
        let edges =
            leaked.ones().map(AllocId::at).filter(is_sure).flat_map(|id| self.graph.edges.from(id));
        let owned = edges.filter(|edge| edge.hold() == Hold::Owning).map(|edge| edge.block());
        let seeds = owned.filter(|id| !leaked[id.index()] && !self.seen[id.index()]).collect();
        self.grow_from(Tier::HeldByLeaks, &[(Root::HeldByLeaks, seeds)])
    }

    /// The blocks that anchors, or blocks in the tree, refer to without owning them.
    fn unowned(&mut self) -> Vec<AllocId> {
        let graph = self.graph;
        let mut seeds: Vec<_> =
            graph.anchors.iter().map(|a| a.target).filter(|id| !self.seen[id.index()]).collect();
        for source in self.seen.ones().map(AllocId::at) {
            for edge in graph.edges.from(source).iter().filter(|edge| edge.hold() != Hold::Owning) {
                if !self.seen[edge.block().index()] {
                    seeds.push(edge.block());
                    self.tree.weak_sources.entry(edge.block()).or_insert(source);
                }
            }
        }
        seeds
    }

    /// Adds roots, their seeds, which come with their root's place in `names`, and all they reach.
    fn grow(
        &mut self,
        tier: Tier,
        names: impl Iterator<Item = (Root, Option<usize>)>,
        seeds: &[(usize, AllocId)],
    ) -> Result<()> {
        let Ownership { roots, len, items, parents, tiers, cross_edges, .. } = &mut self.tree;
        let (items, parents, first_root) = (&mut items[..], &mut parents[..], *len);
        tiers.push((tier, first_root));
        for (name, whole) in names {
            parents[*len] = whole.map_or(Node::TOP.0, |whole| (first_root + whole) as u32);
            items[*len] = TaggedId::new(AllocId::at(roots.len()), ROOT);
            *len += 1;
            roots.push(name);
        }
        let (earlier, mut visited) = (self.seen.clone(), *len);
        let seeds = seeds.iter().filter(|(_, id)| !earlier[id.index()]);
        let mut pending =
            vec![seeds.map(|(root, id)| [(first_root + root) as u32, id.0]).collect::<Vec<_>>()];
        let (edges, better_owned) = (&self.graph.edges, &self.better_owned);
        // The first tier that has blocks is often the largest, and each test may miss the cache.
        let is_first = earlier.is_clear();
        let follow = |first: usize, sources: &[TaggedId], out: &mut Vec<[u32; 2]>| {
            for (source, id) in (first as u32..).zip(sources) {
                let followed = edges.from(id.id()).iter().filter(|edge| {
                    (owns(better_owned, edge.hold(), edge.block()) || tier >= Tier::Unattributed)
                        && (is_first || !earlier[edge.block().index()])
                });
                out.extend(followed.map(|edge| [source, edge.block().0]));
            }
        };
        loop {
            for [source, target] in pending.iter_mut().flat_map(|part| part.drain(..)) {
                let id = AllocId(target);
                if self.homes.has_one(id)
                    && !self.seen[id.index()]
                    && !is_home(&self.homes, items[source as usize], id)
                {
                    self.waiting.push(id);
                    cross_edges.push(self.context, source, target)?;
                } else if self.seen.put(target as usize) {
                    cross_edges.push(self.context, source, target)?;
                } else {
                    (items[*len], parents[*len]) = (TaggedId::new(id, 0), source);
                    *len += 1;
                }
            }
            let (first, sources) = (visited, &items[visited..(*len).min(visited + BATCH)]);
            visited += sources.len();
            if first / BATCH != visited / BATCH {
                self.progress.advance(BATCH as u64)?;
            }
            if sources.is_empty() {
                return Ok(());
            } else if sources.len() <= PART {
                pending.truncate(1);
                follow(first, sources, &mut pending[0]);
            } else {
                pending.resize_with(sources.len().div_ceil(PART), Vec::new);
                let parts = pending.iter_mut().zip(sources.chunks(PART)).enumerate();
                parallel::map(parts, |(number, (out, part))| {
                    edges.preload(part);
                    follow(first + number * PART, part, out);
                });
            }
        }
    }

    fn finish(self) -> Ownership {
        let mut tree = self.tree;
        let nodes = &mut tree.nodes[..];
        for (node, item) in
            (0..).zip(&tree.items[..tree.len]).filter(|(_, item)| item.tag() != ROOT)
        {
            nodes[item.id().index()] = node;
        }
        tree.cross_edges.renumber_targets(nodes);
        if !self.waiting.is_empty() {
            let tier = |node: u32| tree.tiers.partition_point(|(_, first)| *first <= node as usize);
            tree.cross_edges.void(|source, target| tier(source) != tier(target));
        }
        tree
    }
}
