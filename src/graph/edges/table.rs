//! Reads the rows.

use super::row::{Edge, Marks, Row};
use super::scan;
use super::shard::{CELL_IDS, Cell, Place, SHARD_IDS, Shard};
use crate::base::bits::{self, Ones, WORD};
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{BitSet, Column, Context, Result, parallel};
use crate::graph::scanner::{Scanner, Targets};
use crate::heap::AllocId;

const SHARD_WORDS: usize = SHARD_IDS / WORD;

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
        let cell = &self.cells[source.index() / CELL_IDS];
        if !cell.has_row(source.0) {
            return Row::default();
        }
        self.shard_of(source.0).row(cell.locate(source.0))
    }

    /// As [`Edges::from`] for many scattered blocks, whose cache misses it overlaps. `visit` gets each row
    /// that is not empty, with its source's place in `sources`, and with a set that has all its marks.
    #[inline(always)]
    pub(in crate::graph) fn of_each(
        &self,
        sources: &[u32],
        mut visit: impl FnMut(usize, Row<'_>, Marks),
    ) {
        let (cells, mut len) = (&self.cells[..], 0);
        let mut found = vec![(0, 0, Place::default()); sources.len() + 1];
        for (at, &id) in sources.iter().enumerate() {
            prefetch_item(
                cells,
                *sources.get(at + SCATTER_LEAD).unwrap_or(&id) as usize / CELL_IDS,
            );
            found[len] = (at as u32, id, Place::default());
            len += usize::from(cells[id as usize / CELL_IDS].has_row(id));
        }
        let found = &mut found[..len];
        for step in 0..len + SCATTER_LEAD {
            if let Some((_, id, place)) = found.get_mut(step) {
                *place = cells[*id as usize / CELL_IDS].locate(*id);
                self.shard_of(*id).prefetch(*place);
            }
            if let Some(&(at, id, place)) = found.get(step.wrapping_sub(SCATTER_LEAD)) {
                visit(at as usize, self.shard_of(id).row(place), self.shard_of(id).kinds);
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
            for bit in Ones((members as u32 & cell.sources()).into()) {
                let id = (first * WORD + number * CELL_IDS + bit) as u32;
                let shard = self.shard_of(id);
                visit(AllocId(id), shard.row(cell.locate(id)), shard.kinds);
            }
        }
    }

    /// The edges into one block, by source. It reads all edges; for many blocks use `Referrers`.
    pub fn to(&self, target: AllocId) -> Vec<Edge> {
        let search = |(number, shard): (usize, &Shard)| {
            let mut found = Vec::new();
            if shard.all().ids.contains(&target.0) {
                self.of_set((number * SHARD_WORDS, &[usize::MAX; SHARD_WORDS]), |block, row, _| {
                    let own = row.iter().filter(|edge| edge.block == target);
                    found.extend(own.map(|edge| Edge { block, ..edge }));
                });
            }
            found
        };
        parallel::flat_map(self.shards.iter().enumerate(), search)
    }

    /// The edges with one of `marks` from members of a set to others, each after its source, and in their order.
    pub(in crate::graph) fn leaving(&self, set: &BitSet, marks: Marks) -> Vec<(AllocId, AllocId)> {
        let (words, shards) = (set.as_slice(), self.shards.iter().enumerate());
        let shards = shards.filter(|(_, it)| !marks.others().covers(it.kinds));
        parallel::flat_map(shards, |(number, shard)| {
            let (all, mut found) = (shard.all(), Vec::new());
            let leaves = |edge: Edge| marks.has(edge.mark) && !bits::has(words, edge.block.index());
            if all.iter().any(leaves) {
                let first = number * SHARD_WORDS;
                let own = &words[first..words.len().min(first + SHARD_WORDS)];
                self.of_set((first, own), |source, row, _| {
                    found.extend(row.iter().filter(|it| leaves(*it)).map(|it| (source, it.block)));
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
        let mut cells = Column::zeroed(&context, SHARD_IDS / CELL_IDS).unwrap();
        let shard =
            Shard::new(&context, &mut cells, &ends, &ids, &vec![Default::default(); ids.len()]);
        Edges { cells, shards: vec![shard.unwrap()], context }
    }
}
