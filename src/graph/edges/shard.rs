//! The rows of neighbouring blocks. Most are empty or short, and their lengths alone say where they are.

use std::ops::Range;

use bytemuck::Zeroable;

use super::row::{Mark, Marks, Row};
use crate::base::machine::prefetch_item;
use crate::base::{Column, Context, Error, Result};

pub const SHARD_IDS: usize = 1 << 14;
pub const CELL_IDS: usize = u32::BITS as usize;
const PLANES: usize = 3;
/// The length that stands for all longer ones. Such a row has bounds of its own.
const LONG: u32 = (1 << PLANES) - 1;
const SHORT_BITS: u32 = (SHARD_IDS as u32 * LONG).ilog2() + 1;

/// Of 32 blocks.
#[derive(Clone, Copy, Zeroable)]
pub struct Cell {
    /// Each has one bit of the length of each block's row.
    planes: [u32; PLANES],
    /// What the shard has before it: the edges in short rows, and above [`SHORT_BITS`] the long rows.
    before: u32,
}

/// A short row's first edge, or a long row's number.
#[derive(Clone, Copy, Default)]
pub struct Place {
    start: u32,
    len: u32,
}

impl Cell {
    /// A bit for each block that has any edges.
    #[inline(always)]
    pub fn sources(&self) -> u32 {
        self.planes[0] | self.planes[1] | self.planes[2]
    }

    #[inline(always)]
    pub fn has_row(&self, id: u32) -> bool {
        self.sources() >> (id % CELL_IDS as u32) & 1 != 0
    }

    #[inline(always)]
    pub fn locate(&self, id: u32) -> Place {
        let ([ones, twos, fours], bit) = (self.planes, id % CELL_IDS as u32);
        let len = ones >> bit & 1 | (twos >> bit & 1) << 1 | (fours >> bit & 1) << 2;
        let (earlier, long) = ((1 << bit) - 1, ones & twos & fours);
        if len == LONG {
            return Place {
                start: (self.before >> SHORT_BITS) + (long & earlier).count_ones(),
                len,
            };
        }
        let short = earlier & !long;
        let edges = (ones & short).count_ones()
            + 2 * (twos & short).count_ones()
            + 4 * (fours & short).count_ones();
        Place { start: self.before % (1 << SHORT_BITS) + edges, len }
    }
}

#[derive(Default)]
pub struct Shard {
    /// The short rows, and then the long ones.
    ids: Column<u32>,
    /// Where each long row starts, and where the last one ends.
    bounds: Column<u32>,
    marks: Column<Mark>,
    usual: Mark,
    /// All that occur.
    pub kinds: Marks,
}

impl Shard {
    /// `ends` has where each block's row ends in `ids`, or anything less if it has none. It fills in
    /// `cells`.
    #[inline(always)]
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
        let long = fill(cells, ends);
        let in_long: usize = long.iter().map(Range::len).sum();
        let mut bounds = vec![(ids.len() - in_long) as u32];
        long.iter().for_each(|row| bounds.push(bounds[bounds.len() - 1] + row.len() as u32));
        let mut kinds = Marks::default();
        for mark in marks {
            kinds = kinds.with(*mark);
        }
        let is_mixed = !Marks::of(usual).covers(kinds);
        Ok(Shard {
            ids: with_long_last(context, ids, &long)?,
            bounds: Column::copied(context, &bounds)?,
            marks: if is_mixed {
                with_long_last(context, marks, &long)?
            } else {
                Column::default()
            },
            usual,
            kinds,
        })
    }

    #[inline(always)]
    pub fn prefetch(&self, Place { start, len }: Place) {
        let first = if len == LONG { self.bounds[start as usize] } else { start };
        prefetch_item(&self.ids, first as usize);
    }

    #[inline(always)]
    pub fn row(&self, Place { start, len }: Place) -> Row<'_> {
        let start = start as usize;
        self.part(match len {
            LONG => self.bounds[start] as usize..self.bounds[start + 1] as usize,
            _ => start..start + len as usize,
        })
    }

    /// In no order.
    pub fn all(&self) -> Row<'_> {
        self.part(0..self.ids.len())
    }

    #[inline(always)]
    fn part(&self, range: Range<usize>) -> Row<'_> {
        let marks = self.marks.get(range.clone()).unwrap_or_default();
        Row { ids: &self.ids[range], marks, usual: self.usual }
    }
}

/// Returns the long rows.
#[inline(always)]
fn fill(cells: &mut [Cell], ends: &[u32]) -> Vec<Range<usize>> {
    let (mut long, mut last, mut in_long) = (Vec::new(), 0, 0);
    for (cell, ends) in cells.iter_mut().zip(ends.as_chunks::<CELL_IDS>().0) {
        let (before, mut lengths) =
            ((long.len() as u32) << SHORT_BITS | (last - in_long), [0; CELL_IDS]);
        if ends.iter().fold(0, |most, end| most.max(*end)) <= last {
            *cell = Cell { planes: [0; PLANES], before };
            continue;
        }
        for (len, end) in lengths.iter_mut().zip(ends) {
            let end = last.max(*end);
            *len = end - last;
            if *len >= LONG {
                long.push(last as usize..end as usize);
                (in_long, *len) = (in_long + *len, LONG);
            }
            last = end;
        }
        let mut planes = [0; PLANES];
        for (number, plane) in planes.iter_mut().enumerate() {
            for (bit, len) in lengths.iter().enumerate() {
                *plane |= (len >> number & 1) << bit;
            }
        }
        *cell = Cell { planes, before };
    }
    long
}

fn with_long_last<T: Copy + Zeroable>(
    context: &Context,
    values: &[T],
    long: &[Range<usize>],
) -> Result<Column<T>> {
    let (mut column, mut len, mut start) = (Column::zeroed(context, values.len())?, 0, 0);
    let mut append = |part: &[T]| {
        column[len..len + part.len()].copy_from_slice(part);
        len += part.len();
    };
    for row in long {
        append(&values[std::mem::replace(&mut start, row.end)..row.start]);
    }
    append(&values[start..]);
    long.iter().for_each(|row| append(&values[row.clone()]));
    Ok(column)
}

#[cfg(test)]
mod tests {
    use crate::graph::Edges;
    use crate::graph::walk::tests::config;
    use crate::heap::AllocId;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn rows_of_any_length_read_back(lists in prop::collection::vec(prop::collection::vec(any::<u32>(), 0..12), 1..200)) {
            let edges = Edges::from_lists(&lists);
            for (id, list) in lists.iter().enumerate() {
                prop_assert_eq!(edges.from(AllocId::at(id)).ids, &list[..]);
            }
        }
    }
}
