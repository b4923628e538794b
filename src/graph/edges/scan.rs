//! Finds the edges, shard by shard.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::row::Mark;
use super::shard::{CELL_IDS, Cell, SHARD_IDS, Shard};
use crate::allocators::Probe;
use crate::base::bits::{self, Ones};
use crate::base::{Addr, Order, Result, Span, machine, parallel};
use crate::dump::View;
use crate::graph::scanner::{Scanner, Targets, slices};
use crate::heap::{AllocId, PlacedRun};
use crate::objects::References;

/// Pointers are looked up in batches, so that their cache misses overlap.
const BATCH: usize = 512;
/// Longer spans are scanned by all threads.
const LONG_SPAN: u64 = 512 << 10;
/// So many small blocks side by side are scanned as one, if none has a type and a good part is used.
const STRETCH: usize = 64;
const LONGEST_STRETCH: u64 = 64 << 10;
const SHARE_USED: usize = 4;
const NO_BLOCK: u32 = u32::MAX;

pub fn all(scanner: &Scanner<'_>, targets: &Targets<'_>, cells: &mut [Cell]) -> Result<Vec<Shard>> {
    let shards = targets.live.len().div_ceil(SHARD_IDS);
    let progress = scanner.image.context().progress("finding references", shards as u64);
    // A huge container is read by one thread, so its shard should not be the last to start. It is
    // a huge block, or a small old one that owns such a block: old blocks lie at a heap's ends.
    let largest_block = |shard: usize| {
        let runs = scanner.image.heap.runs_in(shard * SHARD_IDS..(shard + 1) * SHARD_IDS);
        runs.map(|(placed, indexes)| placed.run.block(indexes.start).len() / LONG_SPAN).max()
    };
    let largest: Vec<_> = (0..shards).map(largest_block).collect();
    let mut order: Vec<_> = cells.chunks_mut(SHARD_IDS / CELL_IDS).enumerate().collect();
    order.order_by_key(|(shard, _)| (Reverse(largest[*shard]), *shard.min(&(shards - shard))));
    let scan = |builder: &mut ShardBuilder<'_>, (shard, cells): (usize, &mut [Cell])| {
        let rows = machine::at_its_best(
            #[inline(always)]
            || builder.build(shard * SHARD_IDS, cells),
        )?;
        progress.advance(1)?;
        Ok((shard, rows))
    };
    let scanned =
        order.into_iter().par_bridge().map_init(|| ShardBuilder::new(scanner, targets), scan);
    let mut scanned = scanned.collect::<Result<Vec<_>>>()?;
    scanned.order_by_key(|(shard, _)| *shard);
    Ok(scanned.into_iter().map(|(_, rows)| rows).collect())
}

/// A pointer that has not been looked up yet.
#[derive(Clone, Copy)]
struct Candidate {
    pointer: Addr,
    /// Where it was found, if its hold is still to be judged, or else 0.
    holder: Addr,
    source: u32,
    mark: Mark,
}

struct ShardBuilder<'a> {
    scanner: &'a Scanner<'a>,
    targets: &'a Targets<'a>,
    references: References,
    candidates: Vec<Candidate>,
    probes: Vec<Option<Probe<'a>>>,
    /// The arguments of [`Shard::new`], so far.
    ends: Vec<u32>,
    ids: Vec<u32>,
    marks: Vec<Mark>,
}

