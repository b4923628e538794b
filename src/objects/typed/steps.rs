//! Names the way from a typed block to the next, as the program's source would.

use super::claims::{Role, Typing};
use crate::base::Addr;
use crate::declared::{Container, Part, Shape, Storage, Ty, Typed};
use crate::heap::{AllocId, Block};
use crate::notation::{NATIVE, Segment, Step};
use crate::objects::Labels;
use crate::symbols::dwarf::Dialect;

/// A value in a pool is looked for so many words before an address.
const LARGEST_POOLED: u64 = 256;
/// The entries of a longer list are not counted.
const LONGEST_COUNTED_LIST: u64 = 1 << 22;

/// The item of a container that an address is in.
pub(super) struct ItemAt {
    pub index: Option<u64>,
    pub key: Option<Typed>,
    pub value: Typed,
}

impl Typing {
    /// The word of `source` that points at `target`: the one that claimed it, else the first.
    fn holder(&self, source: Block, target: Block) -> Option<Addr> {
        let claimed =
            self.claim(target.id).map(|claim| claim.holder).filter(|it| source.span.contains(*it));
        let is_owning = |at: &Addr| self.disowned.binary_search_by_key(at, |it| it.0).is_err();
        let words = self
            .program
            .dump
            .memory
            .words(source.span)
            .filter(|(_, word)| target.span.contains(*word));
        claimed.or_else(|| words.map(|(at, _)| at).find(is_owning))
    }

    pub fn step(&self, labels: &Labels, source: Block, target: Block) -> Option<Step> {
        let (program, role) = (&self.program, self.role(labels.type_of(source.id)));
        if matches!(role, Some(Role::Part(..))) && self.is_link(labels, source, target) {
            return Some(Step::default());
        }
        let (holder, mut segments) = (self.holder(source, target)?, Vec::new());
        let value = match role {
            Some(Role::One { ty, offset }) => {
                return self.step_in(Typed { address: source.span.start + offset, ty }, holder);
            }
            Some(Role::Many { ty, offset, .. }) if program.layout(ty).has_pointers() => {
                let (first, size) =
                    (Typed { address: source.span.start + offset, ty }, program.size(ty));
                let index = holder.checked_sub(first.address)?.checked_div(size)?;
                segments.push(Segment::Index(index));
                first.part(index * size, ty)
            }
            Some(Role::Part(ty, part)) => {
                let Some(ItemAt { index, key, value }) = self.item_at(ty, part, source, holder)
                else {
                    return Some(Step::default());
                };
                if let Some(key) = key.filter(|key| program.span(*key).contains(holder)) {
                    segments.push(Segment::Member("<key>"));
                    key
                } else if program.span(value).contains(holder) {
                    let key = key.and_then(|key| self.key(key)).map(Segment::Key);
                    segments.push(key.or(index.map(Segment::Index)).unwrap_or(Segment::AnyElement));
                    value
                } else {
                    // The links inside a container have no name in the program.
                    return Some(Step::default());
                }
            }
            Some(Role::Many { .. } | Role::Pool(_)) | None => {
                let value = self.passed_around(source, holder)?;
                if !matches!(role, Some(Role::Pool(_))) && value.address == source.span.start {
                    return self.step_in(value, holder);
                }
                segments.push(Segment::AnyElement);
                value
            }
        };
        program.descend(value, holder, &mut segments);
        Some(NATIVE.step(segments))
    }

    /// From an object of another language's, by the member of its struct.
    pub(super) fn step_in_extension(
        &self,
        labels: &Labels,
        source: Block,
        target: Block,
    ) -> Option<Step> {
        let value = self.extensions.get(labels.type_of(source.id).index()).copied()??;
        let mut segments = Vec::new();
        self.program.descend(
            value.part(source.span.start, value.ty),
            self.holder(source, target)?,
            &mut segments,
        );
        segments.first().is_some_and(Segment::is_name).then(|| NATIVE.step(segments))
    }

    /// From a value that a pointer leads to.
    fn step_in(&self, value: Typed, holder: Addr) -> Option<Step> {
        let (program, mut segments) = (&self.program, Vec::new());
        let innermost = program.descend(value, holder, &mut segments);
        let is_rust = program.entry(value.ty).dialect == Dialect::Rust;
        match segments.first() {
            Some(Segment::Field(_)) if !is_rust => segments.insert(0, Segment::Deref),
            None if !program.span(value).contains(holder) => return None,
            None if !program.layout(innermost.ty).has_pointers() => return None,
            None if matches!(program.shape(innermost.ty), Shape::Plain)
                && !program.is_of_a_library(innermost.ty) =>
            {
                return None;
            }
            None if program.is_pointer(value.ty) && !is_rust => segments.push(Segment::Index(0)),
            _ => {}
        }
        Some(NATIVE.step(segments))
    }

