//! All edges and anchors, and what they reach.

use rayon::prelude::*;

use super::homes::Homes;
use super::{Anchor, AnchorKind, Edges, Scanner, anchors, walk};
use crate::base::{BitSet, Result};
use crate::heap::AllocId;
use crate::objects::{Hold, NamedRoot, Objects, ProcessImage};

pub struct Graph {
    /// The ids of the blocks that are not free. Only they have edges.
    pub live: BitSet,
    pub edges: Edges,
    /// Every reference from outside the heap.
    pub anchors: Vec<Anchor>,
    /// The runtime variables that [`super::Holder::Named`] refers to.
    pub named: Vec<NamedRoot>,
    pub(super) homes: Homes,
}

impl Graph {
    pub fn new(image: &ProcessImage, objects: &Objects) -> Result<Graph> {
        let live = image.heap.select(|placed, index| !placed.run.states[index].is_free());
        let scanner = Scanner::new(image, objects);
        let targets = scanner.targets(&live);
        let edges = Edges::scan(&scanner, &targets)?;
        let (anchors, named, homes) = anchors::find(&scanner, &targets)?;
        Ok(Graph { live, edges, anchors, named, homes })
    }

    /// The blocks that an anchor of a wanted kind points at.
    pub fn anchor_points(&self, wanted: impl Fn(AnchorKind) -> bool) -> BitSet {
        let mut points = BitSet::with_capacity(self.live.len());
        points.extend(self.anchors.iter().filter(|a| wanted(a.kind)).map(|a| a.target.index()));
        points
    }

    /// The blocks that have [`Hold::Doubtful`] references, and an owner besides.
    pub(super) fn better_owned(&self) -> BitSet {
        let held = |hold: Hold, among: &(dyn Fn(AllocId) -> bool + Sync)| -> BitSet {
            let edges = self.edges.shards().flat_map_iter(|edges| {
                let mut ids: Vec<_> = edges
                    .iter()
                    .filter(|edge| edge.hold() == hold)
                    .map(|edge| edge.block())
                    .filter(|id| among(*id))
                    .collect();
                ids.sort_unstable();
                ids.dedup();
                ids
            });
            let anchors =
                self.anchors.iter().filter(|anchor| anchor.hold == hold && among(anchor.target));
            edges
                .collect::<Vec<_>>()
                .into_iter()
                .chain(anchors.map(|anchor| anchor.target))
                .map(AllocId::index)
                .collect()
        };
        let doubted = held(Hold::Doubtful, &|_| true);
        if doubted.is_clear() {
            doubted
        } else {
            held(Hold::Owning, &|id| doubted.contains(id.index()))
        }
    }

    /// The blocks in use that are not among `ids`.
    pub(super) fn outside(&self, ids: &BitSet) -> BitSet {
        let mut rest = self.live.clone();
        rest.difference_with(ids);
        rest
    }

    /// The anchor points, and all that they reach by edges of any kind.
    pub fn anchored(&self, wanted: impl Fn(AnchorKind) -> bool) -> Result<BitSet> {
        let mut seen = BitSet::with_capacity(self.live.len());
        let points = self.anchor_points(wanted);
        walk::spread(&self.edges, &mut seen, points.ones().map(|id| id as u32), |_| {})?;
        Ok(seen)
    }
}
