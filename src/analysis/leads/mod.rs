//! Leads for memory that has no name: what its blocks point at, what text they hold, and which
//! leaks have one cause.

mod classes;
mod clusters;
mod cycles;
mod gather;
mod lead;
mod text;
mod traces;

pub use clusters::{Cluster, HeadKind, clusters, grown};
pub use cycles::Cycle;
pub use gather::ClueGatherer;
pub use lead::{Clues, Lead, Name};
pub use text::{from_pointer, sample_of, text_in};
