//! The blocks of all arenas in address order, while their states are still being settled.

use crate::allocators::{Run, State};
use crate::base::{Addr, Order, Span};

pub struct Blocks {
    pub runs: Vec<Run>,
    starts: Vec<Addr>,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub span: Span,
    pub state: State,
    pub arena: Addr,
}

impl Block {
    #[inline(always)]
    pub fn of(run: &Run, index: usize) -> Block {
        Block { span: run.block(index), state: run.states[index], arena: run.arena }
    }
}

impl Blocks {
    pub fn new(mut runs: Vec<Run>) -> Blocks {
        runs.order_by_key(|run| run.span().start);
        Blocks { starts: runs.iter().map(|run| run.span().start).collect(), runs }
    }

    /// The index of the last run that starts at or before `address`, and the offset from its start.
    #[inline]
    pub fn run_at(&self, address: Addr) -> Option<(usize, u64)> {
        let index = self.starts.partition_point(|start| *start <= address).checked_sub(1)?;
        Some((index, address - self.starts[index]))
    }

    pub fn holding(&self, address: Addr) -> Option<Block> {
        let run = &self.runs[self.run_at(address)?.0];
        Some(Block::of(run, run.find(address)?))
    }

    pub fn starting_at(&self, address: Addr) -> Option<Block> {
        self.holding(address).filter(|block| block.span.start == address)
    }
}
