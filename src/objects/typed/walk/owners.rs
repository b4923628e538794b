//! Which of two pointers to a block has the better claim to own it.

use super::state::Walk;
use crate::base::{Addr, Span};
use crate::declared::{REGISTERS, Strength};
use crate::heap::{Block, Usage};
use crate::objects::typed::claims::Claim;

/// So many owners above a block are searched for that block itself.
const MOST_OWNERS_SEARCHED: usize = 64;

impl Walk<'_> {
    /// Whether a claim replaces the one that the block has.
    pub(super) fn is_firmer(&self, claim: Claim, block: Block) -> bool {
        let Some(known) = self.typing.claim(block.id) else { return true };
        // A value that was moved leaves a copy in its frame.
        let is_moved = || {
            claim.strength > Strength::Plain
                && self.is_in_a_frame(known.holder)
                && !self.is_in_a_frame(claim.holder)
        };
        // If the owner is reached only through the block, the way to both must still own.
        let is_below = || {
            let owner = |it: &Block| self.program.used_block(self.typing.claim(it.id)?.holder);
            let above = std::iter::successors(self.program.used_block(claim.holder), owner);
            above.take(MOST_OWNERS_SEARCHED).any(|it| it.id == block.id)
        };
        (claim.strength > known.strength || claim.strength == known.strength && is_moved())
            && !is_below()
    }

    fn is_in_a_frame(&self, address: Addr) -> bool {
        let is_stack = || {
            self.image
                .ranges
                .region_at(address)
                .is_some_and(|it| matches!(it.usage, Usage::Stack(_)))
        };
        address >= REGISTERS
            || is_stack()
                && Span::search(self.image.symbols.thread_blocks(), address, |it| *it).is_none()
    }
}
