//! Sets reference counts against the references that can be found.

use rustc_hash::FxHashMap;

use crate::base::{Addr, Column, Result, Span, parallel};
use crate::heap::{AllocId, Block, Shard, Usage};
use crate::objects::python::reading::{RefCount, flag};
use crate::objects::python::state::Python;
use crate::objects::python::types::{ReferenceKind, Role, Storage, StorageKind};
use crate::objects::python::visitor::{ReferenceName, Visitor};
use crate::objects::{Labels, ReferenceAudit};

/// Shards whose references are in memory at once.
const BATCH: usize = 16;
/// With this many suspects of one type, a word on a stack is more likely stale than an excuse.
const SYSTEMATIC: usize = 100;

/// Passes on every word that may be a counted reference.
struct CountedReferences<'a, F> {
    python: &'a Python,
    found: F,
}

impl<F: FnMut(Addr)> Visitor for CountedReferences<'_, F> {
    #[inline]
    fn reference(&mut self, target: Addr, kind: ReferenceKind, _: ReferenceName) {
        if matches!(kind, ReferenceKind::Counted | ReferenceKind::Scope | ReferenceKind::Repeated) {
            (self.found)(target);
        }
    }

    #[inline]
    fn storage(&mut self, _: Addr, _: StorageKind) {}

    fn opaque(&mut self, span: Span) {
        self.python.py.memory().words(span).for_each(|(_, word)| (self.found)(word));
    }
}

impl Python {
    fn counted_in_block(
        &self,
        labels: &Labels,
        block: Block,
        excluded: &[Span],
        found: impl FnMut(Addr),
    ) {
        let mut visitor = CountedReferences { python: self, found };
        match (self.object(labels, block), self.role(labels, block.id)) {
            (Some(object), _) => self.visit(object, &mut visitor),
            (_, Some(Role::Storage(Storage::SharedKeys))) => {
                self.shared_key_strings(block).for_each(visitor.found)
            }
            (_, Some(_)) => {}
            (_, None)
                if self
                    .imports
                    .interpreters
                    .iter()
                    .any(|state| block.span.contains(state.address)) =>
            {
                self.counted_in_state(block.span, excluded, |_, word| (visitor.found)(word));
            }
            (_, None) => visitor.opaque(block.span),
        }
    }

    /// The words of static data or of an interpreter's state, less those known to be borrowed.
    fn counted_in_state(&self, span: Span, excluded: &[Span], mut found: impl FnMut(Addr, Addr)) {
        let (py, extent) = (&self.py, self.heap.extent());
        let words = span.subtract(excluded).into_iter().flat_map(|part| py.memory().words(part));
        for (holder, word) in words.filter(|(_, word)| extent.contains(*word)) {
            if !self.is_cached_attribute(holder) {
                found(holder, word);
            }
        }
    }

    /// The cache of type attributes is an array of a version, a name and a borrowed value.
    fn is_cached_attribute(&self, slot: Addr) -> bool {
        let py = &self.py;
        let is_entry = |place: i64| {
            let word = |index: i64| py.nth(slot, (3 * place + index) as u64);
            let is_name = py.is(word(-1), flag::STR | flag::BYTES) || self.is_none(word(-1));
            word(-2) < 1 << 24 && (is_name || (word(-1) == 0 && word(0) == 0))
        };
        py.nth(slot, u64::MAX) != 0 && (-2..=2).all(is_entry)
    }

    /// The references from static data and from frames that are not objects.
    fn counted_outside(&self, excluded: &[Span], mut found: impl FnMut(Addr, Addr)) {
        let py = &self.py;
        for span in py.dump.modules.iter().flat_map(|module| &module.data) {
            self.counted_in_state(*span, excluded, &mut found);
        }
        let frames = self.thread_states().flat_map(|state| py.stack(state.address));
        for frame in frames.filter(|frame| self.heap.find(frame.address).is_none()) {
            py.visit_frame_contents(
                frame,
                &mut CountedReferences { python: self, found: |word| found(frame.address, word) },
            );
        }
    }

    /// The words of stacks, registers and unknown memory. Many are left over from earlier calls.
    fn transient(&self, mut found: impl FnMut(Addr, Addr)) {
        let dump = &self.py.dump;
        let regions = self.ranges.regions.iter().filter(|region| {
            matches!(
                region.usage,
                Usage::Stack(_)
                    | Usage::ThreadLocal
                    | Usage::LibraryBuffer(_)
                    | Usage::Runtime(_)
                    | Usage::Unknown
            )
        });
        for span in regions.filter_map(|region| self.ranges.variables_in(region)) {
            dump.memory.words(span).for_each(|(holder, word)| found(holder, word));
        }
        let frames = self.thread_states().flat_map(|state| self.py.stack(state.address));
        let in_blocks = frames.filter(|frame| self.heap.find(frame.address).is_some());
        in_blocks
            .flat_map(|frame| self.py.unsettled_slots(frame))
            .for_each(|(slot, word)| found(slot, word));
        for thread in &dump.threads {
            thread.registers.iter().for_each(|word| found(thread.stack_pointer, *word));
        }
    }

