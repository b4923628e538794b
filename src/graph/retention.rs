//! What each block and root keeps alive, and what lies below it in the tree of shortest paths.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::tallies::Tallies;
use super::{Node, Ownership};
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{Column, Context, Result, Totals, parallel};
use crate::objects::ProcessImage;

pub struct Retention {
    retained: Arc<Tallies>,
    held: Arc<Tallies>,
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
        let (mut own, parents) = (Tallies::new(cells), ownership.parents());
        for (node, bytes) in further {
            own.add(context, node.index(), Totals::one(bytes))?;
        }
        if ownership.dominators() == parents {
            let held = Arc::new(own.summed(context, parents)?);
            return Ok(Retention { retained: Arc::clone(&held), held });
        }
        let copy = own.copy(context)?;
        let (retained, held) = parallel::join(
            || own.summed(context, ownership.dominators()),
            || copy.summed(context, parents),
        );
        Ok(Retention { retained: Arc::new(retained?), held: Arc::new(held?) })
    }

    /// The node's own block and all that it dominates.
    #[inline(always)]
    pub fn retained(&self, node: Node) -> Totals {
        self.retained.get(node.index())
    }

    /// The node's own block and all that lies below it.
    #[inline(always)]
    pub fn held(&self, node: Node) -> Totals {
        self.held.get(node.index())
    }

    /// What it holds without retaining it.
    pub fn shared(&self, node: Node) -> Totals {
        self.held(node).less(self.retained(node))
    }
}
