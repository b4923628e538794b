//! Frames: objects before 3.11, and since then bare records on a thread's stack or in a generator.

use super::Python;
use super::fields::Link;
use super::reader::Reader;
use super::visit::{Name, Object, Visitor};
use crate::base::{Addr, chain};
use crate::runtimes::cpython::ABSENT;

/// Deeper stacks are cut here.
const DEEPEST_STACK: usize = 1 << 17;
const MOST_SLOTS: u64 = 1 << 16;
/// Frames with an owner from here up mark a call from C, and run no code.
const FIRST_SHIM_OWNER: u8 = 3;
/// From 3.14 a slot's low bits say that it is not counted, or that it holds a number.
const SLOT_TAGS: u64 = 3;

#[derive(Clone, Copy)]
pub struct Frame {
    pub address: Addr,
    pub code: Addr,
    pub globals: Addr,

    slots: Addr,
}

impl Reader {
    fn has_frame_records(&self) -> bool {
        self.layout.frame_code != ABSENT
    }

    pub fn frame(&self, address: Addr) -> Frame {
        let l = &self.layout;
        let (code, globals, slots) = if self.has_frame_records() {
            (l.frame_code, l.frame_globals, l.frame_slots)
        } else {
            (l.f_code, l.f_globals, l.f_localsplus)
        };
        let field = |offset| self.field(address, offset);
        let slots = address.wrapping_add(slots);
        Frame { address, code: field(code) & !SLOT_TAGS, globals: field(globals), slots }
    }

    /// The frames of a thread state, innermost first.
    pub fn stack(&self, state: Addr) -> Vec<Frame> {
        let l = &self.layout;
        let innermost = if l.thread_frame == ABSENT {
            self.field(self.field(state, l.thread_cframe), l.cframe_frame)
        } else {
            self.field(state, l.thread_frame)
        };
        let previous = if self.has_frame_records() { l.frame_previous } else { l.f_back };
        chain(innermost, |frame| Some(self.field(frame, previous)))
            .take(DEEPEST_STACK)
            .filter(|frame| self.byte_field(*frame, l.frame_owner) < FIRST_SHIM_OWNER)
            .map(|frame| self.frame(frame))
            .filter(|frame| self.text(self.field(frame.code, l.co_name)).is_some())
            .collect()
    }

    /// The names of a frame's variables, in the order of its slots.
    pub fn variable_names(&self, code: Addr) -> impl Iterator<Item = Addr> {
        let l = &self.layout;
        let tuples = [l.co_localsplusnames, l.co_varnames, l.co_cellvars, l.co_freevars];
        let present = tuples.into_iter().filter(|offset| *offset != ABSENT);
        present
            .flat_map(move |offset| self.tuple(self.field(code, offset)))
            .take(MOST_SLOTS as usize)
    }

    fn slot(&self, word: u64) -> Option<(Addr, Link)> {
        match word & SLOT_TAGS {
            _ if word & !SLOT_TAGS == 0 => None,
            0 => Some((word, Link::Counted)),
            1 => Some((word & !SLOT_TAGS, Link::Uncounted)),
            _ => None,
        }
    }

    /// The slots in use, if the frame has noted them, as it does whenever it is not running.
    fn slots_in_use(&self, frame: Frame, variables: u64) -> Option<u64> {
        let l = &self.layout;
        let up_to = |offset| {
            self.field(frame.address, offset)
                .checked_sub(frame.slots)
                .map(|bytes| bytes / self.word)
        };
        let number = |offset| u64::try_from(self.int_field(frame.address, offset)).ok();
        let slots = match self.version {
            (3, 14..) => up_to(l.frame_stackpointer),
            (3, 11..) => number(l.frame_stacktop),
            (3, 10) => number(l.f_stackdepth).map(|depth| depth + variables),
            _ => up_to(l.f_stacktop),
        };
        slots.filter(|slots| *slots < MOST_SLOTS)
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
            if let Some((target, link)) = self.slot(word) {
                visitor.reference(target, link, name);
            }
        };
        for (index, (_, word)) in self.words(frame.slots, slots).enumerate() {
            report(
                word,
                names.get(index).map_or(Name::Fixed("<stack>"), |name| Name::Local(*name)),
            );
        }
        let l = &self.layout;
        for (offset, name) in [
            (l.frame_locals, "f_locals"),
            (l.frame_function, "<function>"),
            (l.frame_code, "f_code"),
            (l.frame_object, "<frame>"),
        ] {
            report(self.field(frame.address, offset), Name::Fixed(name));
        }
    }
}

impl Python {
    pub(super) fn visit_frame<V: Visitor>(&self, object: Object, visitor: &mut V) {
        let (py, layout) = (&self.py, &self.py.layout);
        let record =
            if py.has_frame_records() { object.field(layout.f_frame) } else { object.address };
        // Until its function returns, a frame object only points to the thread's record.
        if V::WANTS_CONTENTS && object.view.span().contains(record) {
            py.visit_frame_contents(py.frame(record), visitor);
        }
    }

    pub(super) fn visit_generator<V: Visitor>(&self, object: Object, visitor: &mut V) {
        if let Some(frame) = self.generator_record(object).filter(|_| V::WANTS_CONTENTS) {
            self.py.visit_frame_contents(frame, visitor);
        }
    }

    /// The record inside a generator that has not finished.
    pub(super) fn generator_record(&self, object: Object) -> Option<Frame> {
        let layout = &self.py.layout;
        let state = object.view.u8(object.address.wrapping_add(layout.gi_frame_state))?;
        (u64::from(state) != layout.frame_cleared)
            .then(|| self.py.frame(object.address.wrapping_add(layout.gi_iframe)))
    }
}
