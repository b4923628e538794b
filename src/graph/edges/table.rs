//! Reads the rows.

use super::row::{Edge, Marks, Row};
use super::scan;
use super::shard::{CELL_IDS, Cell, SHARD_IDS, Shard};
use crate::base::bits::{Ones, WORD};
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{Column, Context, Result, parallel};
use crate::graph::scanner::{Scanner, Targets};
use crate::heap::AllocId;

pub struct Edges {
    cells: Column<Cell>,
    shards: Vec<Shard>,
    /// For the walks over them.
    pub(in crate::graph) context: Context,
}

impl Edges {
    pub(in crate::graph) fn scan(scanner: &Scanner<'_>, targets: &Targets<'_>) -> Result<Edges> {
        let context = scanner.image.context().clone();
        let mut cells =
            Column::zeroed(&context, targets.live.len().next_multiple_of(WORD) / CELL_IDS)?;
        Ok(Edges { shards: scan::all(scanner, targets, &mut cells)?, cells, context })
    }

    #[inline(always)]
    fn shard_of(&self, id: u32) -> &Shard {
        &self.shards[id as usize / SHARD_IDS]
    }

    /// In no order, and a target may come more than once.
    #[inline(always)]
    pub fn from(&self, source: AllocId) -> Row<'_> {
        let (has_row, row) = self.cells[source.index() / CELL_IDS].locate(source.0);
        if has_row { self.shard_of(source.0).row(row) } else { Row::default() }
    }

    /// As [`Edges::from`] for many scattered blocks, whose cache misses it overlaps. `visit` gets each row
    /// that is not empty, with its source's place in `sources`, and with a set that has all its marks.
    #[inline(always)]
    pub(in crate::graph) fn of_each(
        &self,
        sources: &[u32],
        mut visit: impl FnMut(usize, Row<'_>, Marks),
    ) {
        let (cells, mut found, mut len) = (&self.cells[..], vec![[0; 3]; sources.len() + 1], 0);
        for (at, &id) in sources.iter().enumerate() {
            prefetch_item(
                cells,
                *sources.get(at + SCATTER_LEAD).unwrap_or(&id) as usize / CELL_IDS,
            );
            let (has_row, row) = cells[id as usize / CELL_IDS].locate(id);
            found[len] = [at as u32, id, row];
            len += usize::from(has_row);
        }
        let found = &found[..len];
        for step in 0..len + SCATTER_LEAD {
            if let Some(&[_, id, row]) = found.get(step) {
                self.shard_of(id).prefetch(row);
            }
            if let Some(&[_, id, row]) = found.get(step.wrapping_sub(SCATTER_LEAD / 2)) {
                prefetch_item(self.shard_of(id).row(row).ids, 0);
            }
            if let Some(&[at, id, row]) = found.get(step.wrapping_sub(SCATTER_LEAD)) {
                visit(at as usize, self.shard_of(id).row(row), self.shard_of(id).kinds);
            }
        }
    }

    /// As [`Edges::of_each`], for the members of a set, in their order. `words` are some of the set's,
    /// from the `first` on, and `visit` gets each source's id.
    #[inline(always)]
    pub(in crate::graph) fn of_set(
        &self,
        (first, words): (usize, &[usize]),
        mut visit: impl FnMut(AllocId, Row<'_>, Marks),
    ) {
        const CELLS_IN_A_WORD: usize = WORD / CELL_IDS;
        let cells =
            self.cells[first * CELLS_IN_A_WORD..].iter().take(words.len() * CELLS_IN_A_WORD);
        for (number, cell) in cells.enumerate() {
            let members = words[number / CELLS_IN_A_WORD] >> (number % CELLS_IN_A_WORD * CELL_IDS);
            for bit in Ones((members as u32 & cell.bits).into()) {
                let id = (first * WORD + number * CELL_IDS + bit) as u32;
                let shard = self.shard_of(id);
                visit(AllocId(id), shard.row(cell.locate(id).1), shard.kinds);
            }
        }
    }

    /// The edges into one block, by source. It reads all edges; for many blocks use `Referrers`.
    pub fn to(&self, target: AllocId) -> Vec<Edge> {
        let found = self.marked(Marks::ALL, |id| id == target).into_iter();
        found.map(|(block, edge)| Edge { block, ..edge }).collect()
    }

    /// The edges with one of `marks` whose target is wanted, each with its source, and in their order.
    pub(in crate::graph) fn marked(
        &self,
        marks: Marks,
        is_wanted: impl Fn(AllocId) -> bool + Sync,
    ) -> Vec<(AllocId, Edge)> {
        const WORDS: usize = SHARD_IDS / WORD;
        let shards =
            self.shards.iter().enumerate().filter(|(_, it)| !marks.others().covers(it.kinds));
        parallel::flat_map(shards, |(number, shard)| {
            let (all, mut places, mut found) = (shard.all(), Vec::new(), Vec::new());
            for at in 0..all.len() {
                if marks.has(all.edge(at).mark) && is_wanted(all.edge(at).block) {
                    places.push(at);
                }
            }
            let (mut places, mut end) = (places.into_iter().peekable(), 0);
            let words = if places.peek().is_some() { &[usize::MAX; WORDS][..] } else { &[] };
            self.of_set((number * WORDS, words), |source, row, _| {
                end += row.len();
                while let Some(at) = places.next_if(|at| *at < end) {
                    found.push((source, all.edge(at)));
                }
            });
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
        let mut cells = Column::zeroed(&context, SHARD_IDS / CELL_IDS).unwrap();
        let shard =
            Shard::new(&context, &mut cells, &ends, &ids, &vec![Default::default(); ids.len()]);
        Edges { cells, shards: vec![shard.unwrap()], context }
    }
}
