//! Labels each block that holds an object, then the blocks that those objects use for storage.

use rustc_hash::FxHashMap;

use super::leaves::Leaves;
use crate::allocators::{Allocator, Instance};
use crate::base::{Addr, BitSet, Column, Result, Span, bits, machine, parallel};
use crate::dump::View;
use crate::heap::{AllocId, Block, PlacedRun, Shard};
use crate::objects::python::reading::flag;
use crate::objects::python::state::Python;
use crate::objects::python::types::{ReferenceKind, Role, Shape, Storage, StorageKind, qualified};
use crate::objects::python::visitor::{ReferenceName, Visitor};
use crate::objects::{Evidence, Labels, TypeId};

/// An object of up to this size comes from pymalloc, if that is in use.
const LARGEST_IN_ANY_POOL: u64 = 256;

/// What one shard found out about blocks, in it or elsewhere.
#[derive(Default)]
struct ShardClaims {
    /// A block's id, then its kind of storage as a label.
    storage: Vec<[u32; 2]>,
    shared_keys: FxHashMap<Addr, Option<AllocId>>,
    dead: Vec<AllocId>,
    old_instances: Vec<(AllocId, Addr)>,
    /// The strings that have no buffer elsewhere, by their places in the shard.
    bare: BitSet,
}

struct StorageClaimer<'a> {
    python: &'a Python,
    claims: ShardClaims,
    is_module: bool,
    has_storage: bool,
}

impl StorageClaimer<'_> {
    #[inline(always)]
    fn claim(&mut self, address: Addr, kind: StorageKind) {
        if let Some(label) = self.python.roles.of_storage_kind(kind) {
            self.claim_as(address, label);
        }
    }

    fn claim_as(&mut self, address: Addr, label: TypeId) {
        if let Some(block) = self.python.heap.used_block_at(address) {
            self.claims.storage.push([block.id.0, label.0]);
        }
    }
}

impl Visitor for StorageClaimer<'_> {
    const WANTS_CONTENTS: bool = false;

    #[inline(always)]
    fn reference(&mut self, target: Addr, _: ReferenceKind, name: ReferenceName) {
        if matches!(name, ReferenceName::OwnDict) {
            let kind = if self.is_module { Storage::ModuleDict } else { Storage::OwnDict };
            self.claim(target, kind.into());
        }
    }

    #[inline(always)]
    fn storage(&mut self, address: Addr, kind: StorageKind) {
        self.has_storage = true;
        if !matches!(kind, StorageKind::Runtime(Storage::SharedKeys)) {
            self.claim(address, kind);
        } else if !self.claims.shared_keys.contains_key(&address) {
            self.claims.shared_keys.insert(address, self.python.heap.find(address));
            self.claim(address, kind);
        }
    }

    fn opaque(&mut self, _: Span) {}
}

