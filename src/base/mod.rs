//! Vocabulary and plumbing that every stage shares.

pub mod address_space;
pub mod bits;
pub mod budget;
pub mod cancel;
mod chain;
mod column;
mod error;
mod finding;
pub mod output;
pub mod progress;
mod span;
mod totals;
pub mod units;

pub use chain::chain;
pub use column::Column;
pub use error::{Error, Result};
pub use finding::{Corruption, Finding, Soundness};
pub use fixedbitset::FixedBitSet as BitSet;
pub use span::{Addr, Span, align_down, align_up};
pub use totals::{Change, Totals};
