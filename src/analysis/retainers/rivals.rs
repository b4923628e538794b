//! What else leads to the blocks that a retainer holds. Retained sizes ignore the roots of later
//! tiers, though a local variable there may be the true owner.

use super::Holders;
use super::policy::SHARE_OF_A_RIVAL;
use crate::analysis::finding::Rivals;
use crate::base::{BitSet, Result};
use crate::graph::{Anchor, AnchorKind, Holder, Node, Ownership, Tier};
use crate::heap::AllocId;
use crate::objects::Hold;
use crate::symbols::is_c_library;

#[derive(Clone, Copy)]
enum Source<'a> {
    Anchor(&'a Anchor),
    Block(Node),
}

/// The nodes that some nodes dominate, found out only for those that are asked about.
struct Retained<'a> {
    ownership: &'a Ownership,
    first: Node,
    known: BitSet,
    inside: BitSet,
}

impl<'a> Retained<'a> {
    fn new(ownership: &'a Ownership, holders: &[Node]) -> Retained<'a> {
        let mut inside = BitSet::with_capacity(ownership.len());
        inside.extend(holders.iter().map(|it| it.index()));
        let first = holders.iter().copied().min().unwrap_or(Node::TOP);
        Retained { ownership, first, known: inside.clone(), inside }
    }

    fn has(&mut self, mut node: Node) -> bool {
        let mut end = node;
        while end > self.first && !self.known[end.index()] {
            end = self.ownership.dominator(end);
        }
        let is_inside = self.inside[end.index()];
        while node != end {
            self.known.insert(node.index());
            self.inside.set(node.index(), is_inside);
            node = self.ownership.dominator(node);
        }
        is_inside
    }

    fn has_block(&mut self, id: AllocId) -> bool {
        self.ownership.node(id).is_some_and(|node| self.has(node))
    }
}

impl Holders<'_> {
    pub fn rivals(self, holder: Node) -> Result<Rivals> {
        let (image, ownership, graph) = (self.paths.image, self.paths.ownership, self.graph);
        let objects = self.with_objects(&[holder]);
        let mut held = Retained::new(ownership, &objects);
        let is_aliased = objects.iter().any(|it| {
            ownership.dominator(*it) != ownership.parent(*it) && !held.has(ownership.dominator(*it))
        });
        let tier = ownership.tier(holder);
        let holds = |hold| matches!(hold, Hold::Owning | Hold::Doubtful);
        let mut entries: Vec<(Source<'_>, Tier, AllocId)> = Vec::new();
        for anchor in graph.anchors.iter().filter(|it| holds(it.hold) && held.has_block(it.target))
        {
            entries.push((Source::Anchor(anchor), anchor.tier(image, graph), anchor.target));
        }
        for node in ownership.nodes_after(tier) {
            let edges =
                ownership.block(node).into_iter().flat_map(|id| graph.edges.from(id).iter());
            let entering = edges.filter(|edge| holds(edge.hold()) && held.has_block(edge.block()));
            entries
                .extend(entering.map(|it| (Source::Block(node), ownership.tier(node), it.block())));
        }
        entries.retain(|(_, other, _)| *other > tier);
        image.context().check()?;

        // A runtime counts its references, so a bare pointer to its objects is mostly borrowed.
        let is_credible = |(source, other, _): &&(Source<'_>, Tier, AllocId)| match source {
            _ if tier <= Tier::Frames => *other == Tier::Frames,
            // The words of a frame are its variables over again, or copies of them.
            Source::Anchor(anchor) if tier == Tier::Locals && anchor.kind != AnchorKind::Static => {
                false
            }
            Source::Anchor(anchor) => {
                anchor.holder != Holder::Allocator && !self.is_in_the_c_library(anchor)
            }
            Source::Block(_) => other.is_live(),
        };
        let notable = self.retention.retained(holder).bytes / SHARE_OF_A_RIVAL;
        let mut passed = BitSet::with_capacity(image.heap.len());
        for (source, _, first) in entries.iter().filter(is_credible) {
            let (mut pending, mut bytes) = (vec![*first], 0);
            while let Some(id) = pending.pop().filter(|_| bytes <= notable) {
                if held.has_block(id) && !passed.put(id.index()) {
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

    /// Such a frame has much that earlier calls left on the stack.
    fn is_in_the_c_library(self, anchor: &Anchor) -> bool {
        let (image, Holder::Memory(address)) = (self.paths.image, anchor.holder) else {
            return false;
        };
        let thread = image.ranges.thread_at(address).map(|index| &image.dump.threads[index]);
        let mut frames = thread.into_iter().flat_map(|thread| image.symbols.frames(thread));
        let frame = frames.find(|frame| frame.stack.contains(address));
        frame.and_then(|it| image.dump.module_at(it.instruction)).is_some_and(is_c_library)
    }
}
