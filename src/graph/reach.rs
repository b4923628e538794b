//! All edges and anchors, and what they reach.

use super::edges::{Mark, Marks};
use super::homes::Homes;
use super::{Anchor, AnchorKind, Edges, Scanner, anchors, walk};
use crate::base::{BitSet, Result, bits, parallel};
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
        let live = image.heap.used();
        let scanner = Scanner::new(image, objects);
        let targets = scanner.targets(&live);
        let (anchors, edges) = parallel::join(
            || anchors::find(&scanner, &targets),
            || Edges::scan(&scanner, &targets),
        );
        let ((anchors, named, homes), edges) = (anchors?, edges?);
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
        let held = |marks: Marks, hold: Hold, among: &BitSet| -> BitSet {
            let is_among = |id: u32| bits::has(among.as_slice(), id as usize);
            let anchors = self.anchors.iter().filter(|it| it.hold == hold && is_among(it.target.0));
            let ids = self.edges.targets(marks, is_among).into_iter();
            ids.chain(anchors.map(|it| it.target.0)).map(|id| id as usize).collect()
        };
        let doubted = held(Marks::of(Mark::Doubtful), Hold::Doubtful, &self.live);
        if doubted.is_clear() { doubted } else { held(Marks::OWNING, Hold::Owning, &doubted) }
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
        walk::spread(&self.edges, &mut seen, points.ones().map(|id| id as u32))?;
        Ok(seen)
    }
}
