//! A block, and the runs and shards in which blocks are kept.

use std::ops::Range;

use super::AllocId;
use crate::allocators::{Allocator, Run, State};
use crate::base::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub id: AllocId,
    /// Its usable bytes.
    pub span: Span,
    pub state: State,
    pub allocator: Allocator,
}

/// A run with the id of its first block.
pub struct PlacedRun {
    pub run: Run,
    pub first: u32,
    pub allocator: Allocator,
}

impl PlacedRun {
    #[inline(always)]
    pub fn block(&self, index: usize) -> Block {
        let id = AllocId(self.first + index as u32);
        Block {
            id,
            span: self.run.block(index),
            state: self.run.states[index],
            allocator: self.allocator,
        }
    }

    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        (0..self.run.states.len()).map(|index| self.block(index))
    }
}

/// Consecutive runs: one thread's share of a pass over the heap.
#[derive(Clone, Copy)]
pub struct Shard<'a> {
    pub runs: &'a [PlacedRun],
}

impl<'a> Shard<'a> {
    pub fn ids(self) -> Range<usize> {
        let first = self.runs.first().map_or(0, |placed| placed.first as usize);
        first..self.runs.last().map_or(0, |last| last.first as usize + last.run.states.len())
    }

    #[inline]
    pub fn blocks(self) -> impl Iterator<Item = Block> + 'a {
        self.runs.iter().flat_map(PlacedRun::blocks)
    }
}
