//! Frames: objects before 3.11, and since then bare records on a thread's stack or in a generator.

use super::reader::Reader;
use crate::base::{Addr, chain};
use crate::runtimes::cpython::ABSENT;

/// Deeper stacks are cut here.
const DEEPEST_STACK: usize = 1 << 17;
pub const MOST_SLOTS: u64 = 1 << 16;
/// Frames with an owner from here up mark a call from C, and run no code.
const FIRST_SHIM_OWNER: u8 = 3;
/// From 3.14 a slot's low bits say that it is not counted, or that it holds a number.
pub const SLOT_TAGS: u64 = 3;

#[derive(Clone, Copy)]
pub struct Frame {
    pub address: Addr,
    pub code: Addr,
    pub globals: Addr,
    pub slots: Addr,
}

impl Reader {
    pub fn has_frame_records(&self) -> bool {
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
        self.frames_from(innermost)
    }

    /// A frame and its callers.
    pub fn frames_from(&self, innermost: Addr) -> Vec<Frame> {
        let l = &self.layout;
        let previous = if self.has_frame_records() { l.frame_previous } else { l.f_back };
        chain(innermost, |frame| Some(self.field(frame, previous)))
            .take(DEEPEST_STACK)
            .filter(|frame| self.byte_field(*frame, l.frame_owner) < FIRST_SHIM_OWNER)
            .map(|frame| self.frame(frame))
            .filter(|frame| self.text(self.field(frame.code, l.co_name)).is_some())
            .collect()
    }

    /// The record of a frame object.
    pub fn frame_of(&self, object: Addr) -> Addr {
        if self.has_frame_records() { self.field(object, self.layout.f_frame) } else { object }
    }

    /// Equal for frames that have reached the same instruction.
    pub fn position(&self, frame: Frame) -> (Addr, u64, i64) {
        let (at, l) = (frame.address, &self.layout);
        (frame.code, self.field(at, l.frame_instruction), self.int_field(at, l.f_lasti))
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

    /// The slots in use, if the frame has noted them, as it does whenever it is not running.
    pub fn slots_in_use(&self, frame: Frame, variables: u64) -> Option<u64> {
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
}
