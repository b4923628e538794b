//! The Python frames of threads, tasks and greenlets.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::{Addr, Result};
use crate::dump::Thread;
use crate::objects::python::reading::Frame;
use crate::objects::python::state::Python;
use crate::objects::python::visitor::{ReferenceList, ReferenceName};
use crate::objects::{Author, Labels, RuntimeFrame, SuspendedTasks, Tasks};

impl Tasks for Python {
    fn frames(&self, thread: &Thread) -> Vec<RuntimeFrame> {
        let py = &self.py;
        let states = self.thread_states().filter(|state| state.thread == Some(thread.number));
        let mut states: Vec<_> = states.collect();
        // A subinterpreter is called from an older one.
        states.reverse();
        let describe = |frame| {
            let local = |(name, value)| Some((py.name(name)?, self.preview(value)));
            RuntimeFrame {
                locals: self.locals(frame).filter_map(local).collect(),
                ..self.place(frame)
            }
        };
        states.into_iter().flat_map(|state| py.stack(state.address)).map(describe).collect()
    }

    fn suspended(&self, labels: &Labels) -> Result<Vec<SuspendedTasks>> {
        let mut task_of = FxHashMap::default();
        for (_, task) in self.instances(labels, |_, info| info.is_a("_asyncio.Task")) {
            let words = task.view.words().map(|(_, word)| word);
            let mut held =
                words.filter(|it| self.class_of(*it).is_some_and(|it| it.name == "coroutine"));
            task_of.extend(held.next().map(|coroutine| (coroutine, task.address)));
        }
        let coroutines =
            self.outermost_coroutines(labels).into_iter().map(|(coroutine, frames)| {
                (
                    "task",
                    [coroutine].into_iter().chain(task_of.get(&coroutine).copied()).collect(),
                    frames,
                )
            });
        let greenlets = self.greenlets(labels).map(|(greenlet, frames)| {
            let locals =
                frames.iter().flat_map(|frame| self.locals(*frame)).map(|(_, value)| value);
            ("greenlet", [greenlet].into_iter().chain(locals).collect(), frames)
        });
        let mut groups = BTreeMap::new();
        for (noun, own, frames) in coroutines.chain(greenlets).filter(|it| !it.2.is_empty()) {
            self.py.context().check()?;
            let positions: Vec<_> = frames.iter().map(|frame| self.py.position(*frame)).collect();
            let group = groups.entry((noun, positions)).or_insert_with(|| {
                let frames = frames.iter().map(|frame| self.place(*frame)).collect();
                SuspendedTasks { noun, frames, tasks: Vec::new() }
            });
            group.tasks.push(own);
        }
        Ok(groups.into_values().collect())
    }
}

impl Python {
    /// A frame without its locals.
    fn place(&self, frame: Frame) -> RuntimeFrame {
        let location = self.py.location(frame);
        let author = if location.contains("-packages/") {
            Author::Library
        } else if location.contains("/lib/python")
            || location.contains("/lib64/python")
            || location.starts_with("<frozen")
        {
            Author::Runtime
        } else {
            Author::Program
        };
        RuntimeFrame { function: self.function_name(frame), location, locals: Vec::new(), author }
    }

    /// The name and the value of each variable that has one.
    fn locals(&self, frame: Frame) -> impl Iterator<Item = (Addr, Addr)> {
        let mut slots = ReferenceList::default();
        self.py.visit_frame_contents(frame, &mut slots);
        slots.0.into_iter().filter_map(|(target, _, name)| {
            let ReferenceName::Local(name) = name else { return None };
            Some((name, self.through_cell(target))).filter(|(_, value)| *value != 0)
        })
    }
}
