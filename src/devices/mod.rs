//! The memory of GPUs, from the books that their allocators keep on the host.
//!
//! A device's addresses are only ever compared. They are never read, and are in no table of the host's.

mod all;
mod c10;
mod device;

pub use all::Devices;
pub use c10::decode;
pub use device::{Device, DeviceBlock, DeviceState, Segment, Statistics};
