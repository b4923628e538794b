//! Inconsistencies, before it is known whether they are corruption or a thread's unfinished work.

use crate::base::{Addr, Corruption, Span};

pub const HEADER_OVERFLOW: &str = "overflow into header";
pub const DOUBLE_FREE: &str = "double free";
pub const TCACHE_WRITE: &str = "write after free into tcache link";
pub const FASTBIN_WRITE: &str = "write after free into fastbin link";
pub const BIN_WRITE: &str = "write after free into bin link";
pub const FOOTER_WRITE: &str = "write after free into footer";

#[derive(Clone, Debug)]
pub struct Damage {
    pub corruption: Corruption,
    /// The arena whose lock guards what is damaged, if any does.
    pub arena: Option<Addr>,
    /// A thread that was working here has an address from this span in a register.
    pub scene: Span,
}

impl Damage {
    pub fn new(kind: &'static str, block: Addr, detail: String, arena: Option<Addr>) -> Damage {
        // From the block's header to its links.
        let scene = Span::new(block.saturating_sub(16), block.saturating_add(16));
        Damage {
            corruption: Corruption { address: block, kind, detail, suspect: None },
            arena,
            scene,
        }
    }

    pub fn suspecting(mut self, neighbour: Option<Addr>) -> Damage {
        self.corruption.suspect = neighbour;
        self.scene.start = neighbour.map_or(self.scene.start, |block| block.saturating_sub(16));
        self
    }
}
