//! Labels each block that holds an object, then the blocks that those objects use for storage.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Python;
use super::classes::Class;
use super::fields::Link;
use super::naming::qualified;
use super::reader::{Count, flag};
use super::roles::{Role, Storage};
use super::shapes::Shape;
use super::visit::{Name, Object, Visitor};
use crate::allocators::{Allocator, Instance};
use crate::base::{Addr, Column, Result, Span};
use crate::dump::View;
use crate::heap::{AllocId, Block, PlacedRun, Shard};
use crate::objects::{Labels, TypeId};

/// A count below this is not an address.
const LOWEST_ADDRESS: u64 = 1 << 16;
const HIGHEST_ADDRESS: u64 = 1 << 57;
/// An object of up to this size comes from pymalloc, if that is in use.
const LARGEST_IN_ANY_POOL: u64 = 256;
/// What rounding and debug hooks may add to the end of an object's block.
const SLACK: u64 = 96;

/// What one shard found out about blocks, in it or elsewhere.
#[derive(Default)]
struct Claims {
    /// A block's id, then its kind of storage as a label.
    storage: Vec<[u32; 2]>,
    shared_keys: FxHashMap<Addr, Option<AllocId>>,
    dead: Vec<AllocId>,
    old_instances: Vec<(AllocId, Addr)>,
}

struct Claimer<'a> {
    python: &'a Python,
    claims: Claims,
    is_module: bool,
}

impl Claimer<'_> {
    #[inline]
    fn claim(&mut self, address: Addr, kind: Storage) {
        if let Some(block) =
            self.python.heap.block_at(address).filter(|block| !block.state.is_free())
        {
            self.claims.storage.push([block.id.0, self.python.roles.of_storage(kind).0]);
        }
    }
}

impl Visitor for Claimer<'_> {
    const WANTS_CONTENTS: bool = false;

    #[inline]
    fn reference(&mut self, target: Addr, _: Link, name: Name) {
        if name == Name::OwnDict {
            self.claim(target, if self.is_module { Storage::ModuleDict } else { Storage::OwnDict });
        }
    }

    #[inline]
    fn storage(&mut self, address: Addr, kind: Storage) {
        if kind != Storage::SharedKeys {
            self.claim(address, kind);
        } else if !self.claims.shared_keys.contains_key(&address) {
            self.claims.shared_keys.insert(address, self.python.heap.find(address));
            self.claim(address, kind);
        }
    }

    fn opaque(&mut self, _: Span) {}
}

impl Python {
    pub(super) fn label(&mut self, labels: &mut Labels) -> Result<()> {
        let heap = std::sync::Arc::clone(&self.heap);
        let shards = heap.shards_with(&mut labels.column);
        let progress = self.py.context().progress("finding Python objects", shards.len() as u64);
        let in_shard = |(shard, column): (Shard, &mut [u32])| {
            progress.advance(1)?;
            let mut claims = self.label_shard(shard, column);
            // Most storage lies near its owner, and need not wait for the other shards.
            let first = shard.ids().start;
            claims.storage.retain(|[id, kind]| {
                let label = column.get_mut((*id as usize).wrapping_sub(first));
                label.map(|label| self.apply(label, TypeId(*kind))).is_none()
            });
            Ok((Column::from_vec(self.py.context(), std::mem::take(&mut claims.storage))?, claims))
        };
        let found = shards.into_par_iter().map(in_shard).collect::<Result<Vec<_>>>()?;

        let mut old_classes = FxHashMap::default();
        for (storage, claims) in found {
            for [id, kind] in storage.iter() {
                self.apply(&mut labels.column[*id as usize], TypeId(*kind));
            }
            self.shared_keys
                .extend(claims.shared_keys.into_iter().filter_map(|(keys, id)| Some((id?, keys))));
            self.dead.extend(claims.dead);
            for (id, class) in claims.old_instances {
                let kind =
                    *old_classes.entry(class).or_insert_with(|| self.add_old_class(class, labels));
                if matches!(self.role(labels, id), Some(Role::Instance(_))) {
                    labels.set(id, kind);
                }
            }
        }
        self.label_dead_floats(labels);
        self.label_number_blocks(labels);
        self.label_tracemalloc(labels);
        // The array of arenas is the last thing that pymalloc lists as its own.
        let pymalloc =
            heap.instances.iter().filter(|instance| instance.allocator == Allocator::Pymalloc);
        for table in pymalloc.filter_map(|instance| heap.find(*instance.bookkeeping.last()?)) {
            labels.set(table, self.roles.of_storage(Storage::ArenaTable));
        }
        let roles = self.roles;
        self.dead.retain(|id| matches!(roles.role(labels.type_of(*id)), Some(Role::Storage(kind)) if kind.is_dead()));
        Ok(())
    }

