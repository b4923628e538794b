//! Mappings with their owner.

use super::leads::Lead;
use super::paths::Path;
use super::share::Share;

/// The mappings of one use that one shape of path holds.
#[derive(Clone, Debug)]
pub struct Owned {
    pub usage: String,
    /// `None` for those that no block points at.
    pub owner: Option<Path>,
    pub share: Share,
    /// Without an owner: what its pages hold, and the size of the pieces that it seems to be made of.
    pub lead: Lead,
    pub piece: Option<u64>,
}
