//! The built-in types whose insides are known, and how to tell each without its name.

use rustc_hash::FxHashMap;

use super::type_objects::TypeObjects;
use crate::base::Addr;
use crate::objects::python::reading::{Imports, Reader, flag};

/// What an object is at bottom. A subclass has the shape of its base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// Known only by its members; the rest is scanned blindly.
    #[default]
    Plain,
    Int,
    /// Python 2's `int`.
    ShortInt,
    Float,
    Complex,
    Bytes,
    Str,
    ByteArray,
    Array,
    Tuple,
    List,
    Dict,
    OrderedDict,
    Set,
    Deque,
    Type,
    Module,
    Function,
    BuiltinFunction,
    Cell,
    Code,
    Frame,
    Generator,
    Traceback,
    Exception,
    WeakReference,
    MemoryView,

    OldClass,
    OldInstance,
    Context,
    ContextVar,
    ThreadLocal,
    LruCache,
    Lock,
    /// A file object, whose blocks hold only bytes.
    Stream,
    /// Its insides are a library's business.
    Library(LibraryId),
}

/// A library's place in the list of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LibraryId(pub u8);

/// A class that a library defines in C.
pub struct LibraryClass {
    /// If it is empty, the class is named as any other is.
    pub name: &'static str,
    pub clue: TypeClue,
    /// The words after an instance's header that the library accounts for. The rest are scanned.
    pub explained_words: u64,
}

