//! All allocators' blocks as one table in address order, and the use of every other range.

mod block;
mod directory;
mod id;
mod nesting;
mod ranges;
mod stacks;

use std::ops::Range;
use std::sync::OnceLock;

pub use block::{Block, PlacedRun, Shard};
use directory::Directory;
pub use id::AllocId;
pub use ranges::{
    MAPPED_FILE, Ranges, Region, SHARED_MEMORY, Usage, is_shared_memory, unclaimed_bytes,
};
pub use stacks::{Stack, StackKind, blanked_stacks};

use crate::allocators::{Allocator, Instance, Probe};
use crate::base::bits::{WORD, pack};
use crate::base::{Addr, BitSet, Caveat, Context, Error, Result, Span, parallel};

pub struct Heap {
    runs: Vec<PlacedRun>,
    len: u32,
    directory: OnceLock<Directory>,
    /// The run that has each multiple of [`IDS_IN_A_STEP`].
    steps: Vec<u32>,
    /// What the decoders reported, less their runs.
    pub instances: Vec<Instance>,
    /// Blocks that host another allocator's runs. They have no id, so no byte counts twice.
    pub containers: Vec<Span>,
}

/// Shards do not depend on the number of threads, so neither does any answer.
const SHARD_BYTES: u64 = 4 << 20;

const IDS_IN_A_STEP: usize = 1 << 10;

/// It is given a run with some indexes in it, and sets a flag for each.
type Test<'a> = &'a (dyn Fn(&PlacedRun, Range<usize>, &mut [bool]) + Sync);

impl Heap {
    pub fn new(context: &Context, mut instances: Vec<Instance>) -> Result<Heap> {
        let (mut runs, containers) = nesting::flatten(context, &mut instances)?;
        let (mut len, mut steps) = (0u32, Vec::new());
        for (number, placed) in (0..).zip(&mut runs) {
            placed.first = len;
            len = u32::try_from(placed.run.states.len() + len as usize)
                .ok()
                .filter(|len| *len <= AllocId::LIMIT)
                .ok_or_else(|| {
                    Error::Resource(format!(
                        "the heap has over {} blocks, the limit",
                        AllocId::LIMIT
                    ))
                })?;
            steps.resize((len as usize).div_ceil(IDS_IN_A_STEP), number);
        }
        steps.push(runs.len().saturating_sub(1) as u32);
        Ok(Heap { runs, len, directory: OnceLock::new(), steps, instances, containers })
    }

