//! Memory as the kernel counts it.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resident {
    pub rss: u64,
    /// Each page of `rss` divided by the number of processes that have it.
    pub pss: u64,
    /// The part of `rss` that no other process has.
    pub private: u64,
    /// Beside `rss`.
    pub swap: u64,
}

impl Resident {
    pub fn shared(self) -> u64 {
        self.rss.saturating_sub(self.private)
    }

    /// In memory or in swap.
    pub fn held(self) -> u64 {
        self.rss.saturating_add(self.swap)
    }

    /// As much of `part` is taken away as there is.
    pub fn less(self, part: Resident) -> Resident {
        self.with(part, u64::saturating_sub)
    }

    fn with(self, other: Resident, combine: fn(u64, u64) -> u64) -> Resident {
        Resident {
            rss: combine(self.rss, other.rss),
            pss: combine(self.pss, other.pss),
            private: combine(self.private, other.private),
            swap: combine(self.swap, other.swap),
        }
    }
}

impl Add for Resident {
    type Output = Resident;

    fn add(self, other: Resident) -> Resident {
        self.with(other, u64::saturating_add)
    }
}

impl AddAssign for Resident {
    fn add_assign(&mut self, other: Resident) {
        *self = *self + other;
    }
}

impl Sum for Resident {
    fn sum<I: Iterator<Item = Resident>>(items: I) -> Resident {
        items.fold(Resident::default(), Add::add)
    }
}
