//! Does what `gc.collect()` would: an object is garbage if only garbage accounts for its count.

use rustc_hash::FxHashSet;

use crate::base::bits::{self, Ranks};
use crate::base::{Addr, BitSet, Column, Result, Span, parallel};
use crate::heap::{AllocId, Shard};
use crate::objects::python::reading::{RefCount, flag, gc_bit};
use crate::objects::python::state::Python;
use crate::objects::python::types::{Object, ReferenceKind, StorageKind};
use crate::objects::python::visitor::{ReferenceName, Visitor};
use crate::objects::{GarbageReport, Labels};

/// A count that references cannot use up.
const ALIVE: u32 = u32::MAX >> 1;
/// Marks a count that leaves out some references, as a free-threaded build's may.
const PARTIAL: u32 = 1 << 31;
/// The tags of edges. This one is in its target's count.
const COUNTED: u32 = 0;
/// It keeps its target alive without being in its count.
const UNCOUNTED: u32 = 1;
/// It was found by scanning, and may be a borrowed pointer.
const GUESSED: u32 = 2;

/// The blocks that are looked at.
#[derive(Clone, Copy)]
pub struct Suspects<'a> {
    pub all: &'a BitSet,
    /// Those among these are alive, and are there only for what they point at.
    pub kept: &'a BitSet,
    /// A partial count is believed only of these.
    pub unrooted: &'a BitSet,
}

/// An id and a tag.
type Edge = [u32; 2];

/// The tracked objects of one shard, with their references to containers.
struct TrackedShard {
    first: usize,
    /// An id, its reference count, and where its edges end.
    objects: Column<[u32; 3]>,
    edges: Column<Edge>,
    /// Those that `gc.freeze()` marked, in a free-threaded build.
    frozen: Vec<AllocId>,
}

impl TrackedShard {
    fn edges_of(&self, place: usize) -> &[Edge] {
        let start = place.checked_sub(1).map_or(0, |before| self.objects[before][2]);
        &self.edges[start as usize..self.objects[place][2] as usize]
    }
}

struct ContainerEdges<'a> {
    python: &'a Python,
    labels: &'a Labels,
    suspects: &'a BitSet,
    edges: Vec<Edge>,
}

impl Visitor for ContainerEdges<'_> {
    #[inline]
    fn reference(&mut self, target: Addr, kind: ReferenceKind, _: ReferenceName) {
        let mark = match kind {
            ReferenceKind::Counted | ReferenceKind::Scope | ReferenceKind::Repeated => COUNTED,
            ReferenceKind::Uncounted => UNCOUNTED,
            ReferenceKind::Weak | ReferenceKind::Ignored => return,
        };
        let is_container = |id: &AllocId| {
            self.suspects[id.index()]
                && self
                    .python
                    .class_for(self.labels.type_of(*id))
                    .is_some_and(|class| class.has(flag::HAVE_GC))
        };
        self.edges
            .extend(self.python.heap.find(target).filter(is_container).map(|id| [id.0, mark]));
    }

    #[inline]
    fn storage(&mut self, _: Addr, _: StorageKind) {}

    fn opaque(&mut self, span: Span) {
        let words = self.python.py.memory().view(span).words();
        self.edges.extend(
            words
                .filter_map(|(_, word)| self.python.object_id(self.labels, word))
                .filter(|id| self.suspects[id.index()])
                .map(|id| [id.0, GUESSED]),
        );
    }
}

