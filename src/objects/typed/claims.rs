//! What the walk has found out: each block's role, and the pointer that gave it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::{Addr, BitSet, Column, Result, Span};
use crate::declared::{Container, Declarations, Part, Shape, Storage, Strength, Ty, Typed};
use crate::heap::{AllocId, Block};
use crate::objects::{
    Evidence, Hold, Labels, Owners, ProcessImage, References, Spare, Type, TypeId, TypeKind,
};
use crate::symbols::dwarf::{Dialect, Form, Scalar};

/// A longer span may have holes that are not worth reading.
const SHORT: u64 = 4096;
const STRENGTH_BITS: u32 = 2;
const STRENGTHS: [Option<Strength>; 4] =
    [None, Some(Strength::Plain), Some(Strength::Counted), Some(Strength::Unique)];

/// Offsets are from the block's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    One {
        ty: Ty,
        offset: u64,
    },
    Many {
        ty: Ty,
        offset: u64,
        is_text: bool,
    },
    /// Of a container of this type.
    Part(Ty, Part),
    /// Values that the program has placed in it itself.
    Pool(Ty),
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// The address of the pointer, or 0 if the block gave itself away.
    pub holder: Addr,
    pub strength: Strength,
}

#[derive(Clone, Copy)]
struct Kind {
    role: Role,
    /// The label that its blocks had before.
    earlier: TypeId,
    /// No pointer of the program's lies past so many bytes.
    live: u64,
}

pub struct Typing {
    pub(super) program: Arc<Declarations>,
    /// By [`TypeId`].
    kinds: Vec<Option<Kind>>,
    known: FxHashMap<(Role, TypeId, Strength, Evidence), TypeId>,
    /// By block: a [`Claim`].
    claims: Column<u64>,
    /// By block: 1 more than the length of its array, or of the container that points at it.
    lengths: Column<u32>,
    /// The words that point into the heap and own nothing. In order, once the walk has ended.
    pub(super) disowned: Vec<(Addr, Hold)>,
    with_disowned: BitSet,
    /// The values that were met in blocks of another type or of none: by block those at its start, and
    /// by address the others.
    passed_first: Column<Ty>,
    passed: FxHashMap<Addr, Ty>,
    /// By [`TypeId`]: the struct that another language's objects are, as if their block were at 0.
    pub(super) extensions: Vec<Option<Typed>>,
    /// By the type of a container, and that of the value which it is in.
    pub(super) spare: FxHashMap<(Ty, Ty), Spare>,
}

impl Typing {
    pub(super) fn new(image: &ProcessImage) -> Result<Typing> {
        let (context, blocks) = (image.context(), image.heap.len());
        let (kinds, known, disowned, passed, extensions, spare) = Default::default();
        Ok(Typing {
            program: Arc::clone(&image.declared),
            claims: Column::zeroed(context, blocks)?,
            lengths: Column::zeroed(context, blocks)?,
            passed_first: Column::zeroed(context, blocks)?,
            with_disowned: BitSet::with_capacity(blocks),
            kinds,
            known,
            disowned,
            passed,
            extensions,
            spare,
        })
    }

    #[inline]
    pub(super) fn role(&self, kind: TypeId) -> Option<Role> {
        Some(self.kinds.get(kind.index()).copied()??.role)
    }

    #[inline]
    pub fn knows(&self, kind: TypeId) -> bool {
        self.role(kind).is_some()
    }

    /// The label that blocks of this type had before they were given it.
    #[inline]
    pub fn earlier(&self, kind: TypeId) -> TypeId {
        self.kinds.get(kind.index()).copied().flatten().map_or(kind, |it| it.earlier)
    }

    #[inline]
    pub(super) fn claim(&self, id: AllocId) -> Option<Claim> {
        let packed = self.claims[id.index()];
        Some(Claim {
            strength: STRENGTHS[packed as usize % STRENGTHS.len()]?,
            holder: packed >> STRENGTH_BITS,
        })
    }

    #[inline]
    pub(super) fn set_claim(&mut self, id: AllocId, Claim { holder, strength }: Claim) {
        self.claims[id.index()] = holder << STRENGTH_BITS | strength as u64;
    }

    /// Brings what is known of these blocks into the cache.
    pub(super) fn preload(&self, labels: &Labels, blocks: &[Option<Block>]) {
        let (claims, kinds) = (&self.claims[..], &labels.column[..]);
        let ids = blocks.iter().flatten().map(|block| block.id.index());
        std::hint::black_box(ids.fold(0, |all, id| all ^ claims[id] ^ u64::from(kinds[id])));
    }

