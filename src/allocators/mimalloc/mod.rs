//! Microsoft's mimalloc on 64-bit machines. Its pages are slabs, each with its own free lists.
//! Version 2, which CPython vendors, keeps them in segments; version 3 lists them in a page map.

mod idle;
mod page;
mod page_map;
mod segment;
mod segments;
mod slices;

use super::Instance;
use crate::base::Result;
use crate::dump::Dump;

pub fn decode(dump: &Dump, _earlier: &[Instance]) -> Result<Vec<Instance>> {
    if dump.memory.word_size() != 8 {
        return Ok(Vec::new());
    }
    let mut instances = segments::decode(dump)?;
    instances.extend(page_map::decode(dump)?);
    Ok(instances)
}
