//! Tests made a word at a time, without the branches that a processor could not predict.

use std::ops::Range;

use super::BitSet;

pub const WORD: usize = usize::BITS as usize;

/// A bit for each of at most [`WORD`] indexes, the first lowest.
#[inline(always)]
pub fn pack(indexes: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    let mut bits = 0;
    for index in indexes.rev() {
        bits = bits << 1 | usize::from(test(index));
    }
    bits
}

/// The places of the bits that are set, the lowest first.
pub struct Ones(pub u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then_some(self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

/// As [`BitSet::contains`], on the words of a set.
#[inline(always)]
pub fn has(words: &[usize], index: usize) -> bool {
    words.get(index / WORD).is_some_and(|word| word >> (index % WORD) & 1 != 0)
}

/// The members of a set that are in a range.
pub fn ones_in(set: &BitSet, range: Range<usize>) -> impl Iterator<Item = usize> {
    let words = (range.start / WORD..range.end.div_ceil(WORD)).map(|at| (at, set.as_slice()[at]));
    let ones = words.flat_map(|(at, word)| Ones(word as u64).map(move |bit| at * WORD + bit));
    ones.filter(move |member| range.contains(member))
}

/// Numbers the members of a set from 0.
pub struct Ranks<'a> {
    words: &'a [usize],
    before: Vec<u32>,
}

impl Ranks<'_> {
    pub fn new(set: &BitSet) -> Ranks<'_> {
        let count =
            |all: &mut u32, word: &usize| Some(std::mem::replace(all, *all + word.count_ones()));
        Ranks { words: set.as_slice(), before: set.as_slice().iter().scan(0, count).collect() }
    }

    #[inline(always)]
    pub fn of(&self, member: usize) -> usize {
        let lower = self.words[member / WORD] & ((1 << (member % WORD)) - 1);
        (self.before[member / WORD] + lower.count_ones()) as usize
    }
}
