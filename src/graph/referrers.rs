//! The edges into every block, for queries that ask about many.

use super::{Edge, Graph};
use crate::base::{Column, Context, Result};
use crate::heap::AllocId;

pub struct Referrers {
    /// Where each block's row starts in `edges`, and where the last one ends.
    starts: Column<u64>,
    edges: Column<Edge>,
}

impl Referrers {
    pub fn new(context: &Context, graph: &Graph) -> Result<Referrers> {
        let all_edges = || {
            let sources = graph.live.ones().map(AllocId::at);
            sources
                .flat_map(|source| graph.edges.from(source).iter().map(move |edge| (source, *edge)))
        };
        // Counted two places up, so that filling the rows leaves each start in its place.
        let mut starts = Column::<u64>::zeroed(context, graph.live.len() + 2)?;
        let cursors = &mut starts[1..];
        all_edges().for_each(|(_, edge)| cursors[edge.block().index() + 1] += 1);
        let mut total = 0;
        for cursor in cursors.iter_mut() {
            total += *cursor;
            *cursor = total;
        }
        context.check()?;
        let mut edges = Column::zeroed(context, total as usize)?;
        let slots = &mut edges[..];
        all_edges().for_each(|(source, edge)| {
            let cursor = &mut cursors[edge.block().index()];
            slots[*cursor as usize] = Edge::new(source, edge.hold());
            *cursor += 1;
        });
        Ok(Referrers { starts, edges })
    }

    /// In the order of their sources, and a source may come more than once.
    pub fn to(&self, target: AllocId) -> &[Edge] {
        &self.edges[self.starts[target.index()] as usize..self.starts[target.index() + 1] as usize]
    }
}