    /// The type of the value that was met at `address`, which is in `block`.
    #[inline]
    pub(super) fn passed(&self, block: Option<Block>, address: Addr) -> Option<Ty> {
        match block.filter(|it| it.span.start == address) {
            Some(block) => Some(self.passed_first[block.id.index()]).filter(|ty| *ty != Ty::VOID),
            None => self.passed.get(&address).copied(),
        }
    }

    /// Whether it is the first there.
    pub(super) fn pass(&mut self, block: Option<Block>, value: Typed) -> bool {
        match block.filter(|it| it.span.start == value.address) {
            Some(block) => {
                std::mem::replace(&mut self.passed_first[block.id.index()], value.ty) == Ty::VOID
            }
            None => self.passed.insert(value.address, value.ty).is_none(),
        }
    }

    pub fn length(&self, id: AllocId) -> Option<u64> {
        self.lengths[id.index()].checked_sub(1).map(u64::from)
    }

    pub(super) fn set_length(&mut self, id: AllocId, length: Option<u64>) {
        let stored = length.and_then(|it| u32::try_from(it).ok()?.checked_add(1)).unwrap_or(0);
        // Pages that are never written cost nothing.
        if stored != self.lengths[id.index()] {
            self.lengths[id.index()] = stored;
        }
    }

    /// chap's pattern and signature stay with the block, since commands select by them.
    pub(super) fn label(
        &mut self,
        labels: &mut Labels,
        block: Block,
        role: Role,
        strength: Strength,
        evidence: Evidence,
    ) {
        let earlier = self.earlier(labels.type_of(block.id));
        let key = (role, earlier, strength, evidence);
        let kind = self.known.get(&key).copied().unwrap_or_else(|| {
            let kind = labels.add_type(self.describe(
                &labels.types()[earlier.index()],
                role,
                strength,
                evidence,
            ));
            self.kinds.resize(kind.index(), None);
            self.kinds.push(Some(Kind { role, earlier, live: self.live_bytes(role, strength) }));
            *self.known.entry(key).or_insert(kind)
        });
        labels.set(block.id, kind);
    }

    fn describe(&self, earlier: &Type, role: Role, strength: Strength, evidence: Evidence) -> Type {
        let program = &self.program;
        let is_named_by_vtable = |ty: Ty, offset: u64| {
            let class = earlier.signature.as_ref().and_then(|it| program.class_of(it.address));
            earlier.evidence >= Evidence::Declared
                && (class == Some(ty) || offset > 0 && strength == Strength::Counted)
        };
        let is_rust = |ty| program.entry(ty).dialect == Dialect::Rust;
        let (name, kind) = match role {
            Role::One { ty, offset } if is_named_by_vtable(ty, offset) => {
                (earlier.name.to_string(), TypeKind::Record)
            }
            Role::One { ty, .. } if program.is_of_a_library(ty) => {
                (program.name(ty), TypeKind::Opaque)
            }
            Role::One { ty, .. } => (program.name(ty), TypeKind::Record),
            Role::Many { is_text: true, .. } => ("str".into(), TypeKind::Array),
            Role::Many { ty, .. } if is_rust(ty) => {
                (format!("[{}]", program.name(ty)), TypeKind::Array)
            }
            Role::Many { ty, .. } => (format!("{}[]", program.name(ty)), TypeKind::Array),
            Role::Part(ty, part) => {
                (format!("{} {}", program.name(ty), noun(part)), TypeKind::Opaque)
            }
            Role::Pool(ty) => (format!("pool of {}", program.name(ty)), TypeKind::Opaque),
        };
        let owners = match strength {
            Strength::Unique => Owners::Sole,
            Strength::Counted => Owners::Counted,
            Strength::Plain | Strength::Weak => Owners::Unknown,
        };
        Type {
            evidence: if earlier.name == *name { evidence.max(earlier.evidence) } else { evidence },
            name: name.into(),
            kind,
            owners,
            is_linked: match role {
                Role::Part(_, part) => part == Part::Node,
                Role::One { ty, .. } => self.may_link(ty),
                Role::Many { .. } | Role::Pool(_) => false,
            },
            is_nameless: false,
            is_from_debug_info: true,
            container: if let Role::Part(ty, _) = role { Some(program.name(ty)) } else { None },
            judges_pointers: owners == Owners::Sole,
            ..earlier.clone()
        }
    }

