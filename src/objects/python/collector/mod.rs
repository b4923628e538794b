//! What reference counts and the cyclic collector say about the heap.

mod audit;
mod dying;
mod garbage;
mod generations;

use garbage::Suspects;

use super::reading::flag;
use super::state::Python;
use super::types::Shape;
use crate::base::{Addr, BitSet, Result, Span};
use crate::heap::{AllocId, Block};
use crate::objects::{
    Collector, Counts, GarbageReport, Header, Headers, Labels, Reach, ReferenceAudit,
};

impl Collector for Python {
    fn garbage(&self, labels: &Labels, among: &BitSet, reach: &dyn Reach) -> Result<GarbageReport> {
        let collectors = self.collectors();
        let frozen: Vec<Addr> =
            collectors.iter().flat_map(|collector| self.frozen(*collector)).collect();
        let collector = collectors.first().map(|it| self.collector_facts(*it)).unwrap_or_default();
        let unrooted =
            if self.py.runtime.is_free_threaded() { reach.unrooted()? } else { BitSet::new() };
        // Most objects are plainly alive, and need no second visit.
        let (kept, mut among) = (reach.kept()?, among.clone());
        among.difference_with(&kept.all);
        among.extend(kept.bordering.iter().map(|id| id.index()));
        let suspects = Suspects { all: &among, kept: &kept.all, unrooted: &unrooted };
        Ok(GarbageReport { collector, ..self.unreachable(labels, suspects, &frozen)? })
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

impl Headers for Python {
    fn header(&self, labels: &Labels, block: Block) -> Option<Header> {
        let (object, layout) = (self.object(labels, block)?, &self.py.layout);
        let (address, links) = (object.address, self.classes.headers.gc);
        let has_gc = object.class.has(flag::HAVE_GC);
        let collector = match has_gc {
            true if self.py.runtime.is_free_threaded() => {
                object.span(Span::sized(layout.ob_gc_bits, 1))
            }
            true => Span::new(address.saturating_sub(links), address),
            false => Span::default(),
        };
        // The hash follows the length in a `bytes`, and in a `str` of Python 3.
        let has_hash = object.class.has(flag::BYTES)
            || object.class.shape == Shape::Str && self.py.version.0 > 2;
        let hash = Span::sized(layout.ob_size + self.py.word, self.py.word * u64::from(has_hash));
        Some(Header {
            count: object.span(Span::new(0, layout.ob_type)),
            cache: object.span(hash),
            collector,
            is_tracked: has_gc && self.py.is_tracked(object.view, address, links),
        })
    }
}
