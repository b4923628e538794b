//! Guesses where a module ends when the core lacks its headers.

use crate::base::{Addr, Span};
use crate::dump::Memory;

/// Code, constants, relocated constants and the gaps between them.
const MAPPINGS_BEFORE_DATA: usize = 8;

/// The end of the first writable mapping from `address` on.
pub(super) fn data_end(memory: &Memory, address: Addr) -> Option<Addr> {
    let mut mappings = memory.mappings_in(Span::new(address, Addr::MAX)).take(MAPPINGS_BEFORE_DATA);
    mappings.find(|mapping| mapping.permissions.write).map(|mapping| mapping.span.end)
}
