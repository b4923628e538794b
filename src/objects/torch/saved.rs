//! The tensors that the nodes of a graph have saved for the backward pass.
//!
//! Each class of node has its own members, so a `SavedVariable` is known by its shape: a tensor and
//! two null words. An empty one has a static tensor.

use rustc_hash::FxHashMap;

use super::tensor::WORD;
use crate::base::{Addr, Span, parallel};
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
    pub is_tensor: &'a (dyn Fn(Addr) -> bool + Sync),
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
        let offsets = self.offsets(nodes);
        let look = |nodes: &[FoundNode]| {
            nodes.iter().flat_map(|it| self.saved_by(it, &offsets, leaves)).collect()
        };
        let (mut found, mut holders) =
            (parallel::flat_map(parallel::shares(nodes), look), FxHashMap::default());
        // A node may have an old copy of another's vector.
        found.retain(|(id, slot, _)| *holders.entry(*slot).or_insert(*id) == *id);
        found.into_iter().map(|(id, _, tensor)| (id, tensor)).collect()
    }

    /// Each tensor with its node's block and the place of its pointer.
    fn saved_by(
        &self,
        node: &FoundNode,
        offsets: &FxHashMap<Addr, Vec<u64>>,
        leaves: &FxHashMap<Addr, Addr>,
    ) -> Vec<(AllocId, Addr, Addr)> {
        let (memory, &FoundNode { id, address, rest }) = (&self.image.dump.memory, node);
        if let Some(leaf) = leaves.get(&address)
            && let Some((at, _)) = memory.words(rest).find(|it| it.1 == *leaf)
        {
            return vec![(id, at, *leaf)];
        }
        let own = offsets
            .get(&self.word(address))
            .into_iter()
            .flatten()
            .map(|it| address.saturating_add(*it));
        let context = context_of(self.image, address, rest).map_or(rest, |block| block.span);
        let words: Vec<u64> = memory.words(context).map(|(_, word)| word).collect();
        let listed =
            words.array_windows().filter_map(|it| self.vector(*it)).flat_map(|it| memory.words(it));
        own.chain(listed.map(|(at, _)| at))
            .filter_map(|at| Some((id, at, self.tensor_at(at)?)))
            .collect()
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
    fn vector(&self, [start, end, limit]: [u64; 3]) -> Option<Span> {
        let block = (start < end && end <= limit).then(|| self.image.heap.block_at(start))??;
        let is_whole =
            !block.state.is_free() && block.span.start == start && limit <= block.span.end;
        (is_whole && self.is_variable(start)).then(|| Span::new(start, end))
    }
}
