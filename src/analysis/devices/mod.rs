//! Who holds the memory of devices.
//!
//! A device's block weighs on the host's block that will free it. The host's own paths and dominators
//! then give its retainers, trees and leaks, and the two kinds of bytes are never added.

mod blocks;
mod digest;
mod failures;
mod holdings;
mod keepers;
pub mod tables;

pub use blocks::{Describer, DeviceBlockReport};
pub use digest::DeviceDigest;
pub use holdings::{OnDevices, Standing};