    /// An owner's word counts for more than the look of a block, unless its pointer may be borrowed.
    #[inline]
    fn apply(&self, label: &mut u32, kind: TypeId) {
        let before = TypeId(*label);
        let is_allowed = match (self.roles.role(kind), self.roles.role(before)) {
            (Some(Role::Storage(Storage::OwnDict | Storage::ModuleDict)), before) => {
                before == self.dict_class.map(Role::Instance)
                    || before == Some(Role::Storage(Storage::OwnDict))
            }
            (
                Some(Role::Storage(
                    Storage::Text
                    | Storage::Scratch
                    | Storage::TensorData
                    | Storage::SharedTensorData,
                )),
                _,
            ) => before == TypeId::UNRECOGNIZED,
            (_, role) => role.is_some() || before == TypeId::UNRECOGNIZED,
        };
        if is_allowed {
            *label = kind.0;
        }
    }

    fn add_old_class(&mut self, class: Addr, labels: &mut Labels) -> TypeId {
        let (py, layout) = (&self.py, &self.py.layout);
        let name = py.name(py.field(class, layout.cl_name)).unwrap_or_default();
        let instance = &self.classes.all[self.old_instance_class.unwrap_or_default()];
        self.roles.add_old_class(
            instance,
            qualified(py, py.field(class, layout.cl_dict), name),
            labels,
        )
    }

    fn label_shard(&self, shard: Shard, column: &mut [u32]) -> Claims {
        let mut claimer = Claimer { python: self, claims: Claims::default(), is_module: false };
        for placed in shard.runs {
            let labels = &mut column[placed.first as usize - shard.ids().start..];
            self.label_run(placed, labels, &mut claimer);
        }
        claimer.claims
    }

    fn label_run(&self, placed: &PlacedRun, labels: &mut [u32], claimer: &mut Claimer) {
        let run = self.py.memory().view(placed.run.span());
        let is_foreign = |block: Block| {
            let has_pools =
                |it: &Instance| it.allocator == Allocator::Pymalloc && !it.arenas.is_empty();
            block.allocator != Allocator::Pymalloc
                && block.span.len() <= LARGEST_IN_ANY_POOL
                && self.heap.instances.iter().any(has_pools)
        };
        for (block, label) in placed.blocks().zip(labels) {
            if block.state.is_free() || *label != 0 {
                continue;
            }
            let view = run.part(block.span).unwrap_or_else(|| self.block_view(block));
            let kind = match self.recognise(view) {
                Some((index, object, true)) => {
                    claimer.is_module = object.class.shape == Shape::Module;
                    self.visit(object, claimer);
                    if object.class.shape == Shape::OldInstance {
                        claimer
                            .claims
                            .old_instances
                            .push((block.id, object.field(self.py.layout.in_class)));
                    }
                    *label = self.roles.of_class(index).0;
                    continue;
                }
                // Such as the last node of a C++ hash table whose keys are types.
                Some(_) if is_foreign(block) => continue,
                Some((_, object, false)) if object.class.has(flag::HAVE_GC) => {
                    Storage::DeadContainer
                }
                Some(_) => Storage::DeadSimple,
                None if self.is_dead_keys(view) => Storage::DeadKeys,
                None => continue,
            };
            claimer.claims.dead.push(block.id);
            *label = self.roles.of_storage(kind).0;
        }
    }

