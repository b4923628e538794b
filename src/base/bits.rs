//! Tests made a word at a time, without the branches that a processor could not predict.

use std::ops::Range;

pub const WORD: usize = usize::BITS as usize;

/// A bit for each of at most [`WORD`] indexes, the first lowest.
#[inline]
pub fn pack(indexes: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    indexes.rev().fold(0, |bits, index| bits << 1 | usize::from(test(index)))
}

/// As [`Iterator::filter`].
#[inline]
pub fn filter(indexes: Range<usize>, test: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    indexes.clone().step_by(WORD).flat_map(move |first| {
        let mut bits = pack(first..indexes.end.min(first + WORD), &test);
        std::iter::from_fn(move || {
            let lowest = (bits != 0).then(|| first + bits.trailing_zeros() as usize);
            bits &= bits.wrapping_sub(1);
            lowest
        })
    })
}
