//! Prose about one block, a thread's stack, and the runtime as a whole.

use crate::allocators::Allocator;
use crate::dump::Thread;
use crate::heap::Block;
use crate::objects::python::libraries::library_of;
use crate::objects::python::reading::{RefCount, flag};
use crate::objects::python::state::Python;
use crate::objects::python::types::{Object, Role, Shape, Storage};
use crate::objects::python::visitor::{ReferenceList, ReferenceName};
use crate::objects::{Labels, RuntimeFrame};
use crate::runtimes::cpython::Flavour;

const MOST_ATTRIBUTES: usize = 8;

impl Python {
    pub fn describe_block(&self, labels: &Labels, block: Block) -> Vec<String> {
        let name = &labels.info(block.id).name;
        let Some(object) = self.object(labels, block) else {
            return vec![match self.role(labels, block.id) {
                Some(Role::Storage(kind)) if kind.is_dead() => {
                    "This is a dead Python object, kept for reuse.".into()
                }
                Some(Role::Storage(Storage::Tracemalloc)) => {
                    "This is part of tracemalloc's tables.".into()
                }
                _ => format!("This is Python's own storage: {name}."),
            }];
        };
        let count = match self.py.count(object.view, object.address) {
            RefCount::Is(count) => format!("with reference count {count}"),
            _ => "that is immortal or whose count is deferred".into(),
        };
        let mut lines = vec![format!("This is a Python {name} at {:x} {count}.", object.address)];
        lines.extend(self.describe_value(object));
        lines.extend(self.describe_attributes(object));
        lines
    }

    fn describe_value(&self, object: Object) -> Option<String> {
        let (py, layout) = (&self.py, &self.py.layout);
        if let Shape::Library(library) = object.class.shape
            && let Some(array) = library_of(library).describe(self.library_reader(library), object)
        {
            return Some(format!("It is a {array}."));
        }
        let preview = self.preview(object.address);
        let running =
            |frame| format!("It runs {} at {}.", self.function_name(frame), py.location(frame));
        Some(match object.class.shape {
            Shape::Tuple | Shape::List | Shape::Dict | Shape::OrderedDict => {
                match self.length_of(object) {
                    Some(length) => format!("It has {length} entries: {preview}"),
                    None => "Its entries are unreadable: it is half-built or damaged.".into(),
                }
            }
            Shape::Set | Shape::Deque | Shape::Array | Shape::ByteArray => {
                format!("It has {} entries.", self.length_of(object)?)
            }
            Shape::Str | Shape::Bytes => match py.text(object.address) {
                Some(text) => format!("Its length is {}: {preview}", text.len()),
                None => "Its characters are unreadable: it is half-built or damaged.".into(),
            },
            Shape::MemoryView => format!("It shows {} bytes.", object.field(layout.memoryview_len)),
            Shape::Cell => format!(
                "It holds {}",
                self.preview(Some(object.field(layout.ob_ref)).filter(|at| *at != 0)?)
            ),
            Shape::Frame if py.version < (3, 11) => running(py.frame(object.address)),
            Shape::Frame => running(py.frame(object.field(layout.f_frame))),
            Shape::Generator if py.version < (3, 11) => {
                running(py.frame(Some(object.field(layout.gi_frame)).filter(|at| *at != 0)?))
            }
            Shape::Generator => running(self.generator_record(object)?),
            _ if preview == format!("<{}>", object.class.name) => return None,
            _ => format!("Its value is {preview}"),
        })
    }

    fn describe_attributes(&self, object: Object) -> Vec<String> {
        let (py, class) = (&self.py, object.class);
        let is_instance = class.shape == Shape::OldInstance
            || (class.shape == Shape::Plain && class.has(flag::HEAP_TYPE));
        let mut slots = ReferenceList::default();
        if is_instance {
            self.visit(object, &mut slots);
        }
        let attributes = slots.0.into_iter().flat_map(|(target, _, name)| match name {
            ReferenceName::OwnDict => py
                .items(target)
                .take(MOST_ATTRIBUTES)
                .map(|entry| (py.name(entry.key), entry.value))
                .collect(),
            ReferenceName::Attribute(key) => vec![(py.name(key), target)],
            ReferenceName::Field(index) => {
                vec![(Some(class.fields[index].name.to_string()), target)]
            }
            _ => Vec::new(),
        });
        let line = |(name, value): (Option<String>, _)| {
            Some(format!("  .{} = {}", name?, self.preview(value)))
        };
        attributes.take(MOST_ATTRIBUTES).filter_map(line).collect()
    }

    pub fn stack_of(&self, thread: &Thread) -> Vec<RuntimeFrame> {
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

    pub fn describe_runtime(&self) -> Vec<String> {
        let runtime = &self.py.runtime;
        let flavour = match runtime.build.flavour {
            Flavour::Default => "",
            Flavour::FreeThreaded => ", free-threaded,",
            Flavour::TraceRefs => ", a debug build,",
        };
        let mut facts = vec![format!(
            "CPython {}{flavour} is in {}, with {} interpreter(s), {} thread(s) and {} modules.",
            runtime.release,
            runtime.module.name(),
            self.imports.interpreters.len(),
            self.thread_states().count(),
            self.imports.modules.len(),
        )];
        // A module is small enough for any allocator of small objects.
        let sample = self.imports.modules.iter().find_map(|module| self.heap.block_at(module.dict));
        facts.extend(sample.map(|block| match block.allocator {
            allocator @ (Allocator::Pymalloc | Allocator::Mimalloc) => {
                format!("Python's small objects come from {}.", allocator.name())
            }
            allocator => {
                format!("Python's objects come straight from {}'s malloc.", allocator.name())
            }
        }));
        if self.classes.headers.debug {
            facts.push(
                "Python's debug hooks are installed: each block has guard bytes around it.".into(),
            );
        }
        if !self.trace_tables.is_empty() {
            facts.push("tracemalloc's hooks are installed, and its tables count as `tracemalloc overhead`.".into());
        }
        facts
    }
}
