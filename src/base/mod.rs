//! Vocabulary and plumbing that every stage shares.

pub mod address_space;
pub mod bits;
mod budget;
mod cancellation;
mod caveat;
mod cgroup;
mod chain;
mod column;
mod context;
mod error;
mod order;
pub mod output;
pub mod parallel;
mod progress;
mod resident;
mod span;
mod spelling;
mod suspension;
mod totals;
pub mod units;

pub use budget::{Budget, Reservation, available_memory};
pub use cancellation::Cancellation;
pub use caveat::{Caveat, Corruption, Soundness};
pub use cgroup::Cgroup;
pub use chain::chain;
pub use column::Column;
pub use context::Context;
pub use error::{Error, Result};
pub use fixedbitset::FixedBitSet as BitSet;
pub use order::Order;
pub use progress::Progress;
pub use resident::Resident;
pub use span::{Addr, Span, align_down, align_up};
pub use spelling::closest;
pub use suspension::Suspension;
pub use totals::{Change, Totals};
