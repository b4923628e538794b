//! Grows the tiers in their order, each from its roots.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::growth::{self, Follower, Placer};
use super::tree::{Node, Ownership};
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{BitSet, Column, Context, Error, Progress, Result, parallel};
use crate::graph::dominators::{self, CrossEdges};
use crate::graph::edges::Marks;
use crate::graph::homes::Homes;
use crate::graph::marking::Marker;
use crate::graph::root_finder::RootFinder;
use crate::graph::walk::spread;
use crate::graph::{Anchor, Graph, Holder, Leaks, Root, Tier, static_root};
use crate::heap::AllocId;
use crate::objects::{Evidence, Hold, Objects, ProcessImage, Scope};

const NODES_AT_A_TIME: usize = 1 << 16;

impl Ownership {
    pub fn new(image: &ProcessImage, objects: &Objects, graph: &Graph) -> Result<Ownership> {
        let (mut garbage, mut frozen, mut collectors) = (Vec::new(), Vec::new(), Vec::new());
        let mut owned = Vec::new();
        let reach = Marker { heap: &image.heap, graph, unrooted: None };
        let collect = || {
            let all = objects.offering(|it| it.collector);
            all.map(|(language, it)| {
                Ok((language, it.garbage(&objects.labels, &graph.live, &reach)?))
            })
            .collect::<Result<Vec<_>>>()
        };
        let (reports, better_owned) = parallel::join(collect, || graph.better_owned());
        for (language, report) in reports? {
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
            let mut builder =
                OwnershipBuilder::new(image.context(), (graph, &better_owned), homes)?;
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
        spread(&graph.edges, &mut reached, unowned.iter().map(|id| id.0))?;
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
        builder.finish()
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

struct OwnershipBuilder<'a> {
    graph: &'a Graph,
    tree: Ownership,
    seen: BitSet,
    better_owned: &'a BitSet,
    /// The owning edges that are not in the tree, within a tier.
    cross_edges: CrossEdges,
    homes: Homes,
    waiting: Vec<AllocId>,
    context: &'a Context,
    progress: Progress<'a>,
}

impl<'a> OwnershipBuilder<'a> {
    fn new(
        context: &'a Context,
        (graph, better_owned): (&'a Graph, &'a BitSet),
        homes: Homes,
    ) -> Result<OwnershipBuilder<'a>> {
        /// The top, and the roots that have no anchors: a few, and two for each collector.
        const UNNAMED_ROOTS: usize = 64;
        let live = graph.live.count_ones(..);
        let roots = 2 * graph.anchors.len() + UNNAMED_ROOTS;
        if u32::try_from(graph.live.len() + roots).is_err() {
            return Err(Error::Resource(
                "there are over 4 billion blocks and roots, the limit".into(),
            ));
        }
        let mut tree = Ownership {
            len: 1,
            items: Column::paged_in(context, live + roots)?,
            parents: Column::paged_in(context, live + roots)?,
            nodes: Column::zeroed(context, graph.live.len())?,
            ..Ownership::default()
        };
        tree.items[Node::TOP.index()] = u32::MAX;
        let progress = context.progress("finding owners", live as u64);
        Ok(OwnershipBuilder {
            graph,
            tree,
            better_owned,
            cross_edges: CrossEdges::default(),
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
                && owns(self.better_owned, anchor.hold, anchor.target)
                && anchor.tier(image, self.graph) == tier
        });
        let (mut roots, mut seeds) = (NumberedRoots::default(), Vec::new());
        let anchors: Vec<_> = anchors.collect();
        // Naming a static variable takes a search and a demangling.
        let statics = parallel::flat_map(parallel::shares(&anchors), |some| {
            let name = |anchor: &&Anchor| match anchor.holder {
                Holder::Memory(address) if tier == Tier::Static => static_root(image, address),
                _ => None,
            };
            some.iter().map(name).collect()
        });
        for (anchor, named) in anchors.into_iter().zip(statics) {
            let root = named.unwrap_or_else(|| finder.root_of(anchor));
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
        let edges = leaked
            .ones()
            .map(AllocId::at)
            .filter(is_sure)
            .flat_map(|id| self.graph.edges.from(id).iter());
        let owned = edges.filter(|edge| edge.hold() == Hold::Owning).map(|edge| edge.block());
        let seeds = owned.filter(|id| !leaked[id.index()] && !self.seen[id.index()]).collect();
        self.grow_from(Tier::HeldByLeaks, &[(Root::HeldByLeaks, seeds)])
    }

    /// The blocks that anchors, or blocks in the tree, refer to without owning them.
    fn unowned(&mut self) -> Vec<AllocId> {
        let graph = self.graph;
        let mut seeds: Vec<_> =
            graph.anchors.iter().map(|a| a.target).filter(|id| !self.seen[id.index()]).collect();
        for (source, target) in graph.edges.leaving(&self.seen, Marks::OWNING.others()) {
            seeds.push(target);
            self.tree.weak_sources.entry(target).or_insert(source);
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
        let Ownership { roots, len, items, parents, tiers, nodes, .. } = &mut self.tree;
        let first_root = *len;
        tiers.push((tier, first_root));
        for (name, whole) in names {
            parents[*len] = whole.map_or(Node::TOP.0, |whole| (first_root + whole) as u32);
            items[*len] = (nodes.len() + roots.len()) as u32;
            *len += 1;
            roots.push(name);
        }
        if seeds.is_empty() {
            return Ok(());
        }
        let seeds = seeds.iter().filter(|(_, id)| !self.seen[id.index()]);
        let seeds = seeds.map(|(root, id)| [(first_root + root) as u32, id.0]).collect();
        // The first tier that has blocks is often the largest, and each test may miss the cache.
        let earlier = if self.seen.is_clear() { BitSet::new() } else { self.seen.clone() };
        let follower = Follower {
            edges: &self.graph.edges,
            marks: if tier >= Tier::Unattributed { Marks::ALL } else { Marks::OWNING },
            better_owned: self.better_owned,
            earlier: earlier.as_slice(),
        };
        let placer = Placer {
            context: self.context,
            seen: &mut self.seen,
            parents,
            len,
            cross_edges: &mut self.cross_edges,
            homes: &self.homes,
            waiting: &mut self.waiting,
        };
        parallel::inside(|| growth::grow(&follower, placer, items, seeds, &self.progress))
    }

    fn finish(self) -> Result<Ownership> {
        let OwnershipBuilder { mut tree, mut cross_edges, waiting, context, progress, .. } = self;
        drop(progress);
        let nodes = tree.nodes.shared();
        parallel::map(
            tree.items[..tree.len].chunks(NODES_AT_A_TIME).enumerate(),
            |(number, items)| {
                for (at, item) in items.iter().enumerate() {
                    prefetch_item(nodes, *items.get(at + SCATTER_LEAD).unwrap_or(item) as usize);
                    if let Some(node) = nodes.get(*item as usize) {
                        node.store((number * NODES_AT_A_TIME + at) as u32, Relaxed);
                    }
                }
            },
        );
        cross_edges.renumber_targets(&tree.nodes);
        if !waiting.is_empty() {
            let tier = |node: u32| tree.tiers.partition_point(|(_, first)| *first <= node as usize);
            cross_edges.void(|source, target| tier(source) != tier(target));
        }
        let dominators = dominators::immediate(context, tree.parents(), &cross_edges)?;
        tree.dominators = dominators.into_differences(tree.parents());
        Ok(tree)
    }
}