    /// The object in a block, with the index of its class and whether it is alive.
    #[inline(always)]
    pub(super) fn recognise<'a>(&'a self, view: View<'a>) -> Option<(usize, Object<'a>, bool)> {
        let (py, headers) = (&self.py, self.classes.headers);
        let payload = headers.payload(view, view.span());
        [0, headers.gc, headers.gc + 2 * py.word].into_iter().find_map(|prefix| {
            let address = payload.wrapping_add(prefix);
            let index =
                self.classes.index_of(view.word(address.wrapping_add(py.layout.ob_type))?)?;
            let class = &self.classes.all[index];
            let object = Object { address, class, view };
            let fits = class.prefix == prefix
                && view.span().end - address <= largest_size(class)
                && (prefix == 0 || self.has_sound_header(object));
            Some((index, object, fits.then(|| self.is_alive(object))??))
        })
    }

    /// A C string or structure may lie over an old container, or hold its type where it would.
    #[inline]
    fn has_sound_header(&self, object: Object) -> bool {
        let (py, head) = (&self.py, self.classes.headers.gc);
        let next = object.field(head.wrapping_neg());
        let is_link = next < HIGHEST_ADDRESS && next != object.address;
        // Before 3.8 the links mean nothing until the object is tracked.
        head == 0 || py.version < (3, 8) || is_link
    }

    /// `None` if this is no object after all, such as an array whose second pointer is to a type.
    #[inline]
    fn is_alive(&self, object: Object) -> Option<bool> {
        match self.py.count(object.view, object.address) {
            Count::Is(1..LOWEST_ADDRESS) => Some(true),
            count => self.is_alive_with_rare_count(object, count),
        }
    }

    #[cold]
    fn is_alive_with_rare_count(&self, object: Object, count: Count) -> Option<bool> {
        let (py, class) = (&self.py, object.class);
        let word = object.field(py.layout.ob_refcnt);
        let pointee = self.heap.block_at(word).filter(|_| word.is_multiple_of(py.word));
        // Some free lists link their objects through the count.
        let is_link = pointee.is_some_and(|next| {
            py.type_of(word) == class.address && word - next.span.start < SLACK
        });
        let may_link = py.version.0 == 2 || py.version >= (3, 14);
        if count == Count::Is(0) || (is_link && may_link) {
            let is_listed = if class.has(flag::HAVE_GC) {
                !py.is_tracked(object.view, object.address, self.classes.headers.gc)
            } else {
                matches!(class.shape, Shape::Int | Shape::Float | Shape::Complex | Shape::Str)
                    || py.runtime.module.span.contains(class.address)
            };
            return is_listed.then_some(false);
        }
        let is_pointer = pointee.is_some()
            || (word.is_multiple_of(py.word) && self.classes.at(py.type_of(word)).is_some());
        (count != Count::Nonsense && !is_pointer).then_some(true)
    }

    /// Whether an allocator could have returned this address.
    pub(super) fn starts_block(&self, address: Addr) -> bool {
        let payload =
            |block: Block| self.classes.headers.payload(self.block_view(block), block.span);
        self.heap
            .block_at(address)
            .is_some_and(|block| !block.state.is_free() && payload(block) == address)
    }

    pub(super) fn block_view(&self, block: Block) -> View<'_> {
        self.py.memory().view(block.span)
    }
}

/// A much larger block only happens to start like an instance.
#[inline]
fn largest_size(class: &Class) -> u64 {
    let varies =
        class.item_size != 0 || class.shape == Shape::Str || class.has(flag::INLINE_VALUES);
    if varies { u64::MAX } else { class.basic_size + class.basic_size / 4 + SLACK }
}
