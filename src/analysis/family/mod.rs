//! A process with its children: who they are, what they cost together, and which differ.

mod groups;
mod members;
mod why;

pub use groups::Group;
pub use members::{Family, FamilyCopies, Member, missing};
pub use why::{FamilyPart, FamilyWhy, SMALLEST_LEAK, diagnose, diagnose_by, parts};
