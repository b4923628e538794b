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

    #[inline(always)]
    pub fn ids(&self, indexes: Range<usize>) -> Range<usize> {
        self.first as usize + indexes.start..self.first as usize + indexes.end
    }

    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        Shard { runs: std::slice::from_ref(self) }.blocks()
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
        BlockIter { runs: self.runs, index: 0 }
    }
}

/// Written out, since `flat_map` is not inlined and then costs a tenth of `why`.
struct BlockIter<'a> {
    runs: &'a [PlacedRun],
    /// In the first of the runs.
    index: usize,
}

impl Iterator for BlockIter<'_> {
    type Item = Block;

    #[inline(always)]
    fn next(&mut self) -> Option<Block> {
        loop {
            let (placed, later) = self.runs.split_first()?;
            if self.index < placed.run.states.len() {
                self.index += 1;
                return Some(placed.block(self.index - 1));
            }
            (self.runs, self.index) = (later, 0);
        }
    }
}
