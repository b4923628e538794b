//! What else leads to the blocks that a retainer holds. Retained sizes ignore the roots of later
//! tiers, though a local variable there may be the true owner.

use super::Holders;
use super::policy::SHARE_OF_A_RIVAL;
use crate::analysis::finding::Rivals;
use crate::base::{BitSet, Result};
use crate::graph::{Anchor, Graph, Holder, Node, Tier};
use crate::heap::AllocId;
use crate::objects::Hold;

#[derive(Clone, Copy)]
enum Source<'a> {
    Anchor(&'a Anchor),
    Block(Node),
}

impl Holders<'_> {
    pub fn rivals(self, graph: &Graph, holder: Node) -> Result<Rivals> {
        let (image, ownership) = (self.paths.image, self.paths.ownership);
        let (mut held, is_aliased) = self.held_by(holder);
        let tier = ownership.tier(holder);
        let holds = |hold| matches!(hold, Hold::Owning | Hold::Doubtful);
        let mut entries: Vec<(Source<'_>, Tier, AllocId)> = Vec::new();
        for anchor in graph.anchors.iter().filter(|it| holds(it.hold) && held[it.target.index()]) {
            entries.push((Source::Anchor(anchor), anchor.tier(image, graph), anchor.target));
        }
        for node in ownership.nodes_after(tier) {
            let edges = ownership.block(node).into_iter().flat_map(|id| graph.edges.from(id));
            let entering = edges.filter(|edge| holds(edge.hold()) && held[edge.block().index()]);
            entries
                .extend(entering.map(|it| (Source::Block(node), ownership.tier(node), it.block())));
        }
        entries.retain(|(_, other, _)| *other > tier);
        image.context().check()?;

        // A runtime counts its references, so a bare pointer to its objects is mostly borrowed.
        let is_credible = |(source, other, _): &&(Source<'_>, Tier, AllocId)| match source {
            _ if tier <= Tier::Frames => *other == Tier::Frames,
            Source::Anchor(anchor) => anchor.holder != Holder::Allocator,
            Source::Block(_) => other.is_live(),
        };
        let notable = self.retention.retained(holder).bytes / SHARE_OF_A_RIVAL;
        for (source, _, first) in entries.iter().filter(is_credible) {
            let (mut pending, mut bytes) = (vec![*first], 0);
            while let Some(id) = pending.pop().filter(|_| bytes <= notable) {
                if held.contains(id.index()) {
                    held.remove(id.index());
                    bytes += image.heap.block(id).span.len();
                    let edges = graph.edges.from(id).iter().filter(|edge| holds(edge.hold()));
                    pending.extend(edges.map(|edge| edge.block()));
                }
            }
            if bytes > notable {
                let root = match source {
                    Source::Anchor(anchor) => Some(anchor.root(image, graph)),
                    Source::Block(node) => ownership.route(*node).map(|(root, _)| root.clone()),
                };
                return Ok(root.map_or(Rivals::Slight, Rivals::Root));
            }
        }
        Ok(if entries.is_empty() && !is_aliased { Rivals::None } else { Rivals::Slight })
    }

    /// The ids of the blocks that `holder` retains, and whether its own tier has another way to it.
    fn held_by(self, holder: Node) -> (BitSet, bool) {
        let (ownership, retention) = (self.paths.ownership, self.retention);
        let mut nodes = BitSet::with_capacity(ownership.len());
        let (mut ids, mut is_aliased) = (BitSet::with_capacity(self.paths.image.heap.len()), false);
        let is_root = ownership.block(holder).is_none();
        for node in (holder.0..ownership.len() as u32).map(Node) {
            let dominator = retention.dominator(node);
            let is_object = node == holder || (is_root && ownership.parent(node) == holder);
            if is_object || nodes[dominator.index()] {
                is_aliased |= is_object && dominator != ownership.parent(node);
                nodes.insert(node.index());
                ownership.block(node).inspect(|id| ids.insert(id.index()));
            }
        }
        (ids, is_aliased)
    }
}