impl Python {
    /// In address order.
    pub fn unreachable(
        &self,
        labels: &Labels,
        suspects: Suspects<'_>,
        frozen: &[Addr],
    ) -> Result<GarbageReport> {
        let shards = self.heap.shards();
        let progress = self.py.context().progress("finding Python garbage", shards.len() as u64);
        let in_shard =
            |shard| progress.advance(1).and_then(|()| self.tracked(labels, shard, suspects));
        let shards = parallel::try_map(shards, in_shard)?;
        if shards.iter().all(|shard| shard.objects.is_empty()) {
            return Ok(GarbageReport::default());
        }

        // For each suspect, the references from tracked objects, and its place in its shard.
        let mut found: Column<[u32; 2]> =
            Column::zeroed(self.py.context(), suspects.all.count_ones(..))?;
        let ranks = Ranks::new(suspects.all);
        let (mut unreached, mut guessed) =
            (BitSet::with_capacity(self.heap.len()), BitSet::with_capacity(self.heap.len()));
        for shard in &shards {
            for (place, [id, ..]) in (0..).zip(shard.objects.iter()) {
                found[ranks.of(*id as usize)][1] = place;
                unreached.insert(*id as usize);
            }
            for &[id, tag] in shard.edges.iter().filter(|[_, tag]| *tag != UNCOUNTED) {
                let references = &mut found[ranks.of(id as usize)][0];
                *references = references.saturating_add(1);
                if tag == GUESSED {
                    guessed.insert(id as usize);
                }
            }
        }
        let spread = |unreached: &mut BitSet, seed: usize| {
            let mut pending = vec![seed];
            unreached.remove(seed);
            while let Some(id) = pending.pop() {
                let shard = &shards[shards.partition_point(|shard| shard.first <= id) - 1];
                for target in shard
                    .edges_of(found[ranks.of(id)][1] as usize)
                    .iter()
                    .map(|[id, _]| *id as usize)
                {
                    if unreached.contains(target) {
                        unreached.remove(target);
                        pending.push(target);
                    }
                }
            }
        };
        // More references than its count means a wrong guess, so that object is left alive too.
        for [id, count, _] in shards.iter().flat_map(|shard| shard.objects.iter()) {
            let references = found[ranks.of(*id as usize)][0];
            let is_explained = *count == references || count ^ PARTIAL <= references;
            if !is_explained && unreached.contains(*id as usize) {
                spread(&mut unreached, *id as usize);
            }
        }
        guessed.intersect_with(&unreached);
        let keep = |unreached: &mut BitSet, ids: Vec<AllocId>| {
            for id in ids {
                if unreached.contains(id.index()) {
                    spread(unreached, id.index());
                }
            }
        };
        keep(&mut unreached, self.held_by_extensions(labels, &guessed));
        let mut unreachable = unreached.clone();
        let marked = shards.iter().flat_map(|shard| &shard.frozen).copied();
        let listed = frozen.iter().filter_map(|address| self.heap.find(*address));
        keep(&mut unreached, listed.chain(marked).collect());
        unreachable.difference_with(&unreached);
        let ids = |set: BitSet| set.ones().map(AllocId::at).collect();
        Ok(GarbageReport {
            owned: Vec::new(),
            objects: ids(unreached),
            frozen: ids(unreachable),
            collector: Vec::new(),
        })
    }

    fn tracked(
        &self,
        labels: &Labels,
        shard: Shard,
        Suspects { all, kept, unrooted }: Suspects<'_>,
    ) -> Result<TrackedShard> {
        let mut frozen = Vec::new();
        let (mut objects, mut list) =
            (Vec::new(), ContainerEdges { python: self, labels, suspects: all, edges: Vec::new() });
        let is_container = |id: &usize| {
            self.class_for(labels.type_of(AllocId::at(*id))).is_some_and(|it| it.has(flag::HAVE_GC))
        };
        for block in self.heap.blocks_of(bits::ones_in(all, shard.ids()).filter(is_container)) {
            let is_tracked = |object: &Object| {
                self.py.is_tracked(object.view, object.address, self.classes.headers.gc)
            };
            let Some(object) = self.object(labels, block).filter(is_tracked) else { continue };
            self.visit(object, &mut list);
            if self.py.byte_field(object.address, self.py.layout.ob_gc_bits) & gc_bit::FROZEN != 0 {
                frozen.push(block.id);
            }
            let fit = |count: u64| count.min(ALIVE.into()) as u32;
            let count = match self.py.count(object.view, object.address) {
                _ if kept.contains(block.id.index()) => ALIVE,
                RefCount::Is(count) => fit(count),
                RefCount::Deferred(count) if unrooted.contains(block.id.index()) => {
                    fit(count) | PARTIAL
                }
                _ => ALIVE,
            };
            objects.push([block.id.0, count, list.edges.len() as u32]);
        }
        Ok(TrackedShard {
            first: shard.ids().start,
            objects: Column::copied(self.py.context(), &objects)?,
            edges: Column::copied(self.py.context(), &list.edges)?,
            frozen,
        })
    }

    /// Where a guess completed an object's count, a library's variable may be the true holder.
    fn held_by_extensions(&self, labels: &Labels, guessed: &BitSet) -> Vec<AllocId> {
        let objects =
            self.heap.blocks_of(guessed.ones()).filter_map(|block| self.object(labels, block));
        let doubtful: FxHashSet<Addr> = objects.map(|object| object.address).collect();
        let modules =
            self.py.dump.modules.iter().filter(|module| {
                !doubtful.is_empty() && module.span != self.py.runtime.module.span
            });
        let words = modules.flat_map(|module| self.py.memory().words_in(&module.data));
        words
            .filter(|(_, word)| doubtful.contains(word))
            .filter_map(|(_, word)| self.heap.find(word))
            .collect()
    }
}
