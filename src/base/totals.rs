//! A count with its bytes, and the signed difference of two.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

/// How many things there are, and how many bytes they take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Totals {
    /// The number of things.
    pub count: u64,
    /// Their size in all.
    pub bytes: u64,
}

/// The difference between two [`Totals`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Change {
    /// The change in number.
    pub count: i64,
    /// The change in size.
    pub bytes: i64,
}

impl Totals {
    #[inline(always)]
    pub(crate) fn one(bytes: u64) -> Totals {
        Totals { count: 1, bytes }
    }

    /// As much of `part` is taken away as there is.
    #[inline(always)]
    pub(crate) fn less(self, part: Totals) -> Totals {
        Totals {
            count: self.count.saturating_sub(part.count),
            bytes: self.bytes.saturating_sub(part.bytes),
        }
    }
}

impl Add for Totals {
    type Output = Totals;

    #[inline(always)]
    fn add(self, other: Totals) -> Totals {
        Totals {
            count: self.count.saturating_add(other.count),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

impl AddAssign for Totals {
    #[inline(always)]
    fn add_assign(&mut self, other: Totals) {
        *self = *self + other;
    }
}

impl AddAssign for Change {
    fn add_assign(&mut self, other: Change) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Totals>>(items: I) -> Totals {
        items.fold(Totals::default(), Add::add)
    }
}

impl Sub for Totals {
    type Output = Change;

    fn sub(self, earlier: Totals) -> Change {
        Change {
            count: self.count.wrapping_sub(earlier.count) as i64,
            bytes: self.bytes.wrapping_sub(earlier.bytes) as i64,
        }
    }
}
