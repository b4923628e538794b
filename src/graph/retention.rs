//! What each block and root keeps alive: all that would go if it went.

use std::sync::Arc;

use super::{Node, Ownership, dominators};
use crate::base::{Column, Context, Result, Totals, parallel};
use crate::objects::ProcessImage;

pub struct Retention {
    dominators: Arc<Column<u32>>,
    counts: Column<u32>,
    bytes: Column<u64>,
}

impl Retention {
    pub fn new(image: &ProcessImage, ownership: &Ownership) -> Result<Retention> {
        let (context, heap) = (image.context(), &image.heap);
        let own_sizes = || {
            let (mut counts, mut bytes) = (
                Column::zeroed(context, ownership.len())?,
                Column::zeroed(context, ownership.len())?,
            );
            let sizes = &mut bytes[..];
            heap.blocks().for_each(|block| {
                if let Some(node) = ownership.node(block.id) {
                    sizes[node.index()] = block.span.len();
                }
            });
            for (node, count) in (0..).zip(counts.iter_mut()) {
                *count = u32::from(ownership.block(Node(node)).is_some());
            }
            Result::Ok((counts, bytes))
        };
        let (dominators, sizes): (_, Result<_>) = parallel::join(
            || dominators::immediate(context, ownership.parents(), &ownership.cross_edges),
            own_sizes,
        );
        let (counts, bytes) = sizes?;
        Ok(Retention::summed(Arc::new(dominators?), counts, bytes))
    }

    /// The same dominators, with other things in place of the blocks' own bytes.
    pub fn weighed(
        &self,
        context: &Context,
        weights: impl Iterator<Item = (Node, u64)>,
    ) -> Result<Retention> {
        let len = self.dominators.len();
        let (mut counts, mut bytes) =
            (Column::<u32>::zeroed(context, len)?, Column::<u64>::zeroed(context, len)?);
        for (node, size) in weights {
            counts[node.index()] += 1;
            bytes[node.index()] = bytes[node.index()].saturating_add(size);
        }
        Ok(Retention::summed(Arc::clone(&self.dominators), counts, bytes))
    }

    fn summed(
        dominators: Arc<Column<u32>>,
        mut counts: Column<u32>,
        mut bytes: Column<u64>,
    ) -> Retention {
        let (count_of, bytes_of) = (&mut counts[..], &mut bytes[..]);
        for (node, dominator) in dominators.iter().enumerate().skip(1).rev() {
            count_of[*dominator as usize] += count_of[node];
            bytes_of[*dominator as usize] =
                bytes_of[node].saturating_add(bytes_of[*dominator as usize]);
        }
        Retention { dominators, counts, bytes }
    }

    /// The nearest node through which every owning path to `node` passes. It comes before `node`.
    #[inline]
    pub fn dominator(&self, node: Node) -> Node {
        Node(self.dominators[node.index()])
    }

    /// The node's own block and all that it dominates.
    #[inline(always)]
    pub fn retained(&self, node: Node) -> Totals {
        Totals { count: self.counts[node.index()].into(), bytes: self.bytes[node.index()] }
    }
}
