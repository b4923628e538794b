//! The cycle that keeps a leak or garbage alive, and whether a collector could see it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::analysis::paths;
use crate::base::{BitSet, Order};
use crate::graph::Edges;
use crate::heap::{AllocId, Block};
use crate::notation::Step;
use crate::objects::{Hold, Objects, Owners, ProcessImage, References, TypeKind};

/// So many blocks are looked at from one head, and so many of them tried as the start of a cycle.
const LARGEST_FAMILY: usize = 50_000;
const MOST_STARTS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycle {
    /// Each object's type, and the shapes of the steps to the next. The last leads to the first.
    pub links: Vec<(String, Vec<Step>)>,
    /// The type whose references the collector does not follow.
    pub hidden_by: Option<String>,
}

impl Cycle {
    pub fn start(&self) -> &str {
        self.links.first().map_or("", |(type_name, _)| type_name)
    }
}

/// A head and the lost blocks that it leads to. They go by their index, and the head's is 0.
pub(super) struct Family<'a> {
    image: &'a ProcessImage,
    objects: &'a Objects,
    blocks: Vec<Block>,
    /// The owning edges out of each block.
    targets: Vec<Vec<usize>>,
    /// The blocks that lead back to the head.
    core: Vec<usize>,
    is_whole: bool,
}

