//! The memory of GPUs, from the books that their allocators keep on the host.
//!
//! A device's addresses are only ever compared. They are never read, and are in no table of the host's.

mod c10;
mod device;

pub use device::{Device, DeviceBlock, DeviceState, Segment, Statistics};

use crate::base::{Addr, Caveat, Error, Result};
use crate::dump::Dump;
use crate::heap::Heap;

#[derive(Debug, Default)]
pub struct Devices {
    /// Those that have memory, by their number.
    pub all: Vec<Device>,
    /// Some device has memory that is not among them.
    pub has_undecoded: bool,
    pub caveats: Vec<Caveat>,
    /// What was recognised and how, for `describe allocators`.
    pub facts: Vec<String>,
}

impl Devices {
    pub fn new(dump: &Dump, heap: &Heap) -> Result<Devices> {
        c10::decode(dump, heap)
    }

    /// By its name, or its number alone. `cuda` is the first, as it is to PyTorch.
    pub fn named(&self, name: &str) -> Result<&Device> {
        let lower = name.to_lowercase();
        let wanted = if lower == "cuda" { "0" } else { lower.trim_start_matches("cuda:") };
        self.all.iter().find(|it| it.number.to_string() == wanted).ok_or_else(|| {
            let names: Vec<&str> = self.all.iter().map(|it| it.name.as_str()).collect();
            Error::command(match names.is_empty() {
                true => format!("there is no device `{name}`: the core has no device memory that heapcore can read"),
                false => format!("there is no device `{name}` with memory; the core has {}", names.join(", ")),
            })
        })
    }

    pub fn block_at(&self, address: Addr) -> Option<(&Device, usize)> {
        self.all.iter().find_map(|device| Some((device, device.find(address)?)))
    }
}
