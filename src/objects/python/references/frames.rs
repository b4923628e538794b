//! The references of frames, and of the frame objects and generators that hold them.

use crate::base::Addr;
use crate::objects::python::reading::{Frame, MOST_SLOTS, Reader, SLOT_TAGS};
use crate::objects::python::state::Python;
use crate::objects::python::types::{Object, ReferenceKind};
use crate::objects::python::visitor::{ReferenceName, Visitor};

impl Reader {
    fn slot(&self, word: u64) -> Option<(Addr, ReferenceKind)> {
        match word & SLOT_TAGS {
            _ if word & !SLOT_TAGS == 0 => None,
            0 => Some((word, ReferenceKind::Counted)),
            1 => Some((word & !SLOT_TAGS, ReferenceKind::Uncounted)),
            _ => None,
        }
    }

    /// The rest of a running frame's stack of values. How much of it is live, only the C stack knows.
    pub fn unsettled_slots(&self, frame: Frame) -> impl Iterator<Item = (Addr, Addr)> {
        let variables = self.variable_names(frame.code).count() as u64;
        let room =
            self.int_field(frame.code, self.layout.co_stacksize).unsigned_abs().min(MOST_SLOTS);
        let settled = match self.slots_in_use(frame, variables) {
            // From 3.14 a frame keeps what it last noted, however long ago.
            Some(slots) if self.version >= (3, 14) => slots,
            Some(_) => variables + room,
            None => variables,
        };
        let slots = self.words(frame.slots, variables + room).skip(settled as usize);
        slots.filter_map(|(slot, word)| Some((slot, self.slot(word)?.0)))
    }

    /// A frame's variables, then its stack of values, then what its record holds besides.
    pub fn visit_frame_contents<V: Visitor>(&self, frame: Frame, visitor: &mut V) {
        let names: Vec<Addr> = self.variable_names(frame.code).collect();
        let variables = names.len() as u64;
        let slots = self.slots_in_use(frame, variables).unwrap_or(variables).max(variables);
        let mut report = |word, name| {
            if let Some((target, kind)) = self.slot(word) {
                visitor.reference(target, kind, name);
            }
        };
        for (index, (_, word)) in self.words(frame.slots, slots).enumerate() {
            report(
                word,
                names
                    .get(index)
                    .map_or(ReferenceName::Fixed("<stack>"), |name| ReferenceName::Local(*name)),
            );
        }
        let l = &self.layout;
        for (offset, name) in [
            (l.frame_locals, "f_locals"),
            (l.frame_function, "<function>"),
            (l.frame_code, "f_code"),
            (l.frame_object, "<frame>"),
        ] {
            report(self.field(frame.address, offset), ReferenceName::Fixed(name));
        }
    }
}

impl Python {
    pub fn visit_frame<V: Visitor>(&self, object: Object, visitor: &mut V) {
        let (py, record) = (&self.py, self.py.frame_of(object.address));
        // Until its function returns, a frame object only points to the thread's record.
        if V::WANTS_CONTENTS && object.view.span().contains(record) {
            py.visit_frame_contents(py.frame(record), visitor);
        }
    }

    pub fn visit_generator<V: Visitor>(&self, object: Object, visitor: &mut V) {
        if let Some(frame) = self.generator_record(object).filter(|_| V::WANTS_CONTENTS) {
            self.py.visit_frame_contents(frame, visitor);
        }
    }

    /// The frame of a generator that has not finished.
    pub fn generator_frame(&self, object: Object) -> Option<Frame> {
        match self.py.has_frame_records() {
            true => self.generator_record(object),
            false => Some(object.field(self.py.layout.gi_frame))
                .filter(|at| *at != 0)
                .map(|at| self.py.frame(at)),
        }
    }

    /// The record inside a generator that has not finished.
    fn generator_record(&self, object: Object) -> Option<Frame> {
        let layout = &self.py.layout;
        let state = object.view.u8(object.address.wrapping_add(layout.gi_frame_state))?;
        (u64::from(state) != layout.frame_cleared)
            .then(|| self.py.frame(object.address.wrapping_add(layout.gi_iframe)))
    }
}
