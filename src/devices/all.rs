//! The devices of one process.

use super::device::Device;
use crate::base::{Addr, Caveat, Error, Result};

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
