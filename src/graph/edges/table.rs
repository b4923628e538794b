//! Reads the rows.

use super::row::{Edge, Marks, Row};
use super::scan;
use super::shard::{SHARD_IDS, Shard};
use crate::base::machine::prefetch;
use crate::base::{Context, Result, parallel};
use crate::graph::scanner::{Scanner, Targets};
use crate::heap::AllocId;

/// The rows of so many scattered blocks are fetched in step, so that their cache misses overlap.
const IN_STEP: usize = 128;

pub struct Edges {
    shards: Vec<Shard>,
    /// For the walks over them.
    pub(in crate::graph) context: Context,
}

impl Edges {
    pub(in crate::graph) fn scan(scanner: &Scanner<'_>, targets: &Targets<'_>) -> Result<Edges> {
        Ok(Edges { shards: scan::all(scanner, targets)?, context: scanner.image.context().clone() })
    }

    /// With the block's place in it.
    #[inline(always)]
    fn shard_of(&self, id: u32) -> (&Shard, usize) {
        (&self.shards[id as usize / SHARD_IDS], id as usize % SHARD_IDS)
    }

    /// In no order, and a target may come more than once.
    #[inline(always)]
    pub fn from(&self, source: AllocId) -> Row<'_> {
        let (shard, block) = self.shard_of(source.0);
        let (has_row, place) = shard.locate(block);
        if has_row { shard.row_at(place) } else { Row::default() }
    }

    /// As [`Edges::from`] for many. `visit` gets each row that is not empty, with its source's place in
    /// `sources`, and with a set that has all its marks.
    #[inline(always)]
    pub(in crate::graph) fn from_each(
        &self,
        sources: &[u32],
        mut visit: impl FnMut(usize, Row<'_>, Marks),
    ) {
        let mut found = [[0u32; 2]; IN_STEP + 1];
        for (first, group) in (0..).step_by(IN_STEP).zip(sources.chunks(IN_STEP)) {
            let mut count = 0;
            for (at, id) in group.iter().enumerate() {
                let (later, block) =
                    self.shard_of(*sources.get(first + at + IN_STEP).unwrap_or(id));
                prefetch(later.cell(block));
                let (shard, block) = self.shard_of(*id);
                let (has_row, place) = shard.locate(block);
                found[count] = [at as u32, place as u32];
                count += usize::from(has_row);
            }
            for &[at, place] in &found[..count] {
                prefetch(self.shard_of(group[at as usize]).0.bounds(place as usize));
            }
            for &[at, place] in &found[..count] {
                prefetch(self.shard_of(group[at as usize]).0.row_at(place as usize).ids.as_ptr());
            }
            for &[at, place] in &found[..count] {
                let shard = self.shard_of(group[at as usize]).0;
                visit(first + at as usize, shard.row_at(place as usize), shard.kinds);
            }
        }
    }

    /// The edges into one block, by source. It reads all edges; for many blocks use `Referrers`.
    pub fn to(&self, target: AllocId) -> Vec<Edge> {
        let has_it = |ids: &[u32]| ids.iter().fold(false, |any, id| any | (*id == target.0));
        let found = self.search(Marks::ALL, &has_it, &|id| id == target);
        found.into_iter().map(|(block, edge)| Edge { block, ..edge }).collect()
    }

    /// The edges with one of `marks` whose target is wanted, each with its source, and in their order.
    pub(in crate::graph) fn marked(
        &self,
        marks: Marks,
        is_wanted: impl Fn(AllocId) -> bool + Sync,
    ) -> Vec<(AllocId, Edge)> {
        self.search(marks, &|ids| ids.iter().any(|id| is_wanted(AllocId(*id))), &is_wanted)
    }

    /// It passes over the shards whose targets `may_have` none.
    fn search(
        &self,
        marks: Marks,
        may_have: &(dyn Fn(&[u32]) -> bool + Sync),
        is_wanted: &(dyn Fn(AllocId) -> bool + Sync),
    ) -> Vec<(AllocId, Edge)> {
        let shards =
            self.shards.iter().enumerate().filter(|(_, it)| !marks.others().covers(it.kinds));
        parallel::flat_map(shards, |(number, shard)| {
            let mut found = Vec::new();
            if may_have(shard.all().ids) {
                shard.each_row(|block, row| {
                    for edge in row.iter().filter(|it| marks.has(it.mark) && is_wanted(it.block)) {
                        found.push((AllocId::at(number * SHARD_IDS + block), edge));
                    }
                });
            }
            found
        })
    }

    /// The targets of the edges with one of `marks` that are wanted. Some come more than once.
    pub(in crate::graph) fn targets(
        &self,
        marks: Marks,
        is_wanted: impl Fn(u32) -> bool + Sync,
    ) -> Vec<u32> {
        let shards = self.shards.iter().filter(|it| !marks.others().covers(it.kinds));
        parallel::flat_map(shards, |shard| {
            let (all, mut found) = (shard.all(), Vec::new());
            for (at, id) in all.ids.iter().enumerate() {
                if is_wanted(*id) && marks.has(all.edge(at).mark) {
                    found.push(*id);
                }
            }
            found.sort_unstable();
            found.dedup();
            found
        })
    }

    #[cfg(test)]
    pub(in crate::graph) fn from_lists(lists: &[Vec<u32>]) -> Edges {
        let (context, ids) = (Context::default(), lists.concat());
        let mut ends = vec![0; SHARD_IDS];
        lists.iter().zip(&mut ends).fold(0, |start, (list, end)| {
            *end = start + list.len() as u32;
            *end
        });
        let shard = Shard::new(&context, &ends, &ids, &vec![Default::default(); ids.len()]);
        Edges { shards: vec![shard.unwrap()], context }
    }
}
