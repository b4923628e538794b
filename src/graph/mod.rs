//! Who points at whom, what is reachable, and what each block keeps alive.

mod anchors;
mod children;
mod device_holders;
mod dominators;
mod doubts;
mod edges;
mod homes;
mod leaks;
mod marking;
mod ownership;
mod reach;
mod referrers;
mod retention;
mod root_finder;
mod roots;
mod scanner;
mod tallies;
mod walk;

pub use anchors::{Anchor, AnchorKind, Holder};
pub use children::{Brood, Children};
pub use device_holders::DeviceHolders;
pub use doubts::{Doubt, Uncertain};
pub use edges::{Edge, Edges, Row};
pub use leaks::{LeakGroup, Leaks};
pub use ownership::{Node, Ownership};
pub use reach::Graph;
pub use referrers::Referrers;
pub use retention::Retention;
pub use root_finder::{RootFinder, static_root};
pub use roots::{Root, Tier};
pub use scanner::{Pointer, Scanner, slices};