    /// The number of blocks, used or free.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn runs(&self) -> &[PlacedRun] {
        &self.runs
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        Shard { runs: &self.runs }.blocks()
    }

    /// Each run that has some of these ids, with their indexes in it.
    pub fn runs_in(&self, ids: Range<usize>) -> impl Iterator<Item = (&PlacedRun, Range<usize>)> {
        let first = self.runs.partition_point(|placed| placed.first as usize <= ids.start);
        let runs = self.runs[first.saturating_sub(1)..].iter();
        runs.take_while(move |placed| (placed.first as usize) < ids.end).map(move |placed| {
            let (first, len) = (placed.first as usize, placed.run.states.len());
            (placed, ids.start.saturating_sub(first)..len.min(ids.end - first))
        })
    }

    /// The blocks, used or free, that overlap `span`.
    pub fn blocks_in(&self, span: Span) -> impl Iterator<Item = Block> {
        let first = self.runs.partition_point(|placed| placed.run.span().end <= span.start);
        let runs = self.runs[first..].iter().take_while(move |it| it.run.span().start < span.end);
        runs.flat_map(move |placed| {
            let from = placed.run.find(span.start).unwrap_or(0);
            let blocks = (from..placed.run.states.len()).map(|index| placed.block(index));
            blocks.take_while(move |block| block.span.start < span.end)
        })
        .filter(move |block| block.span.overlaps(span))
    }

    /// From the first block to the end of the last.
    pub fn extent(&self) -> Span {
        let ends = self.runs.first().zip(self.runs.last());
        ends.map_or_else(Span::default, |(low, high)| {
            Span::new(low.run.span().start, high.run.span().end)
        })
    }

    /// The ids of the blocks that pass a test.
    pub fn select(&self, test: Test<'_>) -> BitSet {
        const WORDS: usize = 1 << 8;
        let mut selected = BitSet::with_capacity(self.len());
        parallel::map(selected.as_mut_slice().chunks_mut(WORDS).enumerate(), |(number, words)| {
            let (start, mut flags) = (number * WORDS * WORD, [false; WORDS * WORD]);
            for (placed, indexes) in self.runs_in(start..start + words.len() * WORD) {
                let ids = placed.ids(indexes.clone());
                test(placed, indexes, &mut flags[ids.start - start..ids.end - start]);
            }
            words.iter_mut().zip(flags.as_chunks().0).for_each(|(word, flags)| *word = pack(flags));
        });
        selected
    }

    /// The blocks of a set of ids, in address order.
    pub fn blocks_of<'a>(
        &'a self,
        ids: impl Iterator<Item = usize> + 'a,
    ) -> impl Iterator<Item = Block> + 'a {
        let mut runs = self.runs.as_slice();
        ids.map(move |id| {
            if runs.get(1).is_some_and(|next| next.first as usize <= id) {
                runs = &runs[runs.partition_point(|placed| placed.first as usize <= id) - 1..];
            }
            runs[0].block(id - runs[0].first as usize)
        })
    }

    /// All runs, in order, in shares of about equal bytes.
    pub fn shards(&self) -> Vec<Shard<'_>> {
        let mut bytes = 0u64;
        let ends_shard = |placed: &PlacedRun| {
            bytes = bytes.saturating_add(placed.run.span().len());
            let full = bytes >= SHARD_BYTES;
            if full {
                bytes = 0;
            }
            full
        };
        self.runs.split_inclusive(ends_shard).map(|runs| Shard { runs }).collect()
    }

    /// Cuts a column with an entry for each block into the parts that belong to each shard.
    pub fn shards_with<'a, T>(&self, mut column: &'a mut [T]) -> Vec<(Shard<'_>, &'a mut [T])> {
        let mut part =
            |shard: Shard<'_>| column.split_off_mut(..shard.ids().len()).unwrap_or_default();
        self.shards().into_iter().map(|shard| (shard, part(shard))).collect()
    }

    #[inline]
    pub fn run_of(&self, id: AllocId) -> &PlacedRun {
        let step = id.index() / IDS_IN_A_STEP;
        let near = &self.runs[self.steps[step] as usize..=self.steps[step + 1] as usize];
        &near[near.partition_point(|placed| placed.first <= id.0) - 1]
    }

    #[inline]
    pub fn block(&self, id: AllocId) -> Block {
        let placed = self.run_of(id);
        placed.block((id.0 - placed.first) as usize)
    }

    /// The id of the block, used or free, that holds `address`.
    #[inline(always)]
    pub fn find(&self, address: Addr) -> Option<AllocId> {
        self.probe(address)?.finish().map(AllocId)
    }

    /// The ids of the blocks that are not free.
    pub fn used(&self) -> BitSet {
        self.select(&|placed, indexes, flags| {
            for (flag, state) in flags.iter_mut().zip(&placed.run.states[indexes]) {
                *flag = !state.is_free();
            }
        })
    }

    /// Begins [`Heap::find`].
    #[inline(always)]
    pub fn probe(&self, address: Addr) -> Option<Probe<'_>> {
        let placed = self.run_near(address)?;
        placed.run.probe(address, placed.first)
    }

    /// The block, used or free, that holds `address`.
    #[inline(always)]
    pub fn block_at(&self, address: Addr) -> Option<Block> {
        let placed = self.run_near(address)?;
        Some(placed.block(placed.run.find(address)?))
    }

    #[inline(always)]
    pub fn used_block_at(&self, address: Addr) -> Option<Block> {
        self.block_at(address).filter(|block| !block.state.is_free())
    }

    /// Whether `allocator` has any blocks.
    pub fn has(&self, allocator: Allocator) -> bool {
        self.runs.iter().any(|placed| placed.allocator == allocator)
    }

    #[inline(always)]
    fn run_near(&self, address: Addr) -> Option<&PlacedRun> {
        self.directory.get().unwrap_or_else(|| self.build_directory()).find(&self.runs, address)
    }

    #[cold]
    fn build_directory(&self) -> &Directory {
        self.directory.get_or_init(|| Directory::new(&self.runs))
    }

    pub fn caveats(&self) -> impl Iterator<Item = &Caveat> {
        self.instances.iter().flat_map(|instance| &instance.caveats)
    }
}
