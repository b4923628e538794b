//! A radix table from an address to the run that may hold it.

use super::PlacedRun;
use crate::base::Addr;

const PAGE_SHIFT: u32 = 12;
const REGION_SHIFT: u32 = 26;
const PAGES_PER_REGION: usize = 1 << (REGION_SHIFT - PAGE_SHIFT);
/// No process has heap memory above this.
const ADDRESS_LIMIT: Addr = 1 << 48;
/// Marks a region that one run covers whole, so that a huge block needs no table of pages.
const WHOLE: u32 = 1 << 31;

pub(super) struct Directory {
    /// For each 64 MiB region: 0, `WHOLE` with a run, or 1 + the number of its table of pages.
    regions: Vec<u32>,
    /// For each page: 0, or 1 + the first run that reaches into it.
    pages: Vec<u32>,
}

impl Directory {
    pub fn new(runs: &[PlacedRun]) -> Directory {
        let end = runs.last().map_or(0, |last| last.run.span().end).min(ADDRESS_LIMIT);
        let (mut regions, mut pages) = (vec![0; (end >> REGION_SHIFT) as usize + 1], Vec::new());
        // Going backwards leaves each page with its first run.
        for (number, placed) in runs.iter().enumerate().rev() {
            let span = placed.run.span();
            let (mut start, end) = (span.start, span.end.min(end));
            while start < end {
                let region = &mut regions[(start >> REGION_SHIFT) as usize];
                let stop = end.min(((start >> REGION_SHIFT) + 1) << REGION_SHIFT);
                if stop - start == 1 << REGION_SHIFT {
                    *region = WHOLE | number as u32;
                } else {
                    if *region == 0 {
                        pages.resize(pages.len() + PAGES_PER_REGION, 0);
                        *region = (pages.len() / PAGES_PER_REGION) as u32;
                    }
                    pages[slot(*region, start)..=slot(*region, stop - 1)].fill(number as u32 + 1);
                }
                start = stop;
            }
        }
        Directory { regions, pages }
    }

    /// The first run that ends after `address`, if `address` is in a page that has runs.
    #[inline]
    pub fn find<'a>(&self, runs: &'a [PlacedRun], address: Addr) -> Option<&'a PlacedRun> {
        let first = match *self.regions.get((address >> REGION_SHIFT) as usize)? {
            0 => return None,
            region if region & WHOLE != 0 => region & !WHOLE,
            region => self.pages[slot(region, address)].checked_sub(1)?,
        };
        runs[first as usize..].iter().find(|placed| address < placed.run.span().end)
    }
}

#[inline]
fn slot(region: u32, address: Addr) -> usize {
    (region as usize - 1) * PAGES_PER_REGION + (address >> PAGE_SHIFT) as usize % PAGES_PER_REGION
}