/// How to find a type.
pub enum TypeClue {
    /// It has this flag, and its base does not.
    Flag(u64),
    /// A module has it under this key.
    Export(&'static str, &'static str),
    /// It is the type of what `builtins` has under this key.
    TypeOfBuiltin(&'static str),
    /// It is the type of this attribute of `type` or `object`.
    TypeOfAttribute(&'static str),
    /// It is the runtime's own, and has these attributes.
    Has(&'static [&'static str]),
    /// This extension module defines it with these attributes, but has no name for it.
    Unexported(&'static str, &'static [&'static str]),
}

use TypeClue::{Export, Flag, Has, TypeOfAttribute, TypeOfBuiltin, Unexported};

/// The first row that fits a type stands. An empty name is left to [`super::type_names`].
const KNOWN: &[(&str, Shape, TypeClue)] = &[
    ("", Shape::Int, Flag(flag::INT)),
    ("", Shape::Bytes, Flag(flag::BYTES)),
    ("", Shape::Str, Flag(flag::STR)),
    ("tuple", Shape::Tuple, Flag(flag::TUPLE)),
    ("list", Shape::List, Flag(flag::LIST)),
    ("dict", Shape::Dict, Flag(flag::DICT)),
    ("type", Shape::Type, Flag(flag::TYPE)),
    ("BaseException", Shape::Exception, Flag(flag::EXCEPTION)),
    ("float", Shape::Float, Export("builtins", "float")),
    ("complex", Shape::Complex, Export("builtins", "complex")),
    ("bytearray", Shape::ByteArray, Export("builtins", "bytearray")),
    ("set", Shape::Set, Export("builtins", "set")),
    ("frozenset", Shape::Set, Export("builtins", "frozenset")),
    ("frozendict", Shape::Dict, Export("builtins", "frozendict")),
    ("memoryview", Shape::MemoryView, Export("builtins", "memoryview")),
    ("array.array", Shape::Array, Export("array", "array")),
    ("collections.deque", Shape::Deque, Export("_collections", "deque")),
    ("collections.OrderedDict", Shape::OrderedDict, Export("_collections", "OrderedDict")),
    ("collections.defaultdict", Shape::Plain, Export("_collections", "defaultdict")),
    ("functools.partial", Shape::Plain, Export("_functools", "partial")),
    ("functools._lru_cache_wrapper", Shape::LruCache, Export("_functools", "_lru_cache_wrapper")),
    ("_thread._local", Shape::ThreadLocal, Export("_thread", "_local")),
    ("thread._local", Shape::ThreadLocal, Export("thread", "_local")),
    ("_contextvars.Context", Shape::Context, Export("_contextvars", "Context")),
    ("_contextvars.ContextVar", Shape::ContextVar, Export("_contextvars", "ContextVar")),
    ("weakref.ReferenceType", Shape::WeakReference, Export("_weakref", "ReferenceType")),
    ("weakref.ProxyType", Shape::WeakReference, Export("_weakref", "ProxyType")),
    ("weakref.CallableProxyType", Shape::WeakReference, Export("_weakref", "CallableProxyType")),
    ("", Shape::Lock, Export("_thread", "RLock")),
    ("_thread.lock", Shape::Lock, Export("_thread", "LockType")),
    ("thread.lock", Shape::Lock, Export("thread", "LockType")),
    ("_io.BufferedReader", Shape::Stream, Export("_io", "BufferedReader")),
    ("_io.BufferedWriter", Shape::Stream, Export("_io", "BufferedWriter")),
    ("_io.BufferedRandom", Shape::Stream, Export("_io", "BufferedRandom")),
    ("_io.StringIO", Shape::Stream, Export("_io", "StringIO")),
    ("NoneType", Shape::Plain, TypeOfBuiltin("None")),
    ("NotImplementedType", Shape::Plain, TypeOfBuiltin("NotImplemented")),
    ("ellipsis", Shape::Plain, TypeOfBuiltin("Ellipsis")),
    ("builtin_function_or_method", Shape::BuiltinFunction, TypeOfBuiltin("len")),
    ("wrapper_descriptor", Shape::Plain, TypeOfAttribute("__init__")),
    ("method_descriptor", Shape::Plain, TypeOfAttribute("__reduce__")),
    ("classmethod_descriptor", Shape::Plain, TypeOfAttribute("__subclasshook__")),
    ("getset_descriptor", Shape::Plain, TypeOfAttribute("__class__")),
    ("member_descriptor", Shape::Plain, TypeOfAttribute("__basicsize__")),
    ("function", Shape::Function, Has(&["__closure__", "__code__"])),
    ("instancemethod", Shape::Plain, Has(&["im_func"])),
    ("method", Shape::Plain, Has(&["__func__", "__self__"])),
    ("method-wrapper", Shape::Plain, Has(&["__objclass__", "__self__"])),
    ("cell", Shape::Cell, Has(&["cell_contents"])),
    ("code", Shape::Code, Has(&["co_consts"])),
    ("frame", Shape::Frame, Has(&["f_back"])),
    ("generator", Shape::Generator, Has(&["gi_frame"])),
    ("coroutine", Shape::Generator, Has(&["cr_frame"])),
    ("async_generator", Shape::Generator, Has(&["ag_frame"])),
    ("traceback", Shape::Traceback, Has(&["tb_next"])),
    ("mappingproxy", Shape::Plain, Has(&["copy", "get", "items"])),
];

#[derive(Clone, Copy)]
pub struct KnownType {
    pub name: &'static str,
    pub shape: Shape,
    /// See [`LibraryClass::explained_words`].
    pub explained_words: u64,
}

impl KnownType {
    fn built_in(name: &'static str, shape: Shape) -> KnownType {
        KnownType { name, shape, explained_words: 0 }
    }
}

pub type KnownTypes = FxHashMap<Addr, KnownType>;

pub fn identify(
    py: &Reader,
    types: &TypeObjects,
    imports: &Imports,
    library_classes: impl Iterator<Item = (LibraryId, &'static LibraryClass)>,
) -> KnownTypes {
    let layout = &py.layout;
    let flags = |class| py.field(class, layout.tp_flags);
    let in_runtime = |class: &Addr| py.runtime.module.span.contains(*class);
    let core: Vec<Addr> = types.addresses.iter().copied().filter(in_runtime).collect();
    let introducing = |bit: u64| {
        let introduces =
            move |class: &Addr| flags(*class) & !flags(py.field(*class, layout.tp_base)) & bit != 0;
        core.iter().copied().filter(introduces)
    };
    let attribute = |class, key| py.get(types.dict(py, class), key);
    let has_all =
        |class, keys: &[&'static str]| keys.iter().all(|key| attribute(class, *key).is_some());
    let (type_type, mut known) = (py.runtime.type_type, KnownTypes::default());
    let object = py.field(type_type, layout.tp_base);
    known.insert(object, KnownType::built_in("object", Shape::Plain));
    known.insert(imports.module_type, KnownType::built_in("module", Shape::Module));
    if py.version.0 == 2 {
        known.extend(
            introducing(flag::SHORT_INT)
                .map(|class| (class, KnownType::built_in("int", Shape::ShortInt))),
        );
        known.extend(old_style(py, &core, types));
    }
    let built_in =
        KNOWN.iter().map(|(name, shape, clue)| (KnownType::built_in(name, *shape), clue));
    let of_libraries = library_classes.map(|(library, class)| {
        let LibraryClass { name, ref clue, explained_words } = *class;
        (KnownType { name, shape: Shape::Library(library), explained_words }, clue)
    });
    for (sought, clue) in built_in.chain(of_libraries) {
        let found: Vec<Addr> = match *clue {
            Flag(bit) => introducing(bit).collect(),
            // A program may have put a class of its own there.
            Export(module, key) => {
                imports.exports(py, module, key).filter(|class| is_native(py, *class)).collect()
            }
            TypeOfBuiltin(key) => {
                imports.exports(py, "builtins", key).map(|value| py.type_of(value)).collect()
            }
            TypeOfAttribute(key) => {
                let value = attribute(object, key).or_else(|| attribute(type_type, key));
                value.map(|value| py.type_of(value)).into_iter().collect()
            }
            Has(keys) => {
                let unknown = core.iter().copied().filter(|class| !known.contains_key(class));
                unknown.filter(|class| has_all(*class, keys)).collect()
            }
            // Searching the dict of every type is too slow for the processes that lack the module.
            Unexported(module, _) if imports.modules.iter().all(|it| it.name != module) => continue,
            Unexported(_, keys) => {
                let native = types.addresses.iter().copied().filter(|class| is_native(py, *class));
                native.filter(|class| has_all(*class, keys)).collect()
            }
        };
        for class in found {
            known.entry(class).or_insert(sought);
        }
    }

    known
}

/// Whether C defined the type: only a class statement leaves its `tp_name` in its name's string.
fn is_native(py: &Reader, class: Addr) -> bool {
    let name = Some(py.field(class, py.layout.ht_name))
        .and_then(|name| Some((name, py.text(name)?.len())));
    let is_heap_type = py.field(class, py.layout.tp_flags) & flag::HEAP_TYPE != 0;
    let tp_name = py.field(class, py.layout.tp_name);
    py.is(class, flag::TYPE)
        && !(is_heap_type && name.is_some_and(|(name, _)| tp_name.wrapping_sub(name) < 128))
}

/// No module need have Python 2's `classobj` and `instance`, but their docs start with their names.
fn old_style(py: &Reader, core: &[Addr], types: &TypeObjects) -> Vec<(Addr, KnownType)> {
    let named = |class: &Addr| {
        let doc = py.name(py.get(types.dict(py, *class), "__doc__")?)?;
        match doc.split('(').next()? {
            "classobj" => Some((*class, KnownType::built_in("classobj", Shape::OldClass))),
            "instance" => Some((*class, KnownType::built_in("instance", Shape::OldInstance))),
            _ => None,
        }
    };
    core.iter().filter_map(named).collect()
}
