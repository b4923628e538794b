//! The tensors that the nodes of a graph have saved for the backward pass.
//!
//! Each class of node has its own members, so a `SavedVariable` is known by its shape: a tensor and
//! two null words. An empty one has a static tensor.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tensor::WORD;
use crate::base::{Addr, Span};
use crate::heap::{AllocId, Block};
use crate::objects::ProcessImage;

/// The Python object of a custom function, which has its saved tensors.
const CONTEXT_SIZES: std::ops::Range<u64> = 160..1024;

pub(super) struct FoundNode {
    pub id: AllocId,
    pub address: Addr,
    /// What follows the members that all nodes start with.
    pub rest: Span,
}

pub(super) struct SavedTensors<'a> {
    pub image: &'a ProcessImage,
    pub is_tensor: &'a dyn Fn(Addr) -> bool,
}

/// The block of the object that a node has, if that points back at it.
pub(super) fn context_of(image: &ProcessImage, node: Addr, rest: Span) -> Option<Block> {
    let memory = &image.dump.memory;
    memory.words(rest).filter_map(|(_, word)| Some((word, image.heap.block_at(word)?))).find_map(
        |(word, block)| {
            // Python's objects have the collector's links before them.
            let fits = word > block.span.start
                && !block.span.contains(node)
                && CONTEXT_SIZES.contains(&block.span.len());
            (fits && !block.state.is_free() && memory.words(block.span).any(|it| it.1 == node))
                .then_some(block)
        },
    )
}

impl SavedTensors<'_> {
    /// `leaves` has the tensor of each node that accumulates a gradient.
    pub fn find(
        &self,
        nodes: &[FoundNode],
        leaves: &FxHashMap<Addr, Addr>,
    ) -> Vec<(AllocId, Addr)> {
        let (memory, offsets) = (&self.image.dump.memory, self.offsets(nodes));
        let (mut found, mut vectors) = (Vec::new(), FxHashSet::default());
        for &FoundNode { id, address, rest } in nodes {
            if let Some(leaf) =
                leaves.get(&address).filter(|leaf| memory.words(rest).any(|it| it.1 == **leaf))
            {
                found.push((id, *leaf));
                continue;
            }
            let own = offsets.get(&self.word(address)).into_iter().flatten();
            let own = own.filter_map(|offset| self.tensor_at(address.saturating_add(*offset)));
            let context = context_of(self.image, address, rest).map(|block| block.span);
            let lists =
                memory.words(context.unwrap_or(rest)).filter_map(|(at, _)| self.vector_at(at));
            let lists = lists.filter(|vector| vectors.insert(vector.start));
            let listed =
                lists.flat_map(|it| memory.words(it)).filter_map(|(at, _)| self.tensor_at(at));
            found.extend(own.chain(listed).map(|tensor| (id, tensor)));
        }
        found
    }

    /// By vtable: the offsets at which every node of the class has one.
    fn offsets(&self, nodes: &[FoundNode]) -> FxHashMap<Addr, Vec<u64>> {
        let mut offsets = FxHashMap::<Addr, Vec<u64>>::default();
        for node in nodes {
            let all = || {
                self.image.dump.memory.words(node.rest).map(|(at, _)| at - node.address).collect()
            };
            let known = offsets.entry(self.word(node.address)).or_insert_with(all);
            known.retain(|offset| self.is_variable(node.address.saturating_add(*offset)));
        }
        offsets
    }

    fn word(&self, address: Addr) -> u64 {
        self.image.dump.memory.word(address).unwrap_or(0)
    }

    fn is_variable(&self, address: Addr) -> bool {
        let tensor = self.word(address);
        (self.is_tensor)(tensor) || self.image.dump.module_at(tensor).is_some()
    }

    fn tensor_at(&self, address: Addr) -> Option<Addr> {
        let [tensor, first, second] =
            [0, 1, 2].map(|at| self.word(address.saturating_add(at * WORD)));
        (first == 0 && second == 0 && (self.is_tensor)(tensor)).then_some(tensor)
    }

    /// The elements of a `std::vector` of them.
    fn vector_at(&self, address: Addr) -> Option<Span> {
        let [start, end, limit] = [0, 1, 2].map(|at| self.word(address.saturating_add(at * WORD)));
        let block = self
            .image
            .heap
            .block_at(start)
            .filter(|it| !it.state.is_free() && it.span.start == start)?;
        (start < end && end <= limit && limit <= block.span.end && self.is_variable(start))
            .then(|| Span::new(start, end))
    }
}
