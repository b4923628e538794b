//! Follows pointers, the surest first, and claims the blocks that agree with them.

mod lists;
mod owners;
mod parts;
mod passing;
mod preload;
mod run;
mod state;

pub use state::Walk;
