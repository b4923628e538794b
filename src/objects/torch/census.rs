//! Finds libtorch's objects, and sets their counts against the references that it knows.
//!
//! A tensor's block is recycled a great many times, so the heap is full of old pointers to it. Where the
//! known references explain a count, all others are left over.

use rustc_hash::{FxHashMap, FxHashSet};

use super::autograd::{GraphNode, Meta};
use super::entries::{Entries, Role, Tie};
use super::saved::{FoundNode, SavedTensors};
use super::tensor::{Storage, Tensor};
use crate::allocators::Allocator;
use crate::base::{Addr, Result, Span};
use crate::heap::{AllocId, Block};
use crate::objects::{Evidence, Labels, ProcessImage};

const CLASSES: [&str; 2] = ["c10::TensorImpl", "c10::StorageImpl"];
const LIBRARIES: [&str; 2] = ["libc10", "libtorch"];

pub(super) struct Census {
    pub entries: Entries,
    /// Each address on a device that a storage owns, with that storage.
    pub on_devices: Vec<(Addr, AllocId)>,
    /// The tensors' Python objects. Of libtorch's objects, only its own tensor refers to one.
    pub objects: FxHashSet<AllocId>,
}

struct Survey<'a> {
    image: &'a ProcessImage,
    labels: &'a Labels,
    census: Census,
}

impl Census {
    /// `None` if there is no sign of libtorch.
    pub fn take(image: &ProcessImage, labels: &Labels) -> Result<Option<Census>> {
        let mut candidates = image.instances(labels, &CLASSES, &LIBRARIES).peekable();
        if candidates.peek().is_none() {
            return Ok(None);
        }
        let entries = Entries::new(image.context(), image.heap.len())?;
        let census = Census { entries, on_devices: Vec::new(), objects: FxHashSet::default() };
        let mut survey = Survey { image, labels, census };
        let tensors = survey.find_tensors(candidates);
        survey.census.objects.extend(tensors.iter().filter_map(|it| image.heap.find(it.1.object)));
        image.context().check()?;
        let mut leaves = FxHashMap::default();
        let starts =
            tensors.iter().filter_map(|(id, tensor)| survey.add_parts(*id, tensor, &mut leaves));
        let starts = starts.collect();
        let nodes = survey.add_nodes(starts);
        image.context().check()?;
        let saved = SavedTensors { image, is_tensor: &|address| survey.is(address, Role::Tensor) };
        for (id, tensor) in saved.find(&nodes, &leaves) {
            survey.tie(id, tensor, Tie::Saved);
        }
        survey.census.entries.finish(|target| image.heap.find(target));
        Ok(Some(survey.census))
    }
}

impl Survey<'_> {
    fn used(&self, address: Addr) -> Option<Block> {
        self.image.heap.used_block_at(address)
    }

    fn is(&self, address: Addr, role: Role) -> bool {
        let entry = self.image.heap.find(address).and_then(|id| self.census.entries.get(id));
        entry.is_some_and(|entry| entry.address == address && entry.role == role)
    }

    /// The block's id, unless it is free or has an entry already.
    fn add(&mut self, address: Addr, role: Role, count: u32) -> Option<AllocId> {
        let has_class = !matches!(role, Role::Edges | Role::Data);
        let is_open =
            |it: &Block| has_class || self.labels.info(it.id).evidence < Evidence::Runtime;
        let id = self.used(address).filter(is_open)?.id;
        self.census.entries.add(id, address, role, count)
    }

    fn tie(&mut self, holder: AllocId, target: Addr, tie: Tie) {
        self.census.entries.tie(holder, target, tie);
    }

    fn find_tensors(&mut self, candidates: impl Iterator<Item = Block>) -> Vec<(AllocId, Tensor)> {
        let (image, mut tensors) = (self.image, Vec::new());
        for block in candidates {
            let start = block.span.start;
            let tensor = Tensor::read(&image.dump, start);
            if let Some(tensor) =
                tensor.filter(|it| it.added_words(Addr::MAX).start <= block.span.end)
            {
                // Its Python object has the one reference that is not from libtorch.
                let own = u32::from(tensor.object != 0 && !tensor.owns_object);
                tensors.extend(
                    self.add(start, Role::Tensor, tensor.header.count - own).zip(Some(tensor)),
                );
            } else if let Some(storage) = Storage::read(&image.dump, start) {
                self.add(start, Role::Storage, storage.header.count);
                let is_own = |it: Block| {
                    storage.data == storage.context || it.allocator == Allocator::Pinned
                };
                if storage.place.is_host() && self.used(storage.data).is_some_and(is_own) {
                    self.add(storage.data, Role::Data, 0);
                } else if !storage.place.is_host()
                    && storage.data != 0
                    && storage.data == storage.context
                {
                    self.census.on_devices.push((storage.data, block.id));
                }
            }
        }
        tensors
    }

    /// Returns its node. `leaves` gets the tensor of each node that accumulates.
    fn add_parts(
        &mut self,
        id: AllocId,
        tensor: &Tensor,
        leaves: &mut FxHashMap<Addr, Addr>,
    ) -> Option<Addr> {
        let (dump, block) = (&self.image.dump, self.image.heap.block(id).span);
        self.tie(id, tensor.storage, Tie::Part);
        self.tie(id, tensor.autograd, Tie::Part);
        // A sparse tensor has no storage, but tensors for its indexes and then for its values.
        let added =
            dump.memory.words(tensor.added_words(block.end)).filter(|_| tensor.storage == 0);
        let members: Vec<Addr> =
            added.map(|it| it.1).filter(|it| self.is(*it, Role::Tensor)).collect();
        if let [indices @ .., values] = &members[..] {
            indices.iter().for_each(|member| self.tie(id, *member, Tie::Indices));
            self.tie(id, *values, Tie::Values);
        }
        let meta = Meta::read(dump, tensor.autograd)?;
        let own = self.add(tensor.autograd, Role::Meta, 1)?;
        self.tie(own, meta.grad, Tie::Grad);
        self.tie(own, meta.grad_fn, Tie::GradFn);
        let is_base = |word: &Addr| {
            *word != block.start
                && self.is(*word, Role::Tensor)
                && Tensor::read(dump, *word).is_some_and(|base| base.storage == tensor.storage)
        };
        let rest = Span::new(meta.rest, self.image.heap.block(own).span.end.max(meta.rest));
        let base = dump.memory.words(rest).map(|(_, word)| word).find(is_base);
        self.tie(own, base.unwrap_or(0), Tie::Base);
        leaves.extend(
            meta.accumulators
                .map(|node| (node, block.start))
                .into_iter()
                .filter(|_| meta.grad_fn == 0),
        );
        Some(meta.grad_fn)
    }

    fn add_nodes(&mut self, mut pending: Vec<Addr>) -> Vec<FoundNode> {
        let (dump, mut nodes) = (&self.image.dump, Vec::new());
        while let Some(address) = pending.pop() {
            let Some(node) = GraphNode::read(dump, address) else { continue };
            let Some(id) = self.add(address, Role::Node, node.count) else { continue };
            if let Some(vector) = self.add(node.edges.start, Role::Edges, 1) {
                self.tie(id, node.edges.start, Tie::Part);
                for next in node.next(dump, self.image.heap.block(vector).span) {
                    self.tie(id, next, Tie::Next);
                    pending.push(next);
                }
            }
            let end = self.image.heap.block(id).span.end.max(node.rest);
            nodes.push(FoundNode { id, address, rest: Span::new(node.rest, end) });
        }
        nodes
    }
}
