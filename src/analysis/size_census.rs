//! Blocks by class of size, on two sides, such as used and free.

use crate::base::Totals;
use crate::notation::sizes::{self, EXACT, SizeClass};

pub struct SizeCensus {
    /// By size. A bare count is quicker to add to than totals.
    small: Box<[[u64; 2]; EXACT as usize + 1]>,
    large: Vec<[Totals; 2]>,
}

impl SizeCensus {
    pub fn new() -> SizeCensus {
        SizeCensus { small: Box::new([[0; 2]; _]), large: vec![Default::default(); sizes::CLASSES] }
    }

    #[inline(always)]
    pub fn add(&mut self, size: u64, side: bool, count: u64) {
        if size <= EXACT {
            self.small[size as usize][usize::from(side)] += count;
        } else {
            self.large[SizeClass::of(size).index()][usize::from(side)] +=
                Totals { count, bytes: size.saturating_mul(count) };
        }
    }

    /// By [`SizeClass::index`].
    pub fn finish(mut self) -> Vec<[Totals; 2]> {
        for (size, counts) in (0..).zip(*self.small) {
            self.large[SizeClass::of(size).index()] =
                counts.map(|count| Totals { count, bytes: count * size });
        }
        self.large
    }
}
