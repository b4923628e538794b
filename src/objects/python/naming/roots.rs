//! Where paths begin: modules, the variables of running functions, and each thread's own state.

use rustc_hash::FxHashSet;

use super::PYTHON;
use crate::base::{Addr, Span};
use crate::heap::AllocId;
use crate::notation::Segment;
use crate::objects::python::reading::{Frame, flag};
use crate::objects::python::state::Python;
use crate::objects::python::types::{MODULE_STATE, Role, Shape};
use crate::objects::python::visitor::{ReferenceList, ReferenceName};
use crate::objects::{Labels, NamedRoot, RootName, Roots, Scope};
use crate::symbols::Variable;

fn variable(name: &str, fields: &[&str]) -> RootName {
    let fields: Vec<Segment> = fields.iter().map(|name| Segment::field(name.to_string())).collect();
    RootName::Variable(Variable { name: name.into(), field: PYTHON.step(fields) })
}

impl Python {
    pub fn add_roots(&self, labels: &Labels, out: &mut Roots) {
        let (py, layout) = (&self.py, &self.py.layout);
        let in_scope = |scope, name, target, is_internal| NamedRoot {
            name,
            target,
            thread: None,
            scope: if is_internal { Scope::Internal } else { scope },
        };
        let root = |name, target, is_internal| in_scope(Scope::Global, name, target, is_internal);
        out.named.extend(
            self.histories().map(|(name, at)| root(variable("__main__", &[&name]), at, false)),
        );
        out.named
            .extend(self.runtime_tables().map(|(name, at)| root(RootName::Table(name), at, true)));
        for module in &self.imports.modules {
            let name = match module.interpreter {
                0 => module.name.clone(),
                number => format!("<interpreter {number}>.{}", module.name),
            };
            out.named.push(root(variable(&name, &[]), module.address, false));
            let state = py.nth(module.address.wrapping_add(layout.object_size), MODULE_STATE);
            if module.dict != 0 && py.version.0 == 3 && state != 0 {
                out.named.push(root(variable(&name, &["<state>"]), state, true));
            }
        }

        // A global's name is the better one, and the same in every core.
        let globals = self.imports.modules.iter().flat_map(|module| py.items(module.dict));
        let globals: FxHashSet<Addr> = globals.map(|entry| entry.value).collect();
        for state in self.thread_states() {
            let mut add = |name, target, is_internal| {
                let scope = if state.thread.is_some() { Scope::Frame } else { Scope::Global };
                out.named.push(NamedRoot {
                    thread: state.thread,
                    ..in_scope(scope, name, target, is_internal)
                });
            };
            add(RootName::Table("python thread states"), state.address, true);
            self.add_locals(labels, py.stack(state.address), &globals, &mut add);
            add(
                variable("<thread>", &["context"]),
                py.field(state.address, layout.thread_context),
                false,
            );
            add(variable("<thread>", &["dict"]), py.field(state.address, layout.thread_dict), true);
            // Frames that have returned are still there, above the top.
            let (top, limit) = (
                py.field(state.address, layout.datastack_top),
                py.field(state.address, layout.datastack_limit),
            );
            let above = Span::new(top, limit);
            out.excluded
                .extend(py.memory().mapping_at(top).map(|mapping| mapping.span.intersect(above)));
        }
        // Before 3.11 their frames are objects, which they refer to like any other.
        for (_, stack) in self.greenlets(labels).filter(|_| py.has_frame_records()) {
            self.add_locals(labels, stack, &globals, &mut |name, target, is_internal| {
                out.named.push(in_scope(Scope::Frame, name, target, is_internal));
            });
        }

        let static_types = self.classes.all.iter().filter(|class| !class.has(flag::HEAP_TYPE));
        out.named.extend(
            static_types.map(|class| root(variable(&class.name, &["__dict__"]), class.dict, true)),
        );
        let start = |id| self.heap.block(id).span.start;
        // Better evidence may since have given a block another label.
        let is_dead = |id: &&AllocId| matches!(self.role(labels, **id), Some(Role::Storage(kind)) if kind.is_dead());
        out.named.extend(
            self.dead
                .iter()
                .filter(is_dead)
                .map(|id| root(RootName::Table("python free lists"), start(*id), true)),
        );
        out.named.extend(
            self.trace_tables
                .iter()
                .map(|table| root(RootName::Table("tracemalloc"), table.address, true)),
        );
        out.excluded.extend(self.free_arrays(labels));
    }

    /// `add` is told whether a root is internal.
    fn add_locals(
        &self,
        labels: &Labels,
        stack: Vec<Frame>,
        globals: &FxHashSet<Addr>,
        add: &mut dyn FnMut(RootName, Addr, bool),
    ) {
        let py = &self.py;
        for frame in stack.into_iter().rev() {
            let (function, mut slots) = (self.function_name(frame), ReferenceList::default());
            py.visit_frame_contents(frame, &mut slots);
            for (target, _, name) in slots.0 {
                let name = match name {
                    ReferenceName::Local(name) => {
                        variable(&function, &["<locals>", &py.name(name).unwrap_or_default()])
                    }
                    ReferenceName::Fixed(name) => {
                        add(variable(&function, &[name]), target, true);
                        continue;
                    }
                    _ => continue,
                };
                let value = self.through_cell(target);
                if value != target {
                    add(name.clone(), target, true);
                }
                add(name, value, globals.contains(&value));
            }
            for (_, target) in py
                .unsettled_slots(frame)
                .filter(|(_, target)| self.object_id(labels, *target).is_some())
            {
                add(variable(&function, &["<stack>"]), target, true);
            }
            add(variable(&function, &["<frame>"]), frame.address, true);
        }
    }

    /// What a variable holds, if it is shared with a closure; else `object` itself.
    pub fn through_cell(&self, object: Addr) -> Addr {
        let is_cell = self.class_of(object).is_some_and(|class| class.shape == Shape::Cell);
        if is_cell { self.py.field(object, self.py.layout.ob_ref) } else { object }
    }

    /// Such as `__main__.Server.run`. Before 3.11 a frame does not know its function's class.
    pub fn function_name(&self, frame: Frame) -> String {
        let py = &self.py;
        let name = |offset| py.name(py.field(frame.code, offset));
        let function =
            name(py.layout.co_qualname).or_else(|| name(py.layout.co_name)).unwrap_or_default();
        match py.get(frame.globals, "__name__").and_then(|module| py.name(module)) {
            Some(module) => format!("{module}.{function}"),
            None => function,
        }
    }
}
