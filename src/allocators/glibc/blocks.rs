//! The blocks of all arenas in address order, while their states are still being settled.

use rayon::prelude::*;

use crate::allocators::{Run, State};
use crate::base::{Addr, Span};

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
    pub fn of(run: &Run, index: usize) -> Block {
        Block { span: run.block(index), state: run.states[index], arena: run.arena }
    }
}

impl Blocks {
    pub fn new(mut runs: Vec<Run>) -> Blocks {
        runs.sort_by_key(|run| run.span().start);
        Blocks { starts: runs.iter().map(|run| run.span().start).collect(), runs }
    }

    /// The index of the last run that starts at or before `address`.
    #[inline]
    pub fn run_at(&self, address: Addr) -> Option<usize> {
        self.starts.partition_point(|start| *start <= address).checked_sub(1)
    }

    pub fn holding(&self, address: Addr) -> Option<Block> {
        let run = &self.runs[self.run_at(address)?];
        Some(Block::of(run, run.search(address)?))
    }

    pub fn starting_at(&self, address: Addr) -> Option<Block> {
        self.holding(address).filter(|block| block.span.start == address)
    }

    /// What `inspect` makes of each block that is `wanted`, in address order.
    pub fn filter_map<T: Send>(
        &self,
        wanted: impl Fn(State, u64) -> bool + Sync,
        inspect: impl Fn(Block) -> Option<T> + Sync,
    ) -> Vec<T> {
        let of_run = |run: &Run| {
            let is_wanted = |index: &usize| wanted(run.states[*index], run.block(*index).len());
            let chosen = (0..run.states.len()).filter(is_wanted);
            chosen.filter_map(|index| inspect(Block::of(run, index))).collect::<Vec<_>>()
        };
        self.runs.par_iter().flat_map_iter(of_run).collect()
    }
}
