//! Walks the graph for a runtime's collector.

use super::Graph;
use super::walk::spread;
use crate::allocators::Allocator;
use crate::base::{Addr, BitSet, Result};
use crate::heap::{AllocId, Heap};
use crate::objects::Reach;

pub(super) struct Marker<'a> {
    pub heap: &'a Heap,
    pub graph: &'a Graph,
    /// If it is known already.
    pub unrooted: Option<&'a BitSet>,
}

impl Reach for Marker<'_> {
    fn unrooted(&self) -> Result<BitSet> {
        match self.unrooted {
            Some(known) => Ok(known.clone()),
            None => Ok(self.graph.outside(&self.graph.anchored(|_| true)?)),
        }
    }

    fn unmarked(&self, allocator: Allocator, roots: &[Addr]) -> Result<Vec<AllocId>> {
        let mut seen = self.heap.select(|placed, _| placed.allocator != allocator);
        let seeds = roots.iter().filter_map(|root| self.heap.used_block_at(*root));
        spread(&self.graph.edges, &mut seen, seeds.map(|block| block.id.0), |_| {})?;
        Ok(self.graph.outside(&seen).ones().map(AllocId::at).collect())
    }
}
