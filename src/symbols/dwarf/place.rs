//! How debugging entries are read and referred to.

use gimli::{EndianSlice, LittleEndian};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// Where a debugging entry lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub in_supplement: bool,
    pub offset: usize,
}