impl<'a> ShardBuilder<'a> {
    fn new(scanner: &'a Scanner<'a>, targets: &'a Targets<'a>) -> ShardBuilder<'a> {
        let (references, candidates, probes, ids, marks) = Default::default();
        let ends = vec![0; SHARD_IDS];
        ShardBuilder { scanner, targets, references, candidates, probes, ends, ids, marks }
    }

    #[inline(always)]
    fn build(&mut self, first: usize, cells: &mut [Cell]) -> Result<Shard> {
        let image = self.scanner.image;
        for (placed, indexes) in image.heap.runs_in(first..first + SHARD_IDS) {
            let view = image.dump.memory.view(placed.run.span());
            if image.dump.memory.is_hole(placed.run.span())
                && self.are_plain(placed, indexes.clone())
            {
                continue;
            }
            for start in indexes.clone().step_by(STRETCH) {
                let stretch = start..indexes.end.min(start + STRETCH);
                match self.as_one(placed, stretch.clone(), view) {
                    Some(words) => self.scan_as_one(placed, words),
                    None => self.scan_each(placed, stretch, view)?,
                }
            }
        }
        self.resolve();
        let shard = Shard::new(image.context(), cells, &self.ends, &self.ids, &self.marks);
        self.ends.fill(0);
        self.ids.clear();
        self.marks.clear();
        shard
    }

    /// Whether all their words count, and are all that does.
    #[inline(always)]
    fn are_plain(&self, placed: &PlacedRun, indexes: Range<usize>) -> bool {
        let ids = placed.ids(indexes);
        self.scanner.objects.labels.are_unrecognized(ids.clone())
            && !self.scanner.has_bookkeeping(ids)
    }

    #[inline(always)]
    fn as_one<'v>(
        &self,
        placed: &PlacedRun,
        indexes: Range<usize>,
        view: View<'v>,
    ) -> Option<View<'v>> {
        let run = &placed.run;
        if !self.are_plain(placed, indexes.clone()) || !run.has_whole_words(view.word_size) {
            return None;
        }
        let span = Span::new(run.block(indexes.start).start, run.block(indexes.end - 1).end);
        let used = bits::part(self.targets.live, placed.ids(indexes.clone())).count_ones();
        view.part(span).filter(|_| {
            span.len() <= LONGEST_STRETCH && used as usize * SHARE_USED >= indexes.len()
        })
    }

    #[inline(always)]
    fn scan_as_one(&mut self, placed: &PlacedRun, words: View<'_>) {
        let (run, candidates) = (&placed.run, &mut self.candidates);
        words.each_word_in(
            self.scanner.extent,
            #[inline(always)]
            |holder, pointer| {
                if let Some(index) = run.find(holder) {
                    let (source, len) = (placed.first + index as u32, candidates.len());
                    // Taking it back is quicker than guessing which blocks are free.
                    candidates.push(Candidate { pointer, holder, source, mark: Mark::Owning });
                    candidates.truncate(len + usize::from(!run.states[index].is_free()));
                }
            },
        );
        self.resolve_if_full();
    }

    #[inline(always)]
    fn scan_each(
        &mut self,
        placed: &PlacedRun,
        indexes: Range<usize>,
        view: View<'_>,
    ) -> Result<()> {
        let (scanner, ids) = (self.scanner, placed.ids(indexes.clone()));
        let wanted = bits::part(&self.targets.sources, ids.clone());
        let has_bookkeeping = wanted != 0 && scanner.has_bookkeeping(ids);
        let mut references = std::mem::take(&mut self.references);
        for at in Ones(wanted as u64) {
            let block = placed.block(indexes.start + at);
            if has_bookkeeping && scanner.is_bookkeeping(block.id) {
                continue;
            }
            machine::prefetch_beyond(view.slice(block.span.start, 0).unwrap_or_default());
            scanner.references(block, &mut references);
            let source = block.id.0;
            for &(pointer, hold) in &references.exact {
                let mark = Mark::of(hold, references.are_counted);
                self.candidates.push(Candidate { pointer, holder: 0, source, mark });
                self.resolve_if_full();
            }
            for &span in &references.blind {
                match view.part(span).filter(|_| span.len() < LONG_SPAN) {
                    Some(words) => words.each_word_in(
                        scanner.extent,
                        #[inline(always)]
                        |holder, pointer| {
                            self.candidates.push(Candidate {
                                pointer,
                                holder,
                                source,
                                mark: Mark::Owning,
                            });
                        },
                    ),
                    None => self.scan_in_parallel(block.id, span)?,
                }
                self.resolve_if_full();
            }
        }
        references.exact.clear();
        references.exact.shrink_to(SHARD_IDS);
        self.references = references;
        Ok(())
    }

    #[inline(always)]
    fn resolve_if_full(&mut self) {
        if self.candidates.len() >= BATCH {
            self.resolve();
        }
    }

    #[inline(never)]
    fn resolve(&mut self) {
        machine::at_its_best(
            #[inline(always)]
            || {
                self.look_up();
                self.keep_the_edges();
            },
        );
        self.candidates.clear();
    }

    /// Adds an id for each candidate.
    #[inline(always)]
    fn look_up(&mut self) {
        let (heap, start) = (&*self.scanner.image.heap, self.ids.len());
        self.probes.resize(self.candidates.len(), None);
        for (probe, candidate) in self.probes.iter_mut().zip(&self.candidates) {
            *probe = heap.probe(candidate.pointer);
            if let Some(probe) = probe {
                probe.prefetch();
            }
        }
        self.ids.resize(start + self.candidates.len(), NO_BLOCK);
        for (id, probe) in self.ids[start..].iter_mut().zip(&self.probes) {
            if let Some(probe) = probe
                && let Some(found) = probe.finish()
            {
                *id = found;
                self.targets.prefetch(found);
            }
        }
    }

    /// Of the ids that have no mark yet.
    #[inline(always)]
    fn keep_the_edges(&mut self) {
        let (first, live) = (self.marks.len(), self.targets.live.as_slice());
        self.marks.resize(self.ids.len(), Mark::Owning);
        let (ids, marks, ends) = (&mut self.ids[..], &mut self.marks[..], &mut self.ends[..]);
        let mut len = first;
        for (at, &Candidate { pointer, holder, source, mut mark }) in
            (first..).zip(&self.candidates)
        {
            let target = ids[at];
            let mut is_edge = bits::has(live, target as usize) & (target != source);
            if holder != 0 && self.targets.is_judged(target) && is_edge {
                let hold = self.scanner.judge(holder, pointer, AllocId(target));
                (is_edge, mark) = (hold.is_some(), hold.map_or(mark, |hold| Mark::of(hold, false)));
            }
            (ids[len], marks[len]) = (target, mark);
            len += usize::from(is_edge);
            ends[source as usize % SHARD_IDS] = len as u32;
        }
        self.ids.truncate(len);
        self.marks.truncate(len);
    }

    fn scan_in_parallel(&mut self, source: AllocId, span: Span) -> Result<()> {
        self.resolve();
        let (scanner, targets) = (self.scanner, self.targets);
        let parts: Vec<_> = scanner.image.dump.memory.pieces(span).flat_map(slices).collect();
        let scan = |part| {
            scanner.image.context().check()?;
            let found = scanner.scan(part, targets).into_iter().filter(|found| found.1 != source);
            let mut edges: Vec<_> =
                found.map(|(_, id, hold)| (id.0, Mark::of(hold, false))).collect();
            edges.dedup();
            edges.shrink_to_fit();
            Ok(edges)
        };
        for edges in parallel::try_map(parts, scan)? {
            self.ids.extend(edges.iter().map(|edge| edge.0));
            self.marks.extend(edges.iter().map(|edge| edge.1));
        }
        self.ends[source.index() % SHARD_IDS] = self.ids.len() as u32;
        Ok(())
    }
}
