//! The stages that say who holds what.

use crate::analysis::data_frames::FrameSummary;
use crate::analysis::paths::Paths;
use crate::base::{BitSet, Result, Totals};
use crate::graph::{Children, Graph, Node, Retention};
use crate::heap::AllocId;
use crate::snapshot::Snapshot;

/// They are all computed, so work on rayon's threads can use them without starting a stage.
#[derive(Clone, Copy)]
pub struct Holders<'a> {
    pub paths: Paths<'a>,
    pub graph: &'a Graph,
    pub retention: &'a Retention,
    pub children: &'a Children,
    /// The retention is that of a [`Weighed`].
    pub is_weighed: bool,
}

/// The same owners, with other things in place of the blocks' own bytes.
pub struct Weighed<'a> {
    plain: Holders<'a>,
    retention: Retention,
}

impl<'a> Weighed<'a> {
    pub fn new(
        plain: Holders<'a>,
        weights: impl Iterator<Item = (Node, u64)>,
    ) -> Result<Weighed<'a>> {
        let context = plain.paths.image.context();
        Ok(Weighed {
            plain,
            retention: Retention::weighed(context, plain.paths.ownership, weights)?,
        })
    }

    pub fn holders(&self) -> Holders<'_> {
        Holders { retention: &self.retention, is_weighed: true, ..self.plain }
    }
}

impl Holders<'_> {
    pub fn of(snapshot: &Snapshot) -> Result<Holders<'_>> {
        Ok(Holders {
            paths: Paths::of(snapshot)?,
            graph: snapshot.graph()?,
            retention: snapshot.retention()?,
            children: snapshot.children()?,
            is_weighed: false,
        })
    }

    /// What lies below a node in the tree of shortest paths.
    #[inline(always)]
    pub fn held(self, node: Node) -> Totals {
        self.retention.held(node)
    }

    pub fn frame(self, node: Node) -> Option<FrameSummary> {
        let mut frame = FrameSummary::of(self.paths, self.paths.ownership.block(node)?, &|it| {
            self.held(it).bytes
        })?;
        if self.paths.image.context().hides_values {
            frame.forget_values();
        }
        Some(frame)
    }

    /// The bytes that `nodes` retain, each once, and the further ones that they share with others.
    pub fn retained_together(self, nodes: &[Node]) -> (u64, u64) {
        let size = |at| self.paths.image.heap.block(AllocId::at(at)).span.len();
        let retained = match nodes {
            [] => 0,
            [only] => self.retention.retained(*only).bytes,
            _ => self.retained_by(nodes).ones().map(size).sum(),
        };
        (retained, nodes.iter().map(|it| self.retention.shared(*it)).sum::<Totals>().bytes)
    }

    /// The ids of the blocks that any of `holders` retains. A root retains what its objects do.
    pub fn retained_by(self, holders: &[Node]) -> BitSet {
        let ownership = self.paths.ownership;
        let mut nodes = BitSet::with_capacity(ownership.len());
        let mut ids = BitSet::with_capacity(self.paths.image.heap.len());
        nodes.extend(self.with_objects(holders).into_iter().map(Node::index));
        let first = holders.iter().min().map_or(u32::MAX, |node| node.0);
        for node in (first..ownership.len() as u32).map(Node) {
            if nodes[node.index()] || nodes[ownership.dominator(node).index()] {
                nodes.insert(node.index());
                ids.extend(ownership.block(node).map(AllocId::index));
            }
        }
        ids
    }

    /// With the children of each root, and those of its parts.
    pub(super) fn with_objects(self, holders: &[Node]) -> Vec<Node> {
        let (ownership, mut all, mut next) = (self.paths.ownership, holders.to_vec(), 0);
        while let Some(&node) = all.get(next) {
            match ownership.block(node) {
                None if node == Node::TOP => all.extend(&self.children.roots),
                None => all.extend(self.children.of(ownership, node)),
                Some(_) => {}
            }
            next += 1;
        }
        all
    }
}
