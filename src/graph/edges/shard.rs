//! The rows of neighbouring blocks. A leaf, which is most blocks, has a bit and no row.

use std::ops::Range;

use bytemuck::Zeroable;

use super::row::{Mark, Marks, Row};
use crate::base::machine::prefetch_item;
use crate::base::{Column, Context, Error, Result};

pub const SHARD_IDS: usize = 1 << 14;
pub const CELL_IDS: usize = u32::BITS as usize;

/// For 32 blocks: a bit for each that has a row, and the number of the first such row in its shard.
#[derive(Clone, Copy, Zeroable)]
pub struct Cell {
    pub bits: u32,
    first: u32,
}

impl Cell {
    /// Whether a block has a row, and if so its number.
    #[inline(always)]
    pub fn locate(self, id: u32) -> (bool, u32) {
        let bit = 1 << (id as usize % CELL_IDS);
        (self.bits & bit != 0, self.first + (self.bits & (bit - 1)).count_ones())
    }
}

#[derive(Default)]
pub struct Shard {
    /// Where each row starts in `ids`, and where the last one ends.
    bounds: Column<u32>,
    ids: Column<u32>,
    marks: Column<Mark>,
    usual: Mark,
    /// All that occur.
    pub kinds: Marks,
}

impl Shard {
    /// `ends` has where each block's row ends in `ids`, or anything less if it has none. It fills in
    /// `cells`.
    pub fn new(
        context: &Context,
        cells: &mut [Cell],
        ends: &[u32],
        ids: &[u32],
        marks: &[Mark],
    ) -> Result<Shard> {
        let Some(&usual) = marks.first() else { return Ok(Shard::default()) };
        if u32::try_from(ids.len()).is_err() {
            let problem = "neighbouring blocks hold over 4 billion pointers, the limit";
            return Err(Error::Resource(problem.into()));
        }
        let (mut bounds, mut rows, mut last) = (vec![0; SHARD_IDS + 2], 0, 0);
        for (cell, ends) in cells.iter_mut().zip(ends.as_chunks::<CELL_IDS>().0) {
            let (mut bits, first) = (0, rows as u32);
            for (bit, end) in ends.iter().enumerate() {
                let has_row = *end > last;
                (bounds[rows + 1], last) = (*end, last.max(*end));
                (bits, rows) = (bits | u32::from(has_row) << bit, rows + usize::from(has_row));
            }
            *cell = Cell { bits, first };
        }
        let is_mixed = marks.iter().fold(false, |any, mark| any | (*mark != usual));
        let marks = if is_mixed { marks } else { &[] };
        Ok(Shard {
            bounds: Column::copied(context, &bounds[..=rows])?,
            ids: Column::copied(context, ids)?,
            marks: Column::copied(context, marks)?,
            usual,
            kinds: marks.iter().fold(Marks::of(usual), |all, mark| all.with(*mark)),
        })
    }

    #[inline(always)]
    pub fn prefetch(&self, row: u32) {
        prefetch_item(&self.bounds, row as usize);
    }

    #[inline(always)]
    pub fn row(&self, number: u32) -> Row<'_> {
        self.part(self.bounds[number as usize] as usize..self.bounds[number as usize + 1] as usize)
    }

    pub fn all(&self) -> Row<'_> {
        self.part(0..self.ids.len())
    }

    #[inline(always)]
    fn part(&self, range: Range<usize>) -> Row<'_> {
        let marks = self.marks.get(range.clone()).unwrap_or_default();
        Row { ids: &self.ids[range], marks, usual: self.usual }
    }
}
