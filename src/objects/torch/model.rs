//! The references of libtorch's objects, and their names.

use rustc_hash::{FxHashMap, FxHashSet};

use super::autograd::{GraphNode, Meta};
use super::census::Census;
use super::entries::{Entry, Role, Tie};
use super::saved::context_of;
use super::tensor::{Storage, Tensor, WORD};
use crate::allocators::Allocator;
use crate::base::{Addr, Span};
use crate::heap::{AllocId, Block};
use crate::notation::{NATIVE, Segment, Step};
use crate::objects::{Hold, Labels, ProcessImage, References, TypeKind};

/// From 2.10 on, a Python tensor has just a pointer, right after a header of one of these sizes.
const OBJECT_HEADERS: [u64; 2] = [16, 32];
/// So many objects of a class show which of its words are left over.
const WITNESSES: usize = 2048;

pub(super) struct TorchModel {
    pub image: ProcessImage,
    pub census: Census,
    /// The vtables and offsets of the words that are not surely pointers.
    unwritten: FxHashSet<(Addr, u64)>,
}

impl TorchModel {
    /// Much of a tensor or a node is room that is seldom used. A word that holds nonsense in some
    /// object of a class is taken for left over in all.
    pub fn new(image: &ProcessImage, census: Census) -> TorchModel {
        let mut model =
            TorchModel { image: image.clone(), census, unwritten: FxHashSet::default() };
        let (dump, mut unwritten, mut found) =
            (&image.dump, FxHashSet::default(), References::default());
        let is_sound = |word: Addr| {
            word == 0
                || image
                    .heap
                    .block_at(word)
                    .map_or_else(|| dump.module_at(word).is_some(), |it| !it.state.is_free())
        };
        let mut asked = FxHashMap::<Addr, usize>::default();
        for entry in model
            .census
            .entries
            .all
            .iter()
            .filter(|it| !matches!(it.role, Role::Data | Role::Edges))
        {
            let class = dump.memory.word(entry.address).unwrap_or(0);
            if *asked.entry(class).and_modify(|it| *it += 1).or_default() >= WITNESSES {
                continue;
            }
            model.add_members(image.heap.block(entry.id), &mut found);
            for (at, word) in found.blind.drain(..).flat_map(|span| dump.memory.words(span)) {
                let place = (class, at.wrapping_sub(entry.address));
                if word != 0 && !unwritten.contains(&place) && !is_sound(word) {
                    unwritten.insert(place);
                }
            }
            found.exact.clear();
        }
        model.unwritten = unwritten;
        model
    }

    pub fn entry(&self, id: AllocId) -> Option<&Entry> {
        self.census.entries.get(id)
    }

    /// Whether a tensor counts a reference to its Python object. In later releases it does whenever
    /// something else holds the tensor too.
    pub fn keeps_object(&self, address: Addr, tensor: &Tensor) -> bool {
        let is_plain = |header: &u64| {
            self.image.dump.memory.word(tensor.object.wrapping_add(*header)) == Some(address)
        };
        tensor.owns_object || tensor.header.count > 1 && OBJECT_HEADERS.iter().any(is_plain)
    }

    pub fn add_references(&self, block: Block, out: &mut References) -> Option<()> {
        self.add_members(block, out)?;
        let (memory, entry) = (&self.image.dump.memory, self.entry(block.id)?);
        let class = memory.word(entry.address).unwrap_or(0);
        let extent = self.image.heap.extent();
        let is_accounted_for = |word| {
            self.image.heap.find(word).is_some_and(|id| {
                self.entry(id).is_some_and(|it| it.unexplained == 0)
                    || self.census.objects.contains(&id)
            })
        };
        for span in std::mem::take(&mut out.blind) {
            for (at, word) in memory
                .words(span)
                .filter(|(_, word)| extent.contains(*word) && !is_accounted_for(*word))
            {
                match self.unwritten.contains(&(class, at.wrapping_sub(entry.address))) {
                    true => out.exact.push((word, Hold::Stale)),
                    false => out.blind.push(Span::sized(at, WORD)),
                }
            }
        }
        Some(())
    }

