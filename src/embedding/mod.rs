//! What the Python binding needs beyond the public library. It may change in any release.
//!
//! All work runs on the caller's rayon pool, and may be asked for from several threads.

mod comparison;
mod opened;
mod reply;
mod rows;
mod variable;

pub use comparison::{Budgets, Input, diff, why};
pub use opened::{Limits, Opened, Settings};
pub use reply::Reply;
pub use rows::{Feed, Rows};
pub use variable::{Key, Outline, Variable};

pub use crate::base::address_space::{STACK, affordable_threads, has_room_for_threads};
pub use crate::base::units::size;
pub use crate::base::{Caveat, own_memory};
pub use crate::capture::{Copier, serve};
pub use crate::cli::{mcp_request, run_with};
pub use crate::render::escape;
pub use crate::render::export::fleet::{SCHEMA_VERSION, Table, VERSION_KEY};
pub use crate::render::export::schema::{Cell, Kind};
