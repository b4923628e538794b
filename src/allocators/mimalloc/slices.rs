//! What the memory of every version is cut into, and how it is claimed.

use crate::allocators::{Instance, Role};
use crate::base::Span;

/// Pages are made of slices of this size.
pub const SLICE: u64 = 64 << 10;

/// Claims the given spans, and what they leave of `whole` as a reserve.
pub fn divide(
    instance: &mut Instance,
    whole: &[Span],
    pages: Vec<Span>,
    metadata: Vec<Span>,
    unsound: Vec<Span>,
) {
    let known = Span::merge([&pages[..], &metadata, &unsound].concat());
    let reserve = whole.iter().flat_map(|span| span.subtract(&known)).collect();
    instance.claim(pages, "mimalloc pages", Role::Blocks);
    instance.claim(metadata, "mimalloc metadata", Role::Metadata);
    instance.claim(unsound, "mimalloc memory, not decoded", Role::Undecoded);
    instance.claim(reserve, "mimalloc unused or purged pages", Role::Reserve);
}
