//! The fixed fields of the built-in types, by the names that Python gives them.

use std::borrow::Cow;

use super::shapes::{KnownType, Shape};
use crate::base::Span;
use crate::objects::python::reading::Reader;
use crate::runtimes::cpython::ABSENT;

/// In words after the header, past the dict and the definition.
pub const MODULE_STATE: u64 = 2;

/// How a word holds what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    /// A reference that its target's count includes.
    Counted,
    /// A counted reference to globals or builtins, which belong to their module if they have one.
    Scope,
    /// A counted reference that repeats another, which names its target better.
    Repeated,
    /// It keeps its target alive without being counted, as a frame's tagged slots do.
    Uncounted,
    /// A weak or borrowed reference.
    Weak,
    /// It may dangle, so it is no reference.
    Ignored,
}

#[derive(Clone, Debug)]
pub struct PointerField {
    pub offset: u64,
    /// Empty where a path needs no word for it.
    pub name: Cow<'static, str>,
    pub kind: ReferenceKind,
}

pub fn of_shape(py: &Reader, shape: Shape) -> Vec<PointerField> {
    use ReferenceKind::{Counted, Ignored, Repeated, Scope, Weak};
    let (l, word) = (&py.layout, py.word);
    let rows: &[(u64, &'static str, ReferenceKind)] = match shape {
        Shape::Str => &[(l.str_defenc, "", Counted)],
        Shape::ByteArray => &[(l.ob_bytes_object, "", Counted)],
        Shape::Type => &[
            (l.tp_base, "__base__", Counted),
            (l.tp_bases, "__bases__", Counted),
            (l.tp_mro, "__mro__", Counted),
            (l.tp_subclasses, "__subclasses__()", Counted),
            (l.tp_doc, "", Ignored),
            (l.ht_name, "__name__", Counted),
            (l.ht_qualname, "__qualname__", Counted),
            (l.ht_slots, "__slots__", Counted),
            (l.ht_module, "<module>", Counted),
        ],
        Shape::Function => &[
            (l.func_globals, "__globals__", Scope),
            (l.func_builtins, "__builtins__", Scope),
            (l.func_code, "__code__", Counted),
            (l.func_defaults, "__defaults__", Counted),
            (l.func_kwdefaults, "__kwdefaults__", Counted),
            (l.func_closure, "__closure__", Counted),
            (l.func_annotations, "__annotations__", Counted),
            (l.func_name, "__name__", Counted),
            (l.func_qualname, "__qualname__", Counted),
        ],
        // The state of an extension is a root of its own, which claims only what no variable does.
        Shape::Module if py.version.0 == 3 => {
            &[(l.object_size + MODULE_STATE * word, "<state>", Weak)]
        }
        Shape::BuiltinFunction => &[(l.m_self, "__self__", Counted)],
        Shape::Cell => &[(l.ob_ref, "cell_contents", Counted)],
        Shape::Code => {
            &[(l.co_localsplusnames, "co_varnames", Counted), (l.co_lines, "co_linetable", Counted)]
        }
        Shape::Frame => &[
            (l.f_back, "f_back", Counted),
            (l.f_code, "f_code", Counted),
            (l.f_globals, "f_globals", Scope),
            (l.f_builtins, "f_builtins", Scope),
            (l.f_locals, "f_locals", Counted),
            (l.f_trace, "f_trace", Counted),
            (l.f_frame, "", Ignored),
            (l.f_exc_type, "f_exc_type", Counted),
            (l.f_exc_type + word, "f_exc_value", Counted),
            (l.f_exc_type + 2 * word, "f_exc_traceback", Counted),
        ],
        Shape::Generator => &[(l.gi_frame, "", Counted)],
        Shape::Traceback => &[(l.tb_next, "tb_next", Counted), (l.tb_frame, "tb_frame", Counted)],
        Shape::Exception => &[
            (l.exception_args, "args", Counted),
            (l.exception_notes, "__notes__", Counted),
            (l.exception_traceback, "__traceback__", Counted),
            (l.exception_context, "__context__", Counted),
            (l.exception_cause, "__cause__", Counted),
        ],
        Shape::WeakReference => {
            &[
                (l.wr_object, "__call__()", Weak),
                (l.wr_callback, "__callback__", Counted),
                // Past the hash and the link back.
                (l.wr_callback + 3 * word, "<next weakref>", Weak),
            ]
        }
        Shape::MemoryView => &[(l.memoryview_buffer, "", Counted)],

        Shape::OldClass => &[(l.cl_bases, "__bases__", Counted), (l.cl_name, "__name__", Counted)],
        Shape::OldInstance => &[(l.in_class, "__class__", Counted)],
        Shape::Context => &[(l.ctx_vars, "", Counted)],
        Shape::ContextVar => &[
            (l.var_name, "name", Counted),
            (l.var_default, "<default>", Counted),
            (l.var_cached, "", Ignored),
        ],
        // The wrapper starts with the head of the list of entries, which its dict owns.
        Shape::LruCache => {
            &[(l.object_size, "", Ignored), (l.object_size + word, "<oldest>", Repeated)]
        }
        _ => &[],
    };
    let present = rows.iter().filter(|(offset, ..)| *offset < ABSENT);
    present
        .map(|(offset, name, kind)| PointerField {
            offset: *offset,
            name: Cow::Borrowed(name),
            kind: *kind,
        })
        .collect()
}

/// Of the bytes that a known type adds to its base, those that may hold other pointers.
pub fn unexplained(py: &Reader, known: KnownType, added: Span) -> Span {
    let layout = &py.layout;
    let until = |end| added.intersect(Span::new(0, end));
    match known.shape {
        Shape::Type => until(layout.type_size),
        Shape::Code => until(layout.co_code_adaptive),
        Shape::Generator => until(layout.gi_iframe),
        Shape::Frame if py.version >= (3, 11) => until(layout.f_frame_data),
        Shape::MemoryView if py.version.0 == 2 => added,
        Shape::Lock if py.version >= (3, 13) => added,
        Shape::OldClass => Span::new(layout.cl_name + py.word, added.end),
        Shape::Library(_) => {
            let explained = layout.object_size + known.explained_words * py.word;
            Span::new(added.start.max(explained), added.end)
        }
        Shape::Plain
        | Shape::Module
        | Shape::Function
        | Shape::BuiltinFunction
        | Shape::Exception
        | Shape::Context
        | Shape::ThreadLocal
        | Shape::LruCache
        | Shape::Stream => added,
        _ => Span::default(),
    }
}
