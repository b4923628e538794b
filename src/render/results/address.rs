//! An address in a result.

use serde::{Serialize, Serializer};

use crate::base::Addr;

/// Written as a string, since many readers of JSON would round so large a number.
#[derive(Clone, Copy)]
pub struct Address(pub Addr);

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}