impl<'a> Family<'a> {
    pub fn new(
        (image, objects, edges): (&'a ProcessImage, &'a Objects, &Edges),
        lost: &BitSet,
        head: AllocId,
    ) -> Family<'a> {
        let (mut ids, mut index) = (vec![head], FxHashMap::from_iter([(head, 0)]));
        let (mut targets, mut sources) = (Vec::new(), vec![Vec::new()]);
        while let Some(&id) = ids.get(targets.len()).filter(|_| ids.len() < LARGEST_FAMILY) {
            let mut owned = Vec::new();
            let edges = edges.from(id).iter().filter(|edge| lost.contains(edge.block().index()));
            for edge in edges.take(LARGEST_FAMILY) {
                let target = *index.entry(edge.block()).or_insert_with(|| {
                    ids.push(edge.block());
                    sources.push(Vec::new());
                    ids.len() - 1
                });
                sources[target].push(targets.len());
                owned
                    .extend(matches!(edge.hold(), Hold::Owning | Hold::Doubtful).then_some(target));
            }
            targets.push(owned);
        }
        let is_whole = targets.len() == ids.len();
        targets.resize(ids.len(), Vec::new());
        // The graph has no edge from a block to itself.
        let (block, mut own) = (image.heap.block(head), References::default());
        let kind = objects.labels.type_of(head);
        objects
            .model(kind)
            .inspect(|model| model.references(&objects.labels, block, kind, &mut own));
        targets[0].extend(
            own.exact
                .iter()
                .any(|it| it.1 == Hold::Owning && block.span.contains(it.0))
                .then_some(0),
        );
        let declared = objects.native_declarations();
        targets[0].extend(
            declared.is_some_and(|it| it.counts_itself(&objects.labels, block)).then_some(0),
        );
        let back = search(&sources, 0);
        let core = (0..ids.len()).filter(|at| *at == 0 || back[*at].is_some()).collect();
        let blocks = ids.into_iter().map(|id| image.heap.block(id)).collect();
        Family { image, objects, blocks, targets, core, is_whole }
    }

    /// Whether some count is too high, which no cycle explains. `None` if that cannot be told.
    pub fn is_overcounted(&self) -> Option<bool> {
        // Nothing outside the core refers into it, or the head would be none.
        let core: Vec<Block> = self.core.iter().map(|at| self.blocks[*at]).collect();
        let mut counters = self.objects.offering(|it| it.counts).filter(|_| self.is_whole);
        counters.next().map(|(_, counts)| counts.has_excess(&self.objects.labels, &core))
    }

    /// A short cycle through a block that the collector does not look into.
    pub fn hidden_cycle(&self) -> Option<Cycle> {
        let mut hiders: Vec<usize> =
            self.core.iter().copied().filter(|at| self.hides(*at)).collect();
        hiders.order_by_key(|at| !self.is_object(*at));
        let ring = self.shortest_ring(hiders)?;
        // A native block is hidden by the object that it belongs to.
        let hider = [ring[0]]
            .into_iter()
            .chain(ring.iter().copied().rev())
            .find(|at| self.is_object(*at))?;
        Some(Cycle { hidden_by: Some(self.type_name(hider)), ..self.spell(ring) })
    }

    /// A short cycle of smart pointers that count, and of what those alone own.
    pub fn counted_cycle(mut self) -> Option<Cycle> {
        let (labels, blocks) = (&self.objects.labels, &self.blocks);
        let owners = |at: usize| labels.info(blocks[at].id).owners;
        self.targets
            .iter_mut()
            .for_each(|targets| targets.retain(|at| owners(*at) != Owners::Unknown));
        let counted = self.core.iter().copied().filter(|at| owners(*at) == Owners::Counted);
        self.shortest_ring(counted.collect()).map(|ring| self.spell(ring))
    }

    /// A short cycle, through a class of the program's if one is on any.
    pub fn visible_cycle(&self) -> Option<Cycle> {
        let (records, others) = self.core.iter().partition(|at| self.is_record(**at));
        self.shortest_ring(records).or_else(|| self.shortest_ring(others)).map(|it| self.spell(it))
    }

    fn shortest_ring(&self, starts: Vec<usize>) -> Option<Vec<usize>> {
        let ring = |start: usize| {
            let before = search(&self.targets, start);
            let back =
                std::iter::successors(before[start], |at| before[*at].filter(|_| *at != start));
            let mut ring: Vec<usize> = back.collect();
            ring.reverse();
            (!ring.is_empty()).then_some(ring)
        };
        starts.into_iter().take(MOST_STARTS).filter_map(ring).min_by_key(Vec::len)
    }

    fn spell(&self, mut ring: Vec<usize>) -> Cycle {
        // So that it reads the same from whichever block it was found.
        let rank = |at: &usize| {
            let block = ring[*at];
            let is_part = self.objects.labels.info(self.blocks[block].id).kind == TypeKind::Storage;
            (
                !self.is_object(block) || is_part,
                !self.is_record(block),
                self.hides(block),
                self.type_name(block),
            )
        };
        let first = (0..ring.len()).min_by_key(rank).unwrap_or(0);
        ring.rotate_left(first);
        let chain: Vec<Block> = ring.iter().chain(&ring[..1]).map(|at| self.blocks[*at]).collect();
        let mut links = Vec::<(String, Vec<Step>)>::new();
        for (at, block) in ring.iter().enumerate() {
            let step = paths::step(self.image, self.objects, &chain, at).shape();
            // A path has no word for an object's dict, or for what a native block points at.
            match links.last_mut().filter(|(_, steps)| steps.is_empty() || !self.is_object(*block))
            {
                Some((_, steps)) => steps.extend((!step.is_silent()).then_some(step)),
                None => links.push((
                    self.type_name(*block),
                    (!step.is_silent()).then_some(step).into_iter().collect(),
                )),
            }
        }
        Cycle { links, hidden_by: None }
    }

    fn hides(&self, at: usize) -> bool {
        let mut collectors = self.objects.offering(|it| it.collector);
        !collectors.any(|(_, it)| it.looks_into(&self.objects.labels, self.blocks[at]))
    }

    fn is_object(&self, at: usize) -> bool {
        self.objects
            .model_of(self.blocks[at].id)
            .is_some_and(|it| it.capabilities().collector.is_some())
            || self.objects.labels.info(self.blocks[at].id).owners == Owners::Counted
    }

    fn is_record(&self, at: usize) -> bool {
        self.objects.labels.info(self.blocks[at].id).kind == TypeKind::Record
    }

    fn type_name(&self, at: usize) -> String {
        self.objects.labels.info(self.blocks[at].id).name.as_str().into()
    }
}

/// For each block that `start` leads to, the one before it on a shortest way.
fn search(edges: &[Vec<usize>], start: usize) -> Vec<Option<usize>> {
    let (mut before, mut queue) = (vec![None; edges.len()], VecDeque::from([start]));
    while let Some(source) = queue.pop_front() {
        for &target in &edges[source] {
            if before[target].is_none() {
                before[target] = Some(source);
                queue.extend((target != start).then_some(target));
            }
        }
    }
    before
}
