//! The rows of neighbouring blocks. A leaf, which is most blocks, has a bit and no row.

use std::ops::Range;

use super::row::{Mark, Marks, Row};
use crate::base::bits::Ones;
use crate::base::{Column, Context, Error, Result};

pub const SHARD_IDS: usize = 1 << 14;
const CELL_IDS: usize = u32::BITS as usize;
const CELL_WORDS: usize = 2 * SHARD_IDS / CELL_IDS;

#[derive(Default)]
pub struct Shard {
    /// First a cell for every 32 ids: a bit for each that has a row, and the place of the first such
    /// row's bound. Then the bounds, which are places in `ids`. Empty if there are no edges.
    index: Column<u32>,
    ids: Column<u32>,
    marks: Column<Mark>,
    usual: Mark,
    /// All that occur.
    pub kinds: Marks,
}

impl Shard {
    /// `ends` has where each block's row ends in `ids`, or anything less if it has none.
    pub fn new(context: &Context, ends: &[u32], ids: &[u32], marks: &[Mark]) -> Result<Shard> {
        let Some(&usual) = marks.first() else { return Ok(Shard::default()) };
        if u32::try_from(ids.len()).is_err() {
            let problem = "neighbouring blocks hold over 4 billion pointers, the limit";
            return Err(Error::Resource(problem.into()));
        }
        let (mut index, mut bound, mut last) = (vec![0; CELL_WORDS + SHARD_IDS + 2], CELL_WORDS, 0);
        for (cell, ends) in ends.chunks(CELL_IDS).enumerate() {
            let (mut bits, first) = (0, bound);
            for (bit, end) in ends.iter().enumerate() {
                let has_row = *end > last;
                (index[bound + 1], last) = (*end, last.max(*end));
                (bits, bound) = (bits | u32::from(has_row) << bit, bound + usize::from(has_row));
            }
            (index[2 * cell], index[2 * cell + 1]) = (bits, first as u32);
        }
        let is_mixed = marks.iter().fold(false, |any, mark| any | (*mark != usual));
        let marks = if is_mixed { marks } else { &[] };
        Ok(Shard {
            index: Column::copied(context, &index[..=bound])?,
            ids: Column::copied(context, ids)?,
            marks: Column::copied(context, marks)?,
            usual,
            kinds: marks.iter().fold(Marks::of(usual), |all, mark| all.with(*mark)),
        })
    }

    /// What [`Shard::locate`] will read.
    #[inline(always)]
    pub fn cell(&self, block: usize) -> *const u32 {
        self.index.as_ptr().wrapping_add(block / CELL_IDS * 2)
    }

    /// Whether a block has a row, and if so the place of its bounds.
    #[inline(always)]
    pub fn locate(&self, block: usize) -> (bool, usize) {
        let cell = block / CELL_IDS * 2;
        let Some(&[bits, first]) = self.index.get(cell..cell + 2) else { return (false, 0) };
        let bit = 1 << (block % CELL_IDS);
        (bits & bit != 0, (first + (bits & (bit - 1)).count_ones()) as usize)
    }

    /// What [`Shard::row_at`] will read.
    #[inline(always)]
    pub fn bounds(&self, place: usize) -> *const u32 {
        self.index.as_ptr().wrapping_add(place)
    }

    #[inline(always)]
    pub fn row_at(&self, place: usize) -> Row<'_> {
        self.part(self.index[place] as usize..self.index[place + 1] as usize)
    }

    pub fn all(&self) -> Row<'_> {
        self.part(0..self.ids.len())
    }

    #[inline(always)]
    fn part(&self, range: Range<usize>) -> Row<'_> {
        let marks = self.marks.get(range.clone()).unwrap_or_default();
        Row { ids: &self.ids[range], marks, usual: self.usual }
    }

    /// Each block that has a row, by its place in the shard, with that row.
    #[inline(always)]
    pub fn each_row(&self, mut visit: impl FnMut(usize, Row<'_>)) {
        let cells = self.index.get(..CELL_WORDS).unwrap_or_default().as_chunks().0;
        for (cell, &[bits, first]) in cells.iter().enumerate() {
            for (place, bit) in (first as usize..).zip(Ones(bits.into())) {
                visit(cell * CELL_IDS + bit, self.row_at(place));
            }
        }
    }
}
