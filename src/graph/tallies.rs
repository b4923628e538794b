//! A count of blocks and their bytes for each node. Nearly all are small, and share 32 bits.

use crate::base::{Column, Context, Error, Result, Totals};

/// A small cell has its bytes, a spare bit, its count and another spare bit. A sum that carries into a
/// spare bit is not small. The top one marks a cell that has an index in [`Tallies::large`].
const BYTE_BITS: u32 = 19;
const COUNT_SHIFT: u32 = BYTE_BITS + 1;
const LARGE: u32 = 1 << 31;
const SPARE: u32 = LARGE | 1 << BYTE_BITS;
const CHUNK: usize = 1 << 13;

pub struct Tallies {
    cells: Column<u32>,
    /// Counts and bytes, in chunks.
    large: Vec<Column<[u64; 2]>>,
    large_len: usize,
}

impl Tallies {
    /// The cells are 0, or from [`Tallies::cell`].
    pub fn new(cells: Column<u32>) -> Tallies {
        Tallies { cells, large: Vec::new(), large_len: 0 }
    }

    /// The cell of one block, if that is small.
    #[inline(always)]
    pub fn cell(bytes: u64) -> Option<u32> {
        (bytes >> BYTE_BITS == 0).then_some(1 << COUNT_SHIFT | bytes as u32)
    }

    #[inline(always)]
    pub fn get(&self, node: usize) -> Totals {
        self.totals(self.cells[node])
    }

    #[inline(always)]
    fn totals(&self, cell: u32) -> Totals {
        if cell & LARGE == 0 {
            return Totals {
                count: (cell >> COUNT_SHIFT).into(),
                bytes: (cell % (1 << BYTE_BITS)).into(),
            };
        }
        let index = (cell ^ LARGE) as usize;
        let [count, bytes] = self.large[index / CHUNK][index % CHUNK];
        Totals { count, bytes }
    }

    #[inline(always)]
    pub fn add(&mut self, context: &Context, node: usize, more: Totals) -> Result<()> {
        let sum = self.get(node) + more;
        if self.cells[node] & LARGE == 0 {
            if sum.bytes >> BYTE_BITS == 0 && sum.count < (LARGE >> COUNT_SHIFT).into() {
                self.cells[node] = (sum.count as u32) << COUNT_SHIFT | sum.bytes as u32;
                return Ok(());
            }
            self.cells[node] = self.enlarge(context)?;
        }
        let index = (self.cells[node] ^ LARGE) as usize;
        self.large[index / CHUNK][index % CHUNK] = [sum.count, sum.bytes];
        Ok(())
    }

    fn enlarge(&mut self, context: &Context) -> Result<u32> {
        if self.large_len == LARGE as usize {
            return Err(Error::Resource("over 2 billion blocks each hold much, the limit".into()));
        }
        if self.large_len.is_multiple_of(CHUNK) {
            self.large.push(Column::zeroed(context, CHUNK)?);
        }
        self.large_len += 1;
        Ok((self.large_len - 1) as u32 | LARGE)
    }

    /// Adds to each node all that lies below it in a tree, in which each comes after the one `above` it.
    pub fn summed(
        mut self,
        context: &Context,
        above: impl DoubleEndedIterator<Item = u32> + ExactSizeIterator,
    ) -> Result<Tallies> {
        for (node, holder) in above.enumerate().rev().take_while(|(node, _)| *node > 0) {
            let (own, holder) = (self.cells[node], holder as usize);
            let before = self.cells[holder];
            let sum = before.wrapping_add(own);
            if (before | own | sum) & SPARE == 0 {
                self.cells[holder] = sum;
            } else {
                self.add(context, holder, self.totals(own))?;
            }
        }
        context.check().map(|()| self)
    }

    /// Keeps only how it differs from `base`, which [`Tallies::get_beside`] must then be given.
    pub fn beside(self, base: &Tallies) -> Tallies {
        Tallies { cells: self.cells.into_differences(&base.cells), ..self }
    }

    #[inline(always)]
    pub fn get_beside(&self, base: &Tallies, node: usize) -> Totals {
        self.totals(self.cells[node] ^ base.cells[node])
    }

    pub fn copy(&self, context: &Context) -> Result<Tallies> {
        let large = self.large.iter().map(|chunk| Column::copied(context, chunk));
        let (cells, large) =
            (Column::copied_by_all(context, &self.cells)?, large.collect::<Result<_>>()?);
        Ok(Tallies { cells, large, large_len: self.large_len })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::walk::tests::config;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn sums_are_those_of_plain_numbers(
            nodes in prop::collection::vec((any::<u32>(), 0..13u32, 0..42u32, 0..2u64), 1..200),
        ) {
            let context = Context::default();
            let above: Vec<u32> = (0..).zip(&nodes).map(|(at, it)| it.0.checked_rem(at).unwrap_or(0)).collect();
            let own = |&(_, count, bytes, less): &(u32, u32, u32, u64)| Totals { count: (1 << count) - less, bytes: (1 << bytes) - less };
            let mut expected: Vec<Totals> = nodes.iter().map(own).collect();
            let mut tallies = Tallies::new(vec![0; nodes.len()].into());
            expected.iter().enumerate().for_each(|(node, own)| tallies.add(&context, node, *own).unwrap());
            for node in (1..nodes.len()).rev() {
                expected[above[node] as usize] = expected[above[node] as usize] + expected[node];
            }
            let summed = tallies.copy(&context).unwrap().summed(&context, above.into_iter()).unwrap();
            let summed = summed.beside(&tallies);
            prop_assert_eq!((0..nodes.len()).map(|node| summed.get_beside(&tallies, node)).collect::<Vec<_>>(), expected);
        }
    }
}