    fn passed_around(&self, block: Block, holder: Addr) -> Option<Typed> {
        let before = (0..LARGEST_POOLED)
            .map_while(|words| holder.checked_sub(words * self.program.word_size()));
        let starts = before.take_while(|at| *at >= block.span.start);
        let mut values = starts
            .filter_map(|address| Some(Typed { address, ty: self.passed(Some(block), address)? }));
        values.find(|it| {
            self.program.span(*it).contains(holder)
                && matches!(self.program.shape(it.ty), Shape::Plain)
        })
    }

    /// `None` if `address` is before the block's items, or the block has none.
    pub(super) fn item_at(
        &self,
        ty: Ty,
        part: Part,
        block: Block,
        address: Addr,
    ) -> Option<ItemAt> {
        let program = &self.program;
        let Shape::Container(Container { item, storage }) = program.shape(ty) else { return None };
        let holder = self.claim(block.id)?.holder;
        let pointer = program.word(holder)?;
        let field =
            |own: u64, other: u64| program.word(holder.wrapping_sub(own).wrapping_add(other));
        let slot = |first: Addr| address.checked_sub(first)?.checked_div(item.size);
        let in_array = |first: Addr| Some(first + slot(first)? * item.size);
        let (start, index) = match (*storage, part) {
            (Storage::Abseil { .. }, Part::Node) => (pointer, None),
            (_, Part::Buckets | Part::Map) => return None,
            (Storage::Vector { .. }, _) => (in_array(pointer)?, slot(pointer)),
            (Storage::Ring { pointer: own, head, capacity, .. }, _) => {
                let (head, capacity) = (field(own, head)?, field(own, capacity)?);
                (
                    in_array(pointer)?,
                    slot(pointer)?.wrapping_add(capacity).wrapping_sub(head).checked_rem(capacity),
                )
            }
            (
                Storage::List { item, .. }
                | Storage::Tree { item, .. }
                | Storage::Chained { item, .. },
                _,
            ) => (pointer + item, None),
            (Storage::Swiss { .. }, _) => (
                pointer
                    .wrapping_sub((pointer.checked_sub(address + 1)? / item.size + 1) * item.size),
                None,
            ),
            (Storage::Abseil { control, slots, .. }, _) => {
                (in_array(field(control, slots)?)?, None)
            }
            (Storage::BTree(tree), _) => {
                let node = Typed { address: pointer, ty };
                let place = |offset: u64, ty| {
                    address.checked_sub(pointer + offset)?.checked_div(program.size(ty))
                };
                let mut arrays = item.key.into_iter().chain([item.value]);
                let at = arrays
                    .find_map(|it| place(it.offset, it.ty).filter(|at| *at < tree.capacity))?;
                let nth = |offset: u64, ty| node.part(offset + at * program.size(ty), ty);
                let key = item.key.map(|it| nth(it.offset, it.ty));
                return Some(ItemAt {
                    index: None,
                    key,
                    value: nth(item.value.offset, item.value.ty),
                });
            }
            _ => (in_array(pointer)?, None),
        };
        let whole = Typed { address: start, ty };
        let key = item.key.map(|key| whole.part(key.offset, key.ty));
        Some(ItemAt { index, key, value: whole.part(item.value.offset, item.value.ty) })
    }

    /// Whether `target` is the next node of the same container or list.
    pub fn is_link(&self, labels: &Labels, source: Block, target: Block) -> bool {
        let role = self.role(labels.type_of(source.id));
        match role.filter(|_| role == self.role(labels.type_of(target.id))) {
            Some(Role::Part(ty, part)) => {
                let holder = self.claim(target.id).map_or(0, |claim| claim.holder);
                let item = self.item_at(ty, part, source, holder);
                item.is_none_or(|it| !self.program.span(it.value).contains(holder))
            }
            role => matches!(role, Some(Role::One { .. })),
        }
    }

    /// The number of nodes from `head` on, if each has led to just one more.
    pub fn list_length(&self, labels: &Labels, head: Block) -> Option<u64> {
        let (program, mut node, mut before) = (&self.program, head, head.id);
        let own = self.value_in(labels, head).filter(|_| labels.info(head.id).is_linked)?;
        let pointers = |node: Block| {
            let start = node.span.start + (own.address - head.span.start);
            program.slots(own.ty).iter().map(move |slot| start + slot.offset)
        };
        let target = |holder: Addr| program.used_block(program.word(holder)?);
        // A doubly linked list that was entered in its middle is claimed backwards from there.
        let above = self.claim(head.id).and_then(|claim| program.used_block(claim.holder));
        let is_next = |from: Block, holder: Addr, before: AllocId| {
            let next = target(holder).filter(|it| it.id != before && it.id != head.id)?;
            let leads_back = || pointers(next).filter_map(target).any(|it| it.id == from.id);
            (self.is_link(labels, from, next)
                && (self.claim(next.id)?.holder == holder || above.is_none() && leads_back()))
            .then_some(next)
        };
        for count in 1..LONGEST_COUNTED_LIST {
            let mut next = pointers(node).filter_map(|holder| is_next(node, holder, before));
            match (next.next(), next.next()) {
                (Some(only), None) => (before, node) = (node.id, only),
                (None, _) => return Some(count).filter(|count| *count > 1),
                _ => break,
            }
        }
        None
    }
}
