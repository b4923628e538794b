//! Finds the pointers, containers and dead bytes in a value, without following any.

use super::catalog::{Catalog, Slot, Ty};
use super::shape::{Container, Extra, Shape, Strength};
use super::state::{Declarations, Typed};
use super::values::{Link, Selection};
use crate::base::{Addr, Span};
use crate::dump::View;
use crate::symbols::dwarf::Form;

/// The second value of each is the record that it is a member of.
pub enum Found<'a> {
    Link(Link, Typed),
    Union(Typed, Typed),
    Container(Typed, &'a Container),
    /// The words of a weak pointer.
    Weak(Span),
    /// What another variant has left behind.
    Dead(Span),
}

impl Catalog {
    #[inline]
    pub fn slots(&self, ty: Ty) -> &[Slot] {
        let entry = self.entry(ty);
        entry.slots.get().unwrap_or_else(|| {
            let mut slots = Vec::new();
            self.add_slots((0, ty), (0, ty), &mut slots);
            entry.slots.get_or_init(|| slots)
        })
    }

    /// Each pair is an offset and a type.
    fn add_slots(&self, (offset, ty): (u64, Ty), record: (u64, Ty), out: &mut Vec<Slot>) {
        let layout = self.layout(ty);
        match &layout.form {
            _ if !layout.has_pointers() => {}
            Form::Record(members) if matches!(self.shape(ty), Shape::Plain) => members
                .iter()
                .for_each(|it| self.add_slots((offset + it.offset, it.kind), (offset, ty), out)),
            form => out.push(Slot {
                offset,
                ty,
                record,
                is_pointer: matches!(form, Form::Pointer(_)),
                target: Default::default(),
            }),
        }
    }
}

impl Declarations {
    #[inline]
    pub fn scan<'a>(&'a self, value: Typed, visit: &mut dyn FnMut(Found<'a>)) {
        let view = self.dump.memory.around(value.address);
        for slot in self.slots(value.ty) {
            let record = value.part(slot.record.0, slot.record.1);
            if !slot.is_pointer {
                self.scan_part(value.part(slot.offset, slot.ty), record, visit);
            } else if let address @ 1.. = self.pointer_in(view, value, slot) {
                // The type behind a pointer is looked for only once it is not null.
                let (ty, strength, may_derive) = *slot.target.get_or_init(|| {
                    let ty = self.target(slot.ty);
                    let strength = if let Shape::Handle(it) = self.shape(slot.ty) {
                        it.strength
                    } else {
                        Strength::Plain
                    };
                    (ty, strength, self.has_vtable(ty))
                });
                let target = may_derive
                    .then(|| self.whole_object(address))
                    .flatten()
                    .unwrap_or(Typed { address, ty });
                visit(Found::Link(
                    Link::single(value.address.wrapping_add(slot.offset), target, strength),
                    record,
                ));
            }
        }
    }

    /// `view` has the value, unless that is in registers.
    #[inline]
    pub(super) fn pointer_in(&self, view: Option<View<'_>>, value: Typed, slot: &Slot) -> Addr {
        let holder = value.address.wrapping_add(slot.offset);
        view.and_then(|view| view.word(holder)).or_else(|| self.word(holder)).unwrap_or(0)
    }

    /// A slot that is no plain pointer.
    pub(super) fn scan_part<'a>(
        &'a self,
        part: Typed,
        record: Typed,
        visit: &mut dyn FnMut(Found<'a>),
    ) {
        match (&self.layout(part.ty).form, self.shape(part.ty)) {
            (Form::Array(element, counts), _) => {
                let size = self.size(*element).max(1);
                let present = self.dump.memory.view(self.span(part)).bytes.len() as u64 / size;
                (0..counts[0].unwrap_or(0).min(present))
                    .for_each(|at| self.scan(part.part(at * size, *element), visit));
            }
            (Form::Union(_), _) => visit(Found::Union(part, record)),
            (Form::Variants(..), _) | (_, Shape::Choice { .. }) => self.scan_selected(part, visit),
            (_, Shape::Handle(handle)) if handle.strength == Strength::Weak => {
                visit(Found::Weak(self.span(part)))
            }
            (_, Shape::Handle(handle)) => {
                self.link(part.address, handle).inspect(|link| visit(Found::Link(*link, record)));
                if let Extra::Counts(offset) = handle.extra {
                    let holder = part.address.wrapping_add(offset);
                    let counts = self
                        .word(holder)
                        .filter(|it| *it != 0)
                        .map(|address| Typed { address, ty: Ty::VOID });
                    counts.inspect(|it| {
                        visit(Found::Link(Link::single(holder, *it, handle.strength), record))
                    });
                }
            }
            (_, Shape::Container(container)) => visit(Found::Container(part, container)),
            (_, Shape::Plain) => {}
        }
    }

    fn scan_selected<'a>(&'a self, value: Typed, visit: &mut dyn FnMut(Found<'a>)) {
        let Some(Selection { name, value: inner }) = self.selection(value) else { return };
        let whole = self.span(value);
        let hull = |a: Span, b: Span| Span::new(a.start.min(b.start), a.end.max(b.end));
        let live = match inner {
            Some(variant) if !name.is_empty() => self
                .layout(variant.ty)
                .members()
                .map(|it| self.span(variant.part(it.offset, it.kind)))
                .reduce(hull),
            other => other.map(|it| self.span(it)),
        };
        let live = live.unwrap_or(Span::sized(whole.start, 0));
        for dead in [Span::new(whole.start, live.start), Span::new(live.end, whole.end)] {
            if dead.len() >= self.word_size() {
                visit(Found::Dead(dead));
            }
        }
        inner.inspect(|inner| self.scan(*inner, visit));
    }
}