    pub fn find_overcounted(&self, labels: &Labels) -> Result<Vec<AllocId>> {
        let (shards, excluded) = (self.heap.shards(), Span::merge(self.free_arrays(labels)));
        let progress =
            self.py.context().progress("counting Python references", 2 * shards.len() as u64);
        let mut found: Column<u32> = Column::zeroed(self.py.context(), self.heap.len())?;
        let mut note = |id: AllocId| found[id.index()] = found[id.index()].saturating_add(1);
        for batch in shards.chunks(BATCH) {
            let targets = |shard: &Shard| {
                let mut targets = Vec::new();
                for block in shard.blocks().filter(|block| !block.state.is_free()) {
                    self.counted_in_block(labels, block, &excluded, |word| {
                        targets.extend(self.object_id(labels, word))
                    });
                }
                progress.advance(1).map(|()| targets)
            };
            parallel::try_map(batch, targets)?.into_iter().flatten().for_each(&mut note);
        }
        self.counted_outside(&excluded, |_, word| {
            self.object_id(labels, word).into_iter().for_each(&mut note)
        });

        let missing = |block: Block| {
            let object = self.object(labels, block)?;
            let RefCount::Is(count) = self.py.count(object.view, object.address) else {
                return None;
            };
            count
                .checked_sub(found[block.id.index()].into())
                .filter(|missing| *missing > 0)
                .map(|missing| (block.id, missing))
        };
        let in_shard = |shard: &Shard| {
            progress.advance(1).map(|()| shard.blocks().filter_map(missing).collect::<Vec<_>>())
        };
        let mut suspects = parallel::try_map(&shards, in_shard)?.concat();

        let mut by_type = FxHashMap::default();
        suspects
            .iter()
            .for_each(|(id, _)| *by_type.entry(labels.type_of(*id)).or_insert(0usize) += 1);
        let mut excuses = FxHashMap::default();
        self.transient(|_, word| {
            self.object_id(labels, word)
                .into_iter()
                .for_each(|id| *excuses.entry(id).or_insert(0u64) += 1)
        });
        let mut excused = FxHashMap::default();
        let is_excused =
            |(id, missing): &(AllocId, u64)| excuses.get(id).is_some_and(|words| words >= missing);
        for (id, _) in suspects.iter().filter(|suspect| is_excused(suspect)) {
            *excused.entry(labels.type_of(*id)).or_insert(0usize) += 1;
        }
        suspects.retain(|suspect| {
            let kind = labels.type_of(suspect.0);
            !is_excused(suspect) || by_type[&kind] >= SYSTEMATIC + 10 * excused[&kind]
        });
        Ok(suspects.into_iter().map(|(id, _)| id).collect())
    }

    pub fn has_excess_among(&self, labels: &Labels, blocks: &[Block]) -> bool {
        let mut found = FxHashMap::<Addr, u64>::default();
        for block in blocks {
            self.counted_in_block(labels, *block, &[], |word| *found.entry(word).or_default() += 1);
        }
        blocks.iter().filter_map(|block| self.object(labels, *block)).any(|object| {
            let references = found.get(&object.address).copied().unwrap_or(0);
            matches!(self.py.count(object.view, object.address), RefCount::Is(count) if count > references)
        })
    }

    pub fn audit_object(
        &self,
        labels: &Labels,
        block: Block,
        referrers: &[Block],
    ) -> Option<ReferenceAudit> {
        let object = self.object(labels, block)?;
        let (excluded, mut holders) = (Span::merge(self.free_arrays(labels)), Vec::new());
        let others = referrers.iter().filter(|referrer| referrer.id != block.id);
        for holder in others.chain([&block]) {
            self.counted_in_block(labels, *holder, &excluded, |word| {
                holders.extend((word == object.address).then_some(holder.span.start))
            });
        }
        self.counted_outside(&excluded, |holder, word| {
            holders.extend((word == object.address).then_some(holder))
        });
        let RefCount::Is(count) = self.py.count(object.view, object.address) else {
            return Some(ReferenceAudit { count: None, holders });
        };
        if (holders.len() as u64) < count {
            self.transient(|holder, word| {
                if word == object.address && (holders.len() as u64) < count {
                    holders.push(holder);
                }
            });
        }
        Some(ReferenceAudit { count: Some(count), holders })
    }
}
