//! Microsoft's mimalloc on 64-bit machines. Its pages are slabs, each with its own free lists.
//! Version 2, which CPython vendors, keeps them in segments; version 3 lists them in a page map.

mod idle;
mod page;
mod page_map;
mod segment;
mod segments;

use super::{Instance, Role};
use crate::base::{Result, Span};
use crate::dump::Dump;

/// Pages are made of slices of this size.
const SLICE: u64 = 64 << 10;

pub fn decode(dump: &Dump, _earlier: &[Instance]) -> Result<Vec<Instance>> {
    if dump.memory.word_size() != 8 {
        return Ok(Vec::new());
    }
    let mut instances = segments::decode(dump)?;
    instances.extend(page_map::decode(dump)?);
    Ok(instances)
}

/// Claims the given spans, and what they leave of `whole` as a reserve.
fn divide(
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
