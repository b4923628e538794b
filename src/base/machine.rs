//! What the processor can do beyond the baseline of its kind. Each has a plain way to the same result.

/// The words that [`within`] tests at a time.
pub const GROUP: usize = 64;
pub type Word = [u8; 8];
const CACHE_LINE: usize = 64;
/// How far ahead of a pass memory is asked for. The processor's own guesses stop at each page's end.
const LEAD: usize = 2048;
/// How many items ahead a pass asks for the scattered places that it will come to.
pub const SCATTER_LEAD: usize = 32;

/// Asks for memory that will be read soon. Any address will do.
#[inline(always)]
pub fn prefetch<T>(place: *const T) {
    // SAFETY: these instructions are in the baseline, and neither read nor fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast());
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) place, options(nostack, readonly, preserves_flags));
    }
    let _ = place;
}

/// The index may be out of bounds.
#[inline(always)]
pub fn prefetch_item<T>(items: &[T], index: usize) {
    prefetch(items.as_ptr().wrapping_add(index));
}

/// For a pass in address order that has come to `bytes`.
#[inline(always)]
pub fn prefetch_beyond(bytes: &[u8]) {
    prefetch_item(bytes, LEAD);
    prefetch_item(bytes, LEAD + CACHE_LINE);
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

/// Runs a copy of `work` that has wide vectors and counts bits in one instruction, if the processor
/// can. That holds only for what is inlined, so the closure must be `#[inline(always)]` too.
#[inline(always)]
pub fn at_its_best<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has them.
        return unsafe { run(work) };
    }
    work()
}

/// A bit for each word that is among the `len` numbers from `low` on, the first lowest.
#[inline(always)]
pub fn within(words: &[Word; GROUP], low: u64, len: u64) -> u64 {
    let bytes = words.as_flattened();
    (0..bytes.len() / CACHE_LINE).for_each(|line| prefetch_item(bytes, LEAD + line * CACHE_LINE));
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has it.
        return unsafe { within_by_avx2(words, low, len) };
    }
    within_one_by_one(words, low, len)
}

#[inline(always)]
pub fn within_one_by_one(words: &[Word], low: u64, len: u64) -> u64 {
    let mut bits = 0;
    for word in words.iter().rev() {
        bits = bits << 1 | u64::from(u64::from_le_bytes(*word).wrapping_sub(low) < len);
    }
    bits
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn within_by_avx2(words: &[Word; GROUP], low: u64, len: u64) -> u64 {
    use std::arch::x86_64::*;
    // The comparison is signed, so both sides have their top bit turned.
    let [low, len] = [low as i64 ^ i64::MIN, len as i64 ^ i64::MIN];
    let (low, len, mut bits) = (_mm256_set1_epi64x(low), _mm256_set1_epi64x(len), 0);
    for number in 0..GROUP / 4 {
        // SAFETY: it reads four of the words, which need no alignment.
        let four = unsafe { _mm256_loadu_si256(words[4 * number..].as_ptr().cast()) };
        let passed = _mm256_cmpgt_epi64(len, _mm256_sub_epi64(four, low));
        bits |= (_mm256_movemask_pd(_mm256_castsi256_pd(passed)) as u64) << (4 * number);
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn numbers() -> impl Strategy<Value = u64> {
        (0..4u64, -3..3i64).prop_map(|(top, near)| (top << 62).wrapping_add_signed(near))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn both_filters_agree_with_the_definition(
            values in prop::collection::vec(numbers(), GROUP), low in numbers(), len in numbers(),
        ) {
            let words: [Word; GROUP] = std::array::from_fn(|at| values[at].to_le_bytes());
            let expected = (0..GROUP).filter(|at| values[*at].wrapping_sub(low) < len).map(|at| 1 << at).sum::<u64>();
            prop_assert_eq!([within(&words, low, len), within_one_by_one(&words, low, len)], [expected; 2]);
        }
    }
}
