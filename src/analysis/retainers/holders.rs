//! The stages that say who holds what.

use crate::analysis::data_frames::FrameSummary;
use crate::analysis::paths::Paths;
use crate::base::{BitSet, Result, Totals};
use crate::graph::{Graph, Node, Retention, Sharing};
use crate::heap::AllocId;
use crate::snapshot::Snapshot;

/// They are all computed, so work on rayon's threads can use them without starting a stage.
#[derive(Clone, Copy)]
pub struct Holders<'a> {
    pub paths: Paths<'a>,
    pub graph: &'a Graph,
    pub retention: &'a Retention,
    pub sharing: &'a Sharing,
    /// The last two are those of a [`Weighed`].
    pub is_weighed: bool,
}

/// The same owners, with other things in place of the blocks' own bytes.
pub struct Weighed<'a> {
    plain: Holders<'a>,
    retention: Retention,
    sharing: Sharing,
}

impl<'a> Weighed<'a> {
    pub fn new(
        plain: Holders<'a>,
        weights: impl Iterator<Item = (Node, u64)>,
    ) -> Result<Weighed<'a>> {
        let context = plain.paths.image.context();
        let retention = plain.retention.weighed(context, weights)?;
        let sharing = Sharing::new(context, plain.paths.ownership, &retention)?;
        Ok(Weighed { plain, retention, sharing })
    }

    pub fn holders(&self) -> Holders<'_> {
        Holders {
            retention: &self.retention,
            sharing: &self.sharing,
            is_weighed: true,
            ..self.plain
        }
    }
}

impl Holders<'_> {
    pub fn of(snapshot: &Snapshot) -> Result<Holders<'_>> {
        Ok(Holders {
            paths: Paths::of(snapshot)?,
            graph: snapshot.graph()?,
            retention: snapshot.retention()?,
            sharing: snapshot.sharing()?,
            is_weighed: false,
        })
    }

    /// What lies below a node in the tree of shortest paths.
    #[inline(always)]
    pub fn held(self, node: Node) -> Totals {
        self.retention.retained(node) + self.sharing.shared(node)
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
        let (heap, shared) =
            (&self.paths.image.heap, nodes.iter().map(|it| self.sharing.shared(*it)));
        let retained = match nodes {
            [] => 0,
            [only] => self.retention.retained(*only).bytes,
            _ => self
                .retained_by(nodes)
                .0
                .ones()
                .map(|at| heap.block(AllocId::at(at)).span.len())
                .sum(),
        };
        (retained, shared.sum::<Totals>().bytes)
    }

    /// The ids of the blocks that any of `holders` retains, and whether its own tier has another way
    /// to one. A root retains what its objects do.
    pub fn retained_by(self, holders: &[Node]) -> (BitSet, bool) {
        let (ownership, retention) = (self.paths.ownership, self.retention);
        let [mut nodes, mut roots] = [(); 2].map(|()| BitSet::with_capacity(ownership.len()));
        let (mut ids, mut is_aliased) = (BitSet::with_capacity(self.paths.image.heap.len()), false);
        nodes.extend(holders.iter().map(|node| node.index()));
        let first = holders.iter().min().map_or(u32::MAX, |node| node.0);
        for node in (first..ownership.len() as u32).map(Node) {
            let (parent, dominator) = (ownership.parent(node), retention.dominator(node));
            let is_object = nodes[node.index()] || roots[parent.index()];
            if is_object || nodes[dominator.index()] {
                is_aliased |= is_object && dominator != parent && !nodes[dominator.index()];
                nodes.insert(node.index());
                match ownership.block(node) {
                    Some(id) => ids.insert(id.index()),
                    None => roots.insert(node.index()),
                }
            }
        }
        (ids, is_aliased)
    }
}
