//! The index from an offset to one of many blocks of any sizes.

use bytemuck::Zeroable;

use crate::base::{Column, Context, Result, machine};

/// A bit for each place where a block could start, with a running count every 32 bits, so that
/// one cache line and a population count give a block's index.
#[derive(Debug)]
pub struct Starts {
    granule_shift: u32,
    cells: Column<Cell>,
}

#[derive(Clone, Copy, Debug, Zeroable)]
struct Cell {
    bits: u32,
    before: u32,
}

impl Starts {
    pub fn new(context: &Context, bounds: &[u32]) -> Result<Starts> {
        let granule_shift = bounds.iter().fold(16, |all, bound| all | bound).trailing_zeros();
        let last = bounds.last().map_or(0, |end| end >> granule_shift);
        let mut column = Column::<Cell>::zeroed(context, last as usize / 32 + 1)?;
        let (cells, mut previous, mut bits) = (&mut column[..], 0, 0);
        for granule in bounds.iter().map(|bound| bound >> granule_shift) {
            // Building the bits in a register spares each bound the wait for the last one's store.
            bits = (bits * u32::from(granule / 32 == previous)) | 1 << (granule % 32);
            previous = granule / 32;
            cells[previous as usize].bits = bits;
        }
        let mut before = 0;
        for cell in cells {
            cell.before = before;
            before += cell.bits.count_ones();
        }
        Ok(Starts { granule_shift, cells: column })
    }

    #[inline(always)]
    pub fn probe(&self, offset: u32, gap: u32, first: u32) -> Probe<'_> {
        // Looking `gap` bytes ahead lands on a new start exactly when `offset` is in a header.
        let granule = (offset + gap) >> self.granule_shift;
        let is_header_if_set = offset >> self.granule_shift != granule;
        Probe {
            cell: &self.cells[granule as usize / 32],
            first,
            bit: (granule % 32) as u8,
            is_header_if_set,
        }
    }
}

/// A lookup with all done but the read that is likely to miss the cache. Finishing many in a row
/// lets their misses overlap.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    cell: &'a Cell,
    first: u32,
    bit: u8,
    is_header_if_set: bool,
}

impl Probe<'_> {
    #[inline(always)]
    pub(super) fn finished(index: u32) -> Self {
        Probe { cell: &Cell { bits: 0, before: 1 }, first: index, bit: 0, is_header_if_set: false }
    }

    #[inline(always)]
    pub fn prefetch(self) {
        machine::prefetch(self.cell);
    }

    #[inline(always)]
    pub fn finish(self) -> Option<u32> {
        let up_to_here = self.cell.bits << (31 - self.bit);
        let in_header = (up_to_here >> 31 == 1) & self.is_header_if_set;
        (!in_header).then_some(self.first + (self.cell.before + up_to_here.count_ones() - 1))
    }
}
