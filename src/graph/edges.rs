//! The edges out of every live block, as compressed rows in shards of equal numbers of ids.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::scanner::{Scanner, Targets, slices};
use crate::allocators::Probe;
use crate::base::{Addr, Column, Context, Error, Order, Result, Span, bits, parallel};
use crate::heap::{AllocId, TaggedId};
use crate::objects::{Hold, References};

const SHARD_SHIFT: u32 = 14;
const SHARD_IDS: usize = 1 << SHARD_SHIFT;
/// Pointers are looked up in batches, so that their cache misses overlap.
const BATCH: usize = 2048;
/// Longer spans are scanned by all threads.
const LONG_SPAN: u64 = 512 << 10;

/// A block's id, tagged with a [`Hold`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Edge(TaggedId);

impl Edge {
    #[inline]
    pub(super) fn new(block: AllocId, hold: Hold) -> Edge {
        Edge(TaggedId::new(block, hold as u8))
    }

    /// The block at the other end.
    #[inline]
    pub fn block(self) -> AllocId {
        self.0.id()
    }

    #[inline]
    pub fn hold(self) -> Hold {
        match self.0.tag() {
            0 => Hold::Owning,
            1 => Hold::Weak,
            2 => Hold::Stale,
            _ => Hold::Doubtful,
        }
    }
}

pub struct Edges {
    /// Each shard starts with `SHARD_IDS + 1` positions in itself, which delimit its rows.
    shards: Vec<Column<u32>>,
    /// For the walks over them.
    pub(super) context: Context,
}

impl Edges {
    pub(super) fn scan(scanner: &Scanner<'_>, targets: &Targets<'_>) -> Result<Edges> {
        let shards = targets.live.len().div_ceil(SHARD_IDS);
        let context = scanner.image.context();
        let progress = context.progress("finding references", shards as u64);
        // A huge container is read by one thread, so its shard should not be the last to start. It is
        // a huge block, or a small old one that owns such a block: old blocks lie at a heap's ends.
        let largest_block = |shard: usize| {
            let runs = scanner.image.heap.runs_in(shard * SHARD_IDS..(shard + 1) * SHARD_IDS);
            runs.map(|(placed, indexes)| placed.run.block(indexes.start).len() / LONG_SPAN).max()
        };
        let largest: Vec<_> = (0..shards).map(largest_block).collect();
        let mut order: Vec<usize> = (0..shards).collect();
        order.order_by_key(|shard| (Reverse(largest[*shard]), *shard.min(&(shards - shard))));
        let scan = |builder: &mut ShardBuilder<'_>, shard| {
            let rows = builder.build(shard * SHARD_IDS)?;
            progress.advance(1)?;
            Ok((shard, rows))
        };
        let scanned =
            order.into_iter().par_bridge().map_init(|| ShardBuilder::new(scanner, targets), scan);
        let mut scanned = scanned.collect::<Result<Vec<_>>>()?;
        scanned.order_by_key(|(shard, _)| *shard);
        Ok(Edges {
            shards: scanned.into_iter().map(|(_, rows)| rows).collect(),
            context: context.clone(),
        })
    }

    /// In no order, and a target may come more than once.
    #[inline(always)]
    pub fn from(&self, source: AllocId) -> &[Edge] {
        row(&self.shards[source.index() >> SHARD_SHIFT], source.index() % SHARD_IDS)
    }

    /// Brings scattered rows into the cache. Without branches between them, the misses overlap.
    pub(super) fn preload(&self, sources: &[TaggedId]) {
        let start = |source: &TaggedId| {
            let index = source.id().index();
            let shard = &self.shards[index >> SHARD_SHIFT][..];
            &shard[(shard[index % SHARD_IDS] as usize).min(shard.len() - 1)]
        };
        let starts: Vec<&u32> = sources.iter().map(start).collect();
        std::hint::black_box(starts.into_iter().fold(0, |all, edge| all ^ edge));
    }

    /// The edges into one block, by source. It reads all edges; for many blocks use `Referrers`.
    pub fn to(&self, target: AllocId) -> Vec<Edge> {
        let search = |(number, shard): (usize, &Column<u32>)| {
            let (starts, edges) = shard.split_at(SHARD_IDS + 1);
            let (edges, mut found): (&[Edge], _) = (bytemuck::cast_slice(edges), Vec::new());
            if edges.iter().fold(false, |any, edge| any | (edge.block() == target)) {
                for (at, edge) in (starts[0]..).zip(edges).filter(|(_, e)| e.block() == target) {
                    let source =
                        number * SHARD_IDS + starts.partition_point(|start| *start <= at) - 1;
                    found.push(Edge::new(AllocId::at(source), edge.hold()));
                }
            }
            found
        };
        parallel::flat_map(self.shards.iter().enumerate(), search)
    }

    /// All edges, shard by shard.
    pub(super) fn shards(&self) -> impl ParallelIterator<Item = &[Edge]> {
        self.shards.par_iter().map(|shard| bytemuck::cast_slice(&shard[SHARD_IDS + 1..]))
    }

    #[cfg(test)]
    pub(super) fn from_lists(lists: &[Vec<u32>]) -> Edges {
        let mut shard = vec![0; SHARD_IDS + 1];
        for source in 0..=SHARD_IDS {
            shard[source] = shard.len() as u32;
            shard.extend(lists.get(source).into_iter().flatten());
        }
        let context = Context::default();
        Edges { shards: vec![Column::from_vec(&context, shard).unwrap()], context }
    }
}

