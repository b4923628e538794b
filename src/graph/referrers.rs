//! The edges into every block, for queries that ask about many.

use super::edges::Mark;
use super::{Graph, Row};
use crate::base::{Column, Context, Result};
use crate::heap::AllocId;

pub struct Referrers {
    /// Where each block's row starts in `ids`, and where the last one ends.
    starts: Column<u64>,
    ids: Column<u32>,
    marks: Column<Mark>,
}

impl Referrers {
    pub fn new(context: &Context, graph: &Graph) -> Result<Referrers> {
        let all_edges = || {
            let sources = graph.live.ones().map(AllocId::at);
            sources
                .flat_map(|source| graph.edges.from(source).iter().map(move |edge| (source, edge)))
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
        let mut ids = Column::zeroed(context, total as usize)?;
        let mut marks = Column::zeroed(context, total as usize)?;
        all_edges().for_each(|(source, edge)| {
            let cursor = &mut cursors[edge.block().index()];
            (ids[*cursor as usize], marks[*cursor as usize]) = (source.0, edge.mark);
            *cursor += 1;
        });
        Ok(Referrers { starts, ids, marks })
    }

    /// In the order of their sources, and a source may come more than once.
    pub fn to(&self, target: AllocId) -> Row<'_> {
        let row = self.starts[target.index()] as usize..self.starts[target.index() + 1] as usize;
        Row { ids: &self.ids[row.clone()], marks: &self.marks[row], usual: Mark::default() }
    }
}
