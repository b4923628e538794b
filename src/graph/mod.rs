//! Who points at whom, what is reachable, and what each block keeps alive.

mod anchors;
mod dominators;
mod edges;
mod leaks;
mod ownership;
mod referrers;
mod retention;
mod scanner;
mod walk;

pub use anchors::{Anchor, AnchorKind, Holder};
pub use edges::{Edge, Edges};
pub use leaks::Leaks;
pub use ownership::{Node, Ownership, Tier};
pub use referrers::Referrers;
pub use retention::Retention;
pub use scanner::{Link, Scanner, slices};

use crate::base::{BitSet, Result};
use crate::objects::{NamedRoot, Objects, Scene};

pub struct Graph {
    /// The ids of the blocks that are not free. Only they have edges.
    pub live: BitSet,
    pub edges: Edges,
    /// Every reference from outside the heap.
    pub anchors: Vec<Anchor>,
    /// The runtime variables that [`Holder::Named`] refers to.
    pub named: Vec<NamedRoot>,
}

impl Graph {
    pub fn new(scene: &Scene, objects: &Objects) -> Result<Graph> {
        let live = scene.heap.live();
        let scanner = Scanner::new(scene, objects);
        let edges = Edges::scan(&scanner, &live)?;
        let (anchors, named) = anchors::find(&scanner, &live)?;
        Ok(Graph { live, edges, anchors, named })
    }

    /// The blocks that an anchor of a wanted kind points at.
    pub fn anchor_points(&self, wanted: impl Fn(AnchorKind) -> bool) -> BitSet {
        let mut points = BitSet::with_capacity(self.live.len());
        points.extend(self.anchors.iter().filter(|a| wanted(a.kind)).map(|a| a.target.index()));
        points
    }

    /// The anchor points, and all that they reach by edges of any kind.
    pub fn anchored(&self, wanted: impl Fn(AnchorKind) -> bool) -> Result<BitSet> {
        let mut seen = BitSet::with_capacity(self.live.len());
        let points = self.anchor_points(wanted);
        walk::spread(&self.edges, &mut seen, points.ones().map(|id| id as u32), |_| {})?;
        Ok(seen)
    }
}