impl Python {
    pub fn label(&mut self, labels: &mut Labels) -> Result<()> {
        let mut is_open = labels.open_to(Evidence::Runtime);
        for (kind, is_open) in (0..).map(TypeId).zip(&mut is_open) {
            *is_open &= self.roles.role(kind).is_none();
        }
        let heap = std::sync::Arc::clone(&self.heap);
        let shards = heap.shards_with(&mut labels.column);
        let progress = self.py.context().progress("finding Python objects", shards.len() as u64);
        let leaves = Leaves::new(self);
        let in_shard = |(shard, column): (Shard, &mut [u32])| {
            progress.advance(1)?;
            let mut claims = self.label_shard(shard, column, (&leaves, &is_open));
            // Most storage lies near its owner, and need not wait for the other shards.
            let first = shard.ids().start;
            let mut elsewhere = Vec::new();
            for claim @ [id, kind] in std::mem::take(&mut claims.storage) {
                match column.get_mut((id as usize).wrapping_sub(first)) {
                    Some(label) => self.apply(label, TypeId(kind), &is_open),
                    None => elsewhere.push(claim),
                }
            }
            Ok((Column::copied(self.py.context(), &elsewhere)?, claims))
        };
        let found = parallel::try_map(shards, in_shard)?;

        self.bare = BitSet::with_capacity(heap.len());
        let mut old_classes = FxHashMap::default();
        for ((storage, claims), shard) in found.into_iter().zip(heap.shards()) {
            bits::insert_all(&mut self.bare, shard.ids().start, &claims.bare);
            for [id, kind] in storage.iter() {
                self.apply(&mut labels.column[*id as usize], TypeId(*kind), &is_open);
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
        Ok(())
    }

    /// An owner's word counts for more than the look of a block, unless its pointer may be borrowed.
    /// `is_open` tells which labels of other models give way to the runtime's word.
    #[inline(always)]
    fn apply(&self, label: &mut u32, kind: TypeId, is_open: &[bool]) {
        let before = TypeId(*label);
        let is_allowed = match (self.roles.role(kind), self.roles.role(before)) {
            (Some(Role::Storage(Storage::OwnDict | Storage::ModuleDict)), before) => {
                before == self.dict_class.map(Role::Instance)
                    || before == Some(Role::Storage(Storage::OwnDict))
            }
            (Some(Role::Storage(Storage::Text | Storage::Scratch)), _) => {
                before == TypeId::UNRECOGNIZED
            }
            (_, role) => role.is_some() || is_open[before.index()],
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

    fn label_shard(
        &self,
        shard: Shard,
        column: &mut [u32],
        (leaves, is_open): (&Leaves, &[bool]),
    ) -> ShardClaims {
        let claims =
            ShardClaims { bare: BitSet::with_capacity(column.len()), ..Default::default() };
        let mut claimer =
            StorageClaimer { python: self, claims, is_module: false, has_storage: false };
        for placed in shard.runs {
            let first = placed.first as usize - shard.ids().start;
            let (run, labels) = (self.py.memory().view(placed.run.span()), &mut column[first..]);
            placed.run.each(
                #[inline(always)]
                |at, span, state| {
                    let label = &mut labels[at];
                    if state.is_free() || !is_open[*label as usize] {
                        return;
                    }
                    let view = match run.part(span) {
                        Some(view) => view,
                        None => self.py.memory().view(span),
                    };
                    machine::prefetch_beyond(view.bytes);
                    let found = match leaves.recognise(view) {
                        None => {
                            self.examine((placed, at), view.bytes, TypeId(*label), &mut claimer)
                        }
                        leaf => leaf,
                    };
                    if let Some((kind, is_bare)) = found {
                        *label = kind.0;
                        claimer.claims.bare.set(first + at, is_bare);
                    }
                },
            );
        }
        claimer.claims
    }

    /// A block's new label, and whether it is a string that has no buffer elsewhere.
    #[inline(never)]
    fn examine(
        &self,
        (placed, at): (&PlacedRun, usize),
        bytes: &[u8],
        before: TypeId,
        claimer: &mut StorageClaimer,
    ) -> Option<(TypeId, bool)> {
        let block = placed.block(at);
        let view = View { start: block.span.start, bytes, word_size: self.py.word };
        let kind = match self.recognise_object(view) {
            Some((index, object, true)) => {
                let class = object.class;
                (claimer.is_module, claimer.has_storage) =
                    (matches!(class.shape, Shape::Module), false);
                self.visit(object, claimer);
                if matches!(class.shape, Shape::OldInstance) {
                    let own = object.field(self.py.layout.in_class);
                    claimer.claims.old_instances.push((block.id, own));
                }
                let is_bare =
                    matches!(class.shape, Shape::Str) && class.is_exact && !claimer.has_storage;
                return Some((self.roles.of_class(index), is_bare));
            }
            _ if before != TypeId::UNRECOGNIZED => return None,
            // Such as the last node of a C++ hash table whose keys are types.
            Some(_) if self.is_foreign(block) => return None,
            Some((_, object, false)) if object.class.has(flag::HAVE_GC) => Storage::DeadContainer,
            Some(_) => Storage::DeadSimple,
            None if self.is_dead_keys(view) => Storage::DeadKeys,
            None => return None,
        };
        claimer.claims.dead.push(block.id);
        Some((self.roles.of_storage(kind), false))
    }

    fn is_foreign(&self, block: Block) -> bool {
        let has_pools =
            |it: &Instance| it.allocator == Allocator::Pymalloc && !it.arenas.is_empty();
        block.allocator != Allocator::Pymalloc
            && block.span.len() <= LARGEST_IN_ANY_POOL
            && self.heap.instances.iter().any(has_pools)
    }
}
