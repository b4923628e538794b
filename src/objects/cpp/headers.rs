//! The parts of libstdc++'s containers that lie in their owner, recognised by their own words.
//!
//! Nothing here follows a pointer, so that most words of a heap are dismissed without a cache miss.

use crate::base::{Addr, Span};
use crate::dump::View;

/// The most characters that fit inside a `std::string` itself.
pub const SHORT_STRING: u64 = 15;
const SMALLEST_DEQUE_MAP: u64 = 8;
const LOAD_FACTORS: std::ops::RangeInclusive<f32> = 0.001..=1000.0;
/// In a hash table, the words before `_M_before_begin` and before `_M_single_bucket`.
pub const FIRST_NODE_FIELD: u64 = 2;
pub const SINGLE_BUCKET_FIELD: u64 = 6;
/// The words before the characters of a copy-on-write string: length, capacity and references.
pub const COW_HEADER: u64 = 3;
/// The words of a tree node, or of a tree's header: colour, parent, left and right.
pub const TREE_LINKS: u64 = 4;
pub const LIST_LINKS: u64 = 2;

#[inline(always)]
pub fn words<const N: usize>(view: View<'_>, at: Addr) -> Option<[u64; N]> {
    let bytes = view.slice(at, N as u64 * view.word_size)?;
    Some(if view.word_size == 8 {
        std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
    } else {
        std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]).into())
    })
}

/// Whether an allocator could have answered a request for `bytes` with this block.
#[inline]
pub fn fits(bytes: u64, block: Span) -> bool {
    // glibc rounds up and keeps remainders too small to split; size classes are a quarter apart.
    const LEAST_SLACK: u64 = 40;
    bytes <= block.len() && block.len() - bytes <= LEAST_SLACK.max(block.len() / 4)
}

#[derive(Clone, Copy)]
pub struct Vector {
    pub live: u64,
    pub capacity: u64,
}

impl Vector {
    #[inline]
    pub fn parse([begin, end, limit]: [u64; 3]) -> Option<Vector> {
        (begin <= end && end <= limit && begin < limit)
            .then(|| Vector { live: end - begin, capacity: limit - begin })
    }
}

/// A `std::string` of the C++11 ABI whose characters are in a block of their own.
#[derive(Clone, Copy)]
pub struct LongString {
    pub len: u64,
    /// With the final NUL.
    pub bytes: u64,
}

impl LongString {
    #[inline]
    pub fn parse([_, len, capacity]: [u64; 3]) -> Option<LongString> {
        (len <= capacity && capacity >= SHORT_STRING)
            .then(|| LongString { len, bytes: capacity.saturating_add(1) })
    }
}

#[derive(Clone, Copy)]
pub struct HashTable {
    pub address: Addr,
    pub buckets: Span,
    pub first: Addr,
    pub count: u64,
}

impl HashTable {
    #[inline]
    pub fn parse(view: View<'_>, address: Addr) -> Option<HashTable> {
        let [buckets, bucket_count, first, count, load_factor] = words(view, address)?;
        let is_table = LOAD_FACTORS.contains(&f32::from_bits(load_factor as u32))
            && bucket_count > 0
            && (first == 0) == (count == 0);
        let buckets = Span::sized(buckets, bucket_count.checked_mul(view.word_size)?);
        is_table.then_some(HashTable { address, buckets, first, count })
    }
}

/// One end of a deque.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub position: Addr,
    pub block: Span,
    /// The slot of the map that points at `block`.
    pub slot: Addr,
}

#[derive(Clone, Copy)]
pub struct Deque {
    pub map: Span,
    pub front: Cursor,
    pub back: Cursor,
}

impl Deque {
    #[inline]
    pub fn parse(view: View<'_>, address: Addr) -> Option<Deque> {
        let [map, slots, ends @ ..] = words::<10>(view, address)?;
        let map = Span::sized(map, slots.checked_mul(view.word_size)?);
        let cursor = |[position, first, last, slot]: [u64; 4]| {
            let block = Span::new(first, last);
            (map.contains(slot) && block.contains(position)).then_some(Cursor {
                position,
                block,
                slot,
            })
        };
        let (front, back) = (cursor(ends.as_chunks().0[0])?, cursor(ends.as_chunks().0[1])?);
        let is_deque = slots >= SMALLEST_DEQUE_MAP
            && (front.slot, front.position) <= (back.slot, back.position)
            && front.block.len() == back.block.len();
        is_deque.then_some(Deque { map, front, back })
    }
}
