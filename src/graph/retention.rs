//! What each block and root keeps alive, and what lies below it in the tree of shortest paths.

use std::sync::atomic::Ordering::Relaxed;

use super::tallies::Tallies;
use super::{Node, Ownership};
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{Column, Context, Result, Totals, parallel};
use crate::objects::ProcessImage;

pub struct Retention {
    retained: Tallies,
    /// Beside those. `None` where nothing is shared.
    held: Option<Tallies>,
}

impl Retention {
    pub fn new(image: &ProcessImage, ownership: &Ownership) -> Result<Retention> {
        let context = image.context();
        let mut column = Column::<u32>::zeroed(context, ownership.len())?;
        let cells = column.shared();
        let large = parallel::flat_map(image.heap.shards(), |shard| {
            let mut large = Vec::new();
            for placed in shard.runs {
                let nodes = &ownership.nodes()[placed.first as usize..];
                placed.run.each(
                    #[inline(always)]
                    |index, span, _| {
                        prefetch_item(
                            cells,
                            *nodes.get(index + SCATTER_LEAD).unwrap_or(&0) as usize,
                        );
                        match Tallies::cell(span.len()) {
                            Some(cell) => cells[nodes[index] as usize].store(cell, Relaxed),
                            None => large.push((Node(nodes[index]), span.len())),
                        }
                    },
                );
            }
            large
        });
        // The free blocks went there, which is quicker than guessing which they are.
        column[Node::TOP.index()] = 0;
        let large = large.into_iter().filter(|(node, _)| *node != Node::TOP);
        Retention::summed(context, ownership, column, large)
    }

    /// With other things in place of the blocks' own bytes.
    pub fn weighed(
        context: &Context,
        ownership: &Ownership,
        weights: impl Iterator<Item = (Node, u64)>,
    ) -> Result<Retention> {
        Retention::summed(context, ownership, Column::zeroed(context, ownership.len())?, weights)
    }

    fn summed(
        context: &Context,
        ownership: &Ownership,
        cells: Column<u32>,
        further: impl Iterator<Item = (Node, u64)>,
    ) -> Result<Retention> {
        let (mut own, parents) = (Tallies::new(cells), ownership.parents().iter().copied());
        for (node, bytes) in further {
            own.add(context, node.index(), Totals::one(bytes))?;
        }
        if ownership.above().all(|[parent, dominator]| parent == dominator) {
            return Ok(Retention { retained: own.summed(context, parents)?, held: None });
        }
        let (copy, dominators) = (own.copy(context)?, ownership.above().map(|[_, it]| it));
        let (retained, held) =
            parallel::join(|| own.summed(context, dominators), || copy.summed(context, parents));
        let retained = retained?;
        Ok(Retention { held: Some(held?.beside(&retained)), retained })
    }

    /// The node's own block and all that it dominates.
    #[inline(always)]
    pub fn retained(&self, node: Node) -> Totals {
        self.retained.get(node.index())
    }

    /// The node's own block and all that lies below it.
    #[inline(always)]
    pub fn held(&self, node: Node) -> Totals {
        match &self.held {
            Some(held) => held.get_beside(&self.retained, node.index()),
            None => self.retained(node),
        }
    }

    /// What it holds without retaining it.
    pub fn shared(&self, node: Node) -> Totals {
        self.held(node).less(self.retained(node))
    }
}
