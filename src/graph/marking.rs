//! Walks the graph for a runtime's collector.

use super::edges::{Mark, Marks};
use super::walk::{spread, spread_by};
use super::{Graph, Holder};
use crate::allocators::Allocator;
use crate::base::{Addr, BitSet, Result};
use crate::heap::{AllocId, Heap};
use crate::objects::{Kept, Reach, Scope};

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

    fn kept(&self) -> Result<Kept> {
        let Graph { anchors, named, edges, live, .. } = self.graph;
        let mut all = BitSet::with_capacity(live.len());
        if self.unrooted.is_some() {
            return Ok(Kept { all, bordering: Vec::new() });
        }
        let variables = anchors.iter().filter(|anchor| match anchor.holder {
            Holder::Named(at) => matches!(named[at as usize].scope, Scope::Global | Scope::Frame),
            _ => false,
        });
        let sure = Marks::of(Mark::Sure);
        spread_by((edges, sure), &mut all, variables.map(|anchor| anchor.target.0), None)?;
        let leaving = edges.leaving(&all, sure.others()).into_iter();
        let bordering = leaving.map(|(source, _)| source).collect();
        Ok(Kept { all, bordering })
    }

    fn unmarked(&self, allocator: Allocator, roots: &[Addr]) -> Result<Vec<AllocId>> {
        let mut seen =
            self.heap.select(&|placed, _, flags| flags.fill(placed.allocator != allocator));
        let seeds = roots.iter().filter_map(|root| self.heap.used_block_at(*root));
        spread(&self.graph.edges, &mut seen, seeds.map(|block| block.id.0))?;
        Ok(self.graph.outside(&seen).ones().map(AllocId::at).collect())
    }
}
