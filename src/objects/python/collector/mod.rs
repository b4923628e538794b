//! What reference counts and the cyclic collector say about the heap.

mod audit;
mod dying;
mod garbage;
mod generations;

use super::reading::flag;
use super::state::Python;
use crate::base::{Addr, BitSet, Result};
use crate::heap::{AllocId, Block};
use crate::objects::{Collector, Counts, GarbageReport, Labels, Reach, ReferenceAudit};

impl Collector for Python {
    fn garbage(&self, labels: &Labels, among: &BitSet, reach: &dyn Reach) -> Result<GarbageReport> {
        let collectors = self.collectors();
        let frozen: Vec<Addr> =
            collectors.iter().flat_map(|collector| self.frozen(*collector)).collect();
        let collector = collectors.first().map(|it| self.collector_facts(*it)).unwrap_or_default();
        let unrooted =
            if self.py.runtime.is_free_threaded() { reach.unrooted()? } else { BitSet::new() };
        Ok(GarbageReport { collector, ..self.unreachable(labels, among, &unrooted, &frozen)? })
    }

    fn looks_into(&self, labels: &Labels, block: Block) -> bool {
        self.object(labels, block).is_some_and(|object| object.class.has(flag::HAVE_GC))
    }
}

impl Counts for Python {
    fn being_freed(&self, labels: &Labels, held: &[Block]) -> Vec<AllocId> {
        self.contents_of_dying(labels, held)
    }

    fn overcounted(&self, labels: &Labels) -> Result<Vec<AllocId>> {
        self.find_overcounted(labels)
    }

    fn has_excess(&self, labels: &Labels, blocks: &[Block]) -> bool {
        self.has_excess_among(labels, blocks)
    }

    fn audit(&self, labels: &Labels, block: Block, referrers: &[Block]) -> Option<ReferenceAudit> {
        self.audit_object(labels, block, referrers)
    }
}
