//! Tests made a word at a time, without the branches that a processor could not predict.

use std::ops::Range;

use super::BitSet;

pub const WORD: usize = usize::BITS as usize;

/// A bit for each of [`WORD`] flags, the first lowest.
#[inline(always)]
pub fn pack(flags: &[bool; WORD]) -> usize {
    /// Multiplying by it brings the lowest bits of eight bytes together in the top one.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut bits = 0;
    for (number, eight) in bytemuck::cast_slice::<_, u8>(flags).as_chunks().0.iter().enumerate() {
        bits |= ((u64::from_le_bytes(*eight).wrapping_mul(GATHER) >> 56) as usize) << (8 * number);
    }
    bits
}

/// The bits of a set for 1 to [`WORD`] indexes, the first lowest.
#[inline(always)]
pub fn part(set: &BitSet, indexes: Range<usize>) -> usize {
    let (words, at) = (set.as_slice(), indexes.start / WORD);
    let both = (*words.get(at + 1).unwrap_or(&0) as u128) << WORD | words[at] as u128;
    (both >> (indexes.start % WORD)) as usize & usize::MAX >> (WORD - indexes.len())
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

/// Adds the members of `other`, each higher by `offset`.
pub fn insert_all(set: &mut BitSet, offset: usize, other: &BitSet) {
    let (words, mut carried) = (&mut set.as_mut_slice()[offset / WORD..], 0);
    for (word, more) in words.iter_mut().zip(other.as_slice().iter().chain([&0])) {
        let both = (*more as u128) << (offset % WORD);
        *word |= both as usize | std::mem::replace(&mut carried, (both >> WORD) as usize);
    }
}

/// The members of a set that are in a range.
pub fn ones_in(set: &BitSet, range: Range<usize>) -> impl Iterator<Item = usize> {
    // A set may be shorter than the heap.
    let end = range.end.min(set.len());
    let starts = (range.start..end).step_by(WORD);
    starts.flat_map(move |start| {
        Ones(part(set, start..end.min(start + WORD)) as u64).map(move |bit| start + bit)
    })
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn words_at_a_time_agree_with_bits_at_a_time(
            flags in prop::collection::vec(any::<bool>(), WORD..300), offset in 0..200usize, len in 1..=WORD,
        ) {
            let members = || (0..flags.len()).filter(|at| flags[*at]);
            let mut set = BitSet::with_capacity(offset + flags.len());
            insert_all(&mut set, offset, &members().collect());
            prop_assert!(set.ones().eq(members().map(|at| at + offset)));
            let first = members().take_while(|at| *at < len);
            prop_assert!(Ones(part(&set, offset..offset + len) as u64).eq(first.clone()));
            prop_assert!(ones_in(&set, offset..offset + len).eq(first.map(|at| at + offset)));
            prop_assert_eq!(pack(flags.first_chunk().unwrap()), part(&set, offset..offset + WORD));
            let ranks = Ranks::new(&set);
            prop_assert!(set.ones().enumerate().all(|(rank, member)| ranks.of(member) == rank));
        }
    }
}
