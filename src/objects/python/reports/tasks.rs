//! The Python frames of a thread.

use crate::dump::Thread;
use crate::objects::python::state::Python;
use crate::objects::python::visitor::{ReferenceList, ReferenceName};
use crate::objects::{RuntimeFrame, Tasks};

impl Tasks for Python {
    fn frames(&self, thread: &Thread) -> Vec<RuntimeFrame> {
        let py = &self.py;
        let states = self.thread_states().filter(|state| state.thread == Some(thread.number));
        let mut states: Vec<_> = states.collect();
        // A subinterpreter is called from an older one.
        states.reverse();
        let describe = |frame| {
            let mut slots = ReferenceList::default();
            py.visit_frame_contents(frame, &mut slots);
            let local = |(target, _, name)| {
                let ReferenceName::Local(name) = name else { return None };
                let value = Some(self.through_cell(target)).filter(|value| *value != 0)?;
                Some((py.name(name)?, self.preview(value)))
            };
            let locals = slots.0.into_iter().filter_map(local).collect();
            RuntimeFrame {
                function: self.function_name(frame),
                location: py.location(frame),
                locals,
            }
        };
        states.into_iter().flat_map(|state| py.stack(state.address)).map(describe).collect()
    }
}