#[inline(always)]
fn row(shard: &[u32], index: usize) -> &[Edge] {
    bytemuck::cast_slice(&shard[shard[index] as usize..shard[index + 1] as usize])
}

/// A pointer that has not been looked up yet.
#[derive(Clone, Copy)]
struct Candidate {
    pointer: Addr,
    /// Where it was found, if its hold is still to be judged.
    holder: Addr,
    row: u32,
    hold: Option<Hold>,
}

struct ShardBuilder<'a> {
    scanner: &'a Scanner<'a>,
    targets: &'a Targets<'a>,
    references: References,
    candidates: Vec<Candidate>,
    probes: Vec<Option<Probe<'a>>>,
    ids: Vec<u32>,
    first: usize,
    /// The shard so far, with the length of each row where its end will be.
    rows: Vec<u32>,
}

impl<'a> ShardBuilder<'a> {
    fn new(scanner: &'a Scanner<'a>, targets: &'a Targets<'a>) -> ShardBuilder<'a> {
        let (references, candidates, probes, ids, first, rows) = Default::default();
        ShardBuilder { scanner, targets, references, candidates, probes, ids, first, rows }
    }

    fn build(&mut self, first: usize) -> Result<Column<u32>> {
        let (scanner, ids) = (self.scanner, first..first + SHARD_IDS);
        self.first = first;
        self.rows.clear();
        self.rows.resize(SHARD_IDS + 1, 0);
        let bookkeeping = &scanner.bookkeeping
            [scanner.bookkeeping.partition_point(|id| id.index() < ids.start)..];
        let bookkeeping = &bookkeeping[..bookkeeping.partition_point(|id| id.index() < ids.end)];
        let mut references = std::mem::take(&mut self.references);
        for (placed, indexes) in scanner.image.heap.runs_in(ids) {
            let view = scanner.image.dump.memory.view(placed.run.span());
            let has_edges = |index: usize| {
                let id = AllocId(placed.first + index as u32);
                !placed.run.states[index].is_free() & !scanner.objects.labels.info(id).is_leaf
            };
            for block in bits::filter(indexes, has_edges).map(|index| placed.block(index)) {
                if bookkeeping.binary_search(&block.id).is_ok() {
                    continue;
                }
                let row = (block.id.index() - first) as u32;
                scanner.references(block, &mut references);
                for &(pointer, hold) in &references.exact {
                    self.candidates.push(Candidate { pointer, holder: 0, row, hold: Some(hold) });
                    if self.candidates.len() >= BATCH {
                        self.resolve();
                    }
                }
                for &span in &references.blind {
                    if let Some(words) = view.part(span).filter(|_| span.len() < LONG_SPAN) {
                        scanner.candidates(words, |holder, pointer| {
                            self.candidates.push(Candidate { pointer, holder, row, hold: None });
                        });
                    } else {
                        self.scan_in_parallel(row, span)?;
                    }
                }
                if self.candidates.len() >= BATCH {
                    self.resolve();
                }
            }
        }
        self.resolve();
        self.references = references;
        self.finish()
    }

    fn resolve(&mut self) {
        let heap = &self.scanner.image.heap;
        self.ids.clear();
        self.probes.extend(self.candidates.iter().map(|candidate| heap.probe(candidate.pointer)));
        Probe::preload(&self.probes);
        self.ids.extend(
            self.probes.drain(..).map(|probe| probe.and_then(Probe::finish).unwrap_or(u32::MAX)),
        );
        self.targets.preload(&self.ids);
        for (candidate, &target) in self.candidates.iter().zip(&self.ids) {
            let row = candidate.row as usize;
            if !self.targets.live.contains(target as usize) || target as usize == self.first + row {
                continue;
            }
            let judged = || {
                self.scanner.hold(
                    self.targets,
                    candidate.holder,
                    candidate.pointer,
                    AllocId(target),
                )
            };
            if let Some(hold) = candidate.hold.or_else(judged) {
                self.rows.push(bytemuck::cast(Edge::new(AllocId(target), hold)));
                self.rows[row + 1] += 1;
            }
        }
        self.candidates.clear();
    }

    fn scan_in_parallel(&mut self, row: u32, span: Span) -> Result<()> {
        self.resolve();
        let (scanner, targets, source) = (self.scanner, self.targets, self.first + row as usize);
        let parts: Vec<_> = scanner.image.dump.memory.pieces(span).flat_map(slices).collect();
        let scan = |part| {
            scanner.image.context().check()?;
            let found =
                scanner.scan(part, targets).into_iter().filter(|found| found.1.index() != source);
            let mut edges: Vec<u32> =
                found.map(|(_, target, hold)| bytemuck::cast(Edge::new(target, hold))).collect();
            edges.dedup();
            edges.shrink_to_fit();
            Ok(edges)
        };
        for edges in parallel::try_map(parts, scan)? {
            self.rows[row as usize + 1] =
                self.rows[row as usize + 1].saturating_add(edges.len() as u32);
            self.rows.extend(edges);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Column<u32>> {
        if u32::try_from(self.rows.len()).is_err() {
            return Err(Error::Resource(
                "neighbouring blocks hold over 4 billion pointers, the limit".into(),
            ));
        }
        let mut position = SHARD_IDS as u32 + 1;
        for slot in &mut self.rows[..=SHARD_IDS] {
            position += *slot;
            *slot = position;
        }
        Column::from_vec(self.scanner.image.context(), self.rows.clone())
    }
}