    /// Whether a value may point at another of its type, directly or through a link that is part of it.
    fn may_link(&self, ty: Ty) -> bool {
        let program = &self.program;
        program.slots(ty).iter().any(|slot| match program.layout(slot.ty).form {
            Form::Pointer(_) => [ty, slot.record.1].contains(&program.declared_target(slot.ty)),
            // A name is enough, and spares reading all that the members point at.
            _ => {
                !program.entry(ty).name.is_empty()
                    && program.entry(slot.ty).name.contains(&program.entry(ty).name)
            }
        })
    }

    pub(super) fn value_in(&self, labels: &Labels, block: Block) -> Option<Typed> {
        let Role::One { ty, offset } = self.role(labels.type_of(block.id))? else { return None };
        Some(Typed { address: block.span.start + offset, ty })
    }

    /// A plain pointer may stand for more than it declares, and so may a `shared_ptr`.
    fn live_bytes(&self, role: Role, strength: Strength) -> u64 {
        let program = &self.program;
        let is_exact =
            |ty| strength == Strength::Unique || program.entry(ty).dialect == Dialect::Rust;
        // Bytes and whole words may hold addresses.
        let is_only_numbers = |ty| match program.layout(ty).form {
            Form::Scalar(Scalar::Float) => true,
            Form::Scalar(_) => (2..program.word_size()).contains(&program.size(ty)),
            _ => false,
        };
        match role {
            Role::Many { is_text: true, .. } => 0,
            Role::Many { ty, .. } if is_exact(ty) && is_only_numbers(ty) => 0,
            Role::Part(ty, _) => match program.shape(ty) {
                Shape::Container(it) if it.storage.is_text() => 0,
                Shape::Container(Container { storage: Storage::Vector { .. }, item })
                    if is_only_numbers(item.value.ty) =>
                {
                    0
                }
                _ => u64::MAX,
            },
            Role::One { ty, offset }
                if strength > Strength::Plain
                    && is_exact(ty)
                    && program.flexible_tail(Typed { address: 0, ty }).is_none() =>
            {
                offset
                    .saturating_add(program.size(ty))
                    .checked_next_multiple_of(program.word_size())
                    .unwrap_or(u64::MAX)
            }
            _ => u64::MAX,
        }
    }

    /// The part of a block that may hold pointers. The rest has only what an earlier block left.
    #[inline]
    pub fn live_part(&self, kind: TypeId, block: Block) -> Span {
        let live = self.kinds[kind.index()].map_or(u64::MAX, |it| it.live);
        Span::sized(block.span.start, block.span.len().min(live))
    }

    /// Notes the words of `span` that look like pointers into the heap. A word that is partly in it counts.
    pub(super) fn disown(&mut self, span: Span, hold: Hold) {
        let (program, word) = (&self.program, self.program.word_size());
        let span = Span::new(span.start - span.start % word, span.end);
        let (memory, extent) = (&program.dump.memory, program.extent);
        let mut note = |(holder, pointer)| {
            if extent.contains(pointer) && program.heap.find(pointer).is_some() {
                self.disowned.push((holder, hold));
            }
        };
        match span.len() {
            0..SHORT => memory.view(span).words().for_each(note),
            _ => memory.words(span).for_each(&mut note),
        }
    }

    pub(super) fn finish(&mut self) {
        self.disowned.sort_unstable();
        self.disowned.dedup_by_key(|(holder, _)| *holder);
        let holders =
            self.disowned.iter().filter_map(|(holder, _)| self.program.heap.find(*holder));
        self.with_disowned.extend(holders.map(AllocId::index));
    }

    /// Every word is a reference, as without types, but some own nothing.
    #[inline]
    pub fn references(&self, block: Block, out: &mut References) {
        let mut start = block.span.start;
        if self.with_disowned.contains(block.id.index()) {
            let first = self.disowned.partition_point(|(holder, _)| *holder < start);
            for &(holder, hold) in
                self.disowned[first..].iter().take_while(|it| it.0 < block.span.end)
            {
                out.blind.extend(Some(Span::new(start, holder)).filter(|span| !span.is_empty()));
                out.exact.extend(self.program.word(holder).map(|pointer| (pointer, hold)));
                start = holder + self.program.word_size();
            }
        }
        out.blind.push(Span::new(start, block.span.end));
    }

    #[inline]
    pub fn owner(&self, id: AllocId) -> Option<Addr> {
        Some(self.claim(id)?.holder)
    }
}

fn noun(part: Part) -> &'static str {
    match part {
        Part::Body => "body",
        Part::Node => "node",
        Part::Buckets => "buckets",
        Part::Map => "map",
    }
}
