//! What `gc()` would free: the nodes that it does not reach, and what their finalizers own.

use rustc_hash::FxHashSet;

use super::state::Session;
use crate::allocators::Allocator;
use crate::base::{Addr, BitSet, Result, Span};
use crate::heap::{AllocId, Block};
use crate::objects::{Collector, Evidence, GarbageReport, Header, Headers, Labels, Owners, Reach};
use crate::runtimes::r::offset;

/// A smart pointer has so many words.
const HANDLE_WORDS: u64 = 2;

impl Collector for Session {
    fn garbage(&self, labels: &Labels, _: &BitSet, reach: &dyn Reach) -> Result<GarbageReport> {
        let named = self.named_roots().into_iter().map(|root| root.target);
        let roots: Vec<Addr> = named.chain(self.interpreter.in_blocks.iter().copied()).collect();
        let objects = reach.unmarked(Allocator::R, &roots)?;
        Ok(GarbageReport {
            owned: self.finalized(labels, &objects),
            objects,
            ..GarbageReport::default()
        })
    }
}

impl Headers for Session {
    fn header(&self, _: &Labels, block: Block) -> Option<Header> {
        let at = |start, end| Span::sized(block.span.start.saturating_add(start), end - start);
        (block.allocator == Allocator::R).then(|| Header {
            count: at(0, offset::ATTRIBUTES),
            cache: Span::default(),
            collector: at(offset::NEXT, offset::FIRST),
            is_tracked: true,
        })
    }
}

impl Session {
    /// Native memory is full of old pointers to small blocks. None of them may claim what only
    /// an unreachable external pointer owns. `unmarked` is in order.
    fn finalized(&self, labels: &Labels, unmarked: &[AllocId]) -> Vec<AllocId> {
        let (reader, memory) = (&self.reader, &self.reader.dump.memory);
        let is_dead =
            |at: &Addr| reader.block(*at).is_some_and(|it| unmarked.binary_search(&it.id).is_ok());
        let (dead, live): (Vec<Addr>, Vec<Addr>) =
            self.external_pointers.iter().copied().partition(is_dead);
        let target = |at: &Addr| Some(reader.node(*at)?.first());
        let kept: FxHashSet<Addr> = live.iter().filter_map(target).collect();
        let native = |at: Addr| {
            let block = reader
                .heap
                .used_block_at(at)
                .filter(|it| it.span.start == at && !kept.contains(&at))?;
            let info = labels.info(block.id);
            let is_of_a_runtime = info.evidence == Evidence::Runtime && info.signature.is_none();
            (!block.allocator.is_a_runtimes())
                .then_some((block, is_of_a_runtime || info.owners == Owners::Counted))
        };
        // Both c10's objects and the control blocks of shared pointers count after their vtable.
        let has_one_owner = |block: &Block| {
            let has_vtable =
                memory.word(block.span.start).is_some_and(|it| reader.dump.module_at(it).is_some());
            has_vtable
                && labels.info(block.id).evidence == Evidence::Runtime
                && memory.u32(block.span.start + 8) == Some(1)
        };
        let finalized =
            dead.iter().filter(|at| self.dependents.contains_key(at)).filter_map(target);
        let handles = finalized.filter_map(native).filter(|(_, may_be_shared)| !may_be_shared);
        let all = handles.flat_map(|(handle, _)| {
            let words =
                (0..HANDLE_WORDS).filter_map(move |index| memory.word_at(handle.span.start, index));
            [handle]
                .into_iter()
                .chain(words.filter_map(native).map(|it| it.0).filter(has_one_owner))
        });
        all.map(|block| block.id).collect()
    }
}