    fn add_members(&self, block: Block, out: &mut References) -> Option<()> {
        let (dump, entry, end) = (&self.image.dump, self.entry(block.id)?, block.span.end);
        let owning = |target| (target, Hold::Owning);
        out.exact.extend(self.census.entries.ties_of(entry).map(|(target, _)| owning(target)));
        let from = |start: Addr| Span::new(start.min(end), end);
        match entry.role {
            Role::Data | Role::Edges => {}
            Role::Storage => {
                let storage = Storage::read(dump, entry.address)?;
                let host =
                    self.image.heap.block_at(storage.data).filter(|_| storage.place.is_host());
                // The context of pinned memory is the allocator's own record of it.
                let is_pinned = host.is_some_and(|it| it.allocator == Allocator::Pinned);
                let is_own = is_pinned || storage.context == storage.data;
                let hold = |owns| if owns { Hold::Owning } else { Hold::Weak };
                out.exact.extend(
                    host.map(|_| {
                        (storage.data, if is_own { Hold::Owning } else { Hold::Doubtful })
                    }),
                );
                out.exact.extend(
                    (storage.context != storage.data)
                        .then_some((storage.context, hold(!is_pinned))),
                );
                out.blind.push(from(storage.rest()));
            }
            Role::Tensor => {
                let tensor = Tensor::read(dump, entry.address)?;
                let object = self.keeps_object(entry.address, &tensor).then_some(tensor.object);
                out.exact.extend(object.into_iter().chain(tensor.outside_dimensions()).map(owning));
                out.blind.extend([tensor.private_words(), tensor.added_words(end)]);
            }
            Role::Meta => {
                let meta = Meta::read(dump, entry.address)?;
                out.exact.push(owning(meta.name));
                out.blind.push(from(meta.rest));
            }
            Role::Node => {
                let node = GraphNode::read(dump, entry.address)?;
                out.exact.extend(node.control.map(owning));
                out.blind.push(from(node.rest));
            }
        }
        Some(())
    }

    pub fn judge_pointer(&self, holder: Addr, pointer: Addr, target: Block) -> Option<Hold> {
        let entry = self.entry(target.id)?;
        let is_from_its_control_block = || {
            let control =
                GraphNode::read(&self.image.dump, entry.address).and_then(|it| it.control);
            control.is_some_and(|control| {
                self.image.heap.find(control) == self.image.heap.find(holder)
            })
        };
        match entry.role {
            Role::Data => Some(Hold::Weak),
            _ if entry.unexplained == 0 => None,
            Role::Node if is_from_its_control_block() => Some(Hold::Weak),
            _ if pointer == entry.address => Some(Hold::Owning),
            _ => Some(Hold::Weak),
        }
    }

    pub fn tie_between(&self, source: Block, target: Block) -> Option<Tie> {
        let mut ties = self.census.entries.ties_of(self.entry(source.id)?);
        ties.find(|(address, _)| target.span.contains(*address)).map(|(_, tie)| tie)
    }

    /// A graph is one structure, so only the last node on the way is named.
    pub fn step_between(&self, labels: &Labels, source: Block, target: Block) -> Step {
        let is_node =
            |block: Block| self.entry(block.id).is_some_and(|entry| entry.role == Role::Node);
        let field = match self.tie_between(source, target) {
            Some(Tie::Part) => return Step::default(),
            _ if is_node(source) && is_node(target) => return Step::default(),
            _ if is_node(source) => Segment::field(format!("<{}>", self.node_name(labels, source))),
            Some(Tie::Grad) => Segment::field("grad"),
            Some(Tie::GradFn) => Segment::field("grad_fn"),
            Some(Tie::Base) => Segment::field("_base"),
            Some(Tie::Indices) => Segment::field("_indices"),
            Some(Tie::Values) => Segment::field("_values"),
            Some(Tie::Saved | Tie::Next) | None => return Step::default(),
        };
        NATIVE.step([field])
    }

    /// As `grad_fn.name()` gives it. That of a custom function is its Python class's.
    fn node_name<'a>(&self, labels: &'a Labels, node: Block) -> &'a str {
        let address = self.entry(node.id).map_or(node.span.start, |entry| entry.address);
        let object = context_of(&self.image, address, node.span)
            .filter(|it| labels.info(it.id).kind == TypeKind::Record);
        // Without the binaries, a class has only a description.
        let class = labels.info(object.unwrap_or(node).id).name.split('<').next();
        class
            .filter(|name| !name.contains(' '))
            .and_then(|name| name.rsplit([':', '.']).next())
            .unwrap_or("Node")
    }
}
