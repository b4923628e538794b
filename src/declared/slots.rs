//! Finds the pointers, containers and dead bytes in a value, without following any.

use super::catalog::{Catalog, Slot, Ty};
use super::shape::{Container, Extra, Shape, Strength};
use super::state::{Declarations, Typed};
use super::values::Link;
use crate::base::Span;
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
            self.add_slots(Slot { offset: 0, ty, record: (0, ty) }, &mut slots);
            entry.slots.get_or_init(|| slots)
        })
    }

    fn add_slots(&self, slot: Slot, out: &mut Vec<Slot>) {
        let layout = self.layout(slot.ty);
        match &layout.form {
            _ if !layout.has_pointers() => {}
            Form::Record(members) if matches!(self.shape(slot.ty), Shape::Plain) => {
                for member in members {
                    // An anonymous union's tag is a member of the record around it.
                    let record = (slot.offset, slot.ty);
                    self.add_slots(
                        Slot { offset: slot.offset + member.offset, ty: member.kind, record },
                        out,
                    );
                }
            }
            _ => out.push(slot),
        }
    }
}

impl Declarations {
    pub fn scan<'a>(&'a self, value: Typed, visit: &mut dyn FnMut(Found<'a>)) {
        for slot in self.slots(value.ty) {
            let (part, record) =
                (value.part(slot.offset, slot.ty), value.part(slot.record.0, slot.record.1));
            let layout = self.layout(slot.ty);
            match &layout.form {
                // So that the type behind a null pointer is never looked for.
                Form::Pointer(_) if self.word(part.address).unwrap_or(0) == 0 => {}
                Form::Array(element, counts) => {
                    let size = self.size(*element).max(1);
                    let present = self.dump.memory.view(self.span(part)).bytes.len() as u64 / size;
                    let count = counts[0].unwrap_or(0).min(present);
                    (0..count).for_each(|at| self.scan(part.part(at * size, *element), visit));
                }
                Form::Union(_) => visit(Found::Union(part, record)),
                Form::Variants(..) => self.scan_selected(part, visit),
                _ => match self.shape(slot.ty) {
                    Shape::Handle(handle) if handle.strength == Strength::Weak => {
                        visit(Found::Weak(self.span(part)))
                    }
                    Shape::Handle(handle) => {
                        self.link(part.address, handle)
                            .inspect(|link| visit(Found::Link(*link, record)));
                        if let Extra::Counts(offset) = handle.extra {
                            let holder = part.address.wrapping_add(offset);
                            let target =
                                Typed { address: self.word(holder).unwrap_or(0), ty: Ty::VOID };
                            let link = Link {
                                holder,
                                target,
                                count: None,
                                is_text: false,
                                strength: handle.strength,
                            };
                            (target.address != 0).then(|| visit(Found::Link(link, record)));
                        }
                    }
                    Shape::Container(container) => visit(Found::Container(part, container)),
                    Shape::Choice { .. } => self.scan_selected(part, visit),
                    Shape::Plain => {}
                },
            }
        }
    }

    fn scan_selected<'a>(&'a self, value: Typed, visit: &mut dyn FnMut(Found<'a>)) {
        let Some(selection) = self.selection(value) else { return };
        let live = match selection.value {
            Some(variant) if !selection.name.is_empty() => {
                let members = self.layout(variant.ty).members();
                members.map(|it| self.span(variant.part(it.offset, it.kind))).collect()
            }
            other => Vec::from_iter(other.map(|it| self.span(it))),
        };
        // A future's variants do not list all that it keeps.
        if !self.entry(value.ty).name.contains("_env#") {
            let dead = self.span(value).subtract(&Span::merge(live)).into_iter();
            dead.filter(|span| span.len() >= self.word_size())
                .for_each(|span| visit(Found::Dead(span)));
        }
        selection.value.inspect(|inner| self.scan(*inner, visit));
    }
}
