//! What each object refers to: one walk, and the graph's edges that come from it.

mod containers;
mod edges;
mod frames;
mod suspended;
mod walk;
