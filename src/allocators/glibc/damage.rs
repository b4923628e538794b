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
    /// A thread that was working here has an address from one of these in a register.
    pub scenes: Vec<Span>,
}

impl Damage {
    pub fn new(kind: &'static str, block: Addr, detail: String, arena: Option<Addr>) -> Damage {
        let corruption = Corruption { address: block, kind, detail, suspect: None };
        Damage { corruption, arena, scenes: Vec::new() }.near(Span::sized(block, 0))
    }

    /// Adds `blocks` to the scenes, with the header before them and the one after them.
    pub fn near(mut self, blocks: Span) -> Damage {
        const HEADER: u64 = 16;
        let (start, end) = (blocks.start.saturating_sub(HEADER), blocks.end.saturating_add(HEADER));
        self.scenes.push(Span::new(start, end));
        self
    }

    pub fn suspecting(mut self, neighbour: Option<Addr>) -> Damage {
        self.corruption.suspect = neighbour;
        neighbour.into_iter().fold(self, |damage, block| damage.near(Span::sized(block, 0)))
    }
}
