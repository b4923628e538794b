//! The types of all modules, each read when it is first needed, and each only once.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::names::standard_string;
pub use super::shape::Ty;
use super::shape::{Shape, Storage, Strength};
use crate::base::Addr;
use crate::dump::Dump;
use crate::symbols::Symbols;
use crate::symbols::dwarf::{DebugInfo, Dialect, Form, Heading, Member, Place};

/// How deeply values may nest, and how many pointers and arrays one may have. Damaged DWARF has cycles.
const DEEPEST_TYPE: usize = 96;
const MOST_SLOTS: u64 = 1 << 16;

pub struct Catalog {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    entries: boxcar::Vec<Entry>,
    known: Mutex<FxHashMap<Key, Ty>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Place(Addr, Place),
    /// Every unit has its own copy of a type: a name, a size and a line.
    Named(String, u64, Option<u64>),
    Array(Ty, Option<u64>),
}

#[derive(Default)]
pub struct Entry {
    /// An address in its module, and its place in that module's DWARF.
    pub origin: Option<(Addr, Place)>,
    /// As the compiler wrote it, with its namespaces. Empty if it has none.
    pub name: String,
    pub keyword: Option<&'static str>,
    pub dialect: Dialect,
    size: Option<u64>,
    is_incomplete: bool,
    layout: OnceLock<Layout>,
    declared_target: OnceLock<Ty>,
    target: OnceLock<Ty>,
    pub(super) shape: OnceLock<Shape>,
    pub(super) slots: OnceLock<Vec<Slot>>,
}

pub struct Layout {
    pub size: u64,
    pub alignment: u64,
    /// An array has one dimension.
    pub form: Form<Ty>,
    pub arguments: Vec<Option<Place>>,
    /// At most how many [`Slot`]s it has.
    pub slots: u64,
    /// It starts with a pointer to a vtable of C++'s.
    pub is_polymorphic: bool,
}

/// A part of a value that may hold pointers, and is no plain record.
pub struct Slot {
    pub offset: u64,
    pub ty: Ty,
    /// The record that it is a member of, and that record's offset.
    pub record: (u64, Ty),
    pub is_pointer: bool,
    /// Of a pointer: its type, how it holds that, and whether a vtable may give a better one.
    pub(super) target: OnceLock<(Ty, Strength, bool)>,
}

impl Layout {
    fn opaque() -> Layout {
        Layout {
            size: 0,
            alignment: 1,
            form: Form::Opaque,
            arguments: Vec::new(),
            slots: 0,
            is_polymorphic: false,
        }
    }

    pub fn has_pointers(&self) -> bool {
        self.slots > 0
    }

    /// Of a record, a union or all variants.
    pub fn members(&self) -> impl Iterator<Item = &Member<Ty>> {
        let (members, variants) = match &self.form {
            Form::Record(members) | Form::Union(members) => (&members[..], &[][..]),
            Form::Variants(_, variants) => (&[][..], &variants[..]),
            _ => Default::default(),
        };
        members.iter().chain(variants.iter().map(|(_, member)| member))
    }
}

impl Catalog {
    pub fn new(dump: Arc<Dump>, symbols: Arc<Symbols>) -> Catalog {
        let void = Entry { name: "void".into(), ..Entry::default() };
        Catalog { dump, symbols, entries: boxcar::vec![void], known: Mutex::default() }
    }

    #[inline]
    pub fn entry(&self, ty: Ty) -> &Entry {
        &self.entries[ty.0 as usize]
    }

    #[inline]
    pub fn word_size(&self) -> u64 {
        self.dump.memory.word_size()
    }

    pub fn debug_info(&self, module: Addr) -> Option<&DebugInfo> {
        Some(self.symbols.debug_info(module)?.0)
    }

    /// The type at `place`, or that of the variable there.
    pub fn at(&self, module: Addr, place: Place) -> Ty {
        if let Some(known) = self.known().get(&Key::Place(module, place)) {
            return *known;
        }
        let found = self.debug_info(module).and_then(|info| {
            info.with(|dwarf| {
                let heading = dwarf.heading(place)?;
                let name = heading.name.as_ref().filter(|_| heading.is_incomplete);
                let defined = name.and_then(|name| dwarf.heading(dwarf.class(name)?));
                Some((dwarf.dialect(place), defined.unwrap_or(heading)))
            })
        });
        let ty = found.map_or(Ty::VOID, |(dialect, heading)| self.add(module, dialect, heading));
        *self.known().entry(Key::Place(module, place)).or_insert(ty)
    }

    fn add(&self, module: Addr, dialect: Dialect, heading: Heading) -> Ty {
        let Heading { place, name, keyword, size, line, is_incomplete } = heading;
        let key = match (&name, size) {
            (Some(name), Some(size)) => Key::Named(name.clone(), size, line),
            _ => Key::Place(module, place),
        };
        let (origin, name) = (Some((module, place)), name.unwrap_or_default());
        self.intern(
            key,
            Entry { origin, name, keyword, dialect, size, is_incomplete, ..Entry::default() },
        )
    }

    fn intern(&self, key: Key, entry: Entry) -> Ty {
        *self.known().entry(key).or_insert_with(|| Ty(self.entries.push(entry) as u32))
    }

    fn known(&self) -> impl std::ops::DerefMut<Target = FxHashMap<Key, Ty>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The class of this name in one module.
    pub fn class(&self, module: Addr, name: &str) -> Option<Ty> {
        Some(self.at(module, self.debug_info(module)?.with(|dwarf| dwarf.class(name))?))
    }

    /// What a pointer points at. A struct that its own module leaves opaque may be a library's.
    #[inline]
    pub fn target(&self, pointer: Ty) -> Ty {
        let entry = self.entry(pointer);
        if let Some(known) = entry.target.get() {
            return *known;
        }
        let declared = self.declared_target(pointer);
        let Entry { name, is_incomplete, .. } = self.entry(declared);
        let is_sought = *is_incomplete && standard_string(name).is_none();
        let modules = self.dump.modules.iter().filter(|_| is_sought);
        let found = modules.into_iter().find_map(|module| self.class(module.span.start, name));
        *entry.target.get_or_init(|| found.unwrap_or(declared))
    }

    pub fn declared_target(&self, pointer: Ty) -> Ty {
        let entry = self.entry(pointer);
        *entry.declared_target.get_or_init(|| match (&self.layout(pointer).form, entry.origin) {
            (Form::Pointer(Some(place)), Some((module, _))) => self.at(module, *place),
            _ => Ty::VOID,
        })
    }

    /// One of the types among a template's arguments.
    pub fn argument(&self, ty: Ty, index: usize) -> Option<Ty> {
        let place = *self.layout(ty).arguments.get(index)?;
        Some(
            place
                .zip(self.entry(ty).origin)
                .map_or(Ty::VOID, |(at, (module, _))| self.at(module, at)),
        )
    }

    #[inline]
    pub fn size(&self, ty: Ty) -> u64 {
        self.layout(ty).size
    }

    #[inline]
    pub fn layout(&self, ty: Ty) -> &Layout {
        self.entry(ty).layout.get().unwrap_or_else(|| self.layout_at(ty, 0))
    }

    fn layout_at(&self, ty: Ty, depth: usize) -> &Layout {
        let entry = self.entry(ty);
        entry.layout.get().unwrap_or_else(|| {
            let read = (depth < DEEPEST_TYPE).then(|| self.read(entry, depth + 1)).flatten();
            let sound = read.filter(|layout| layout.slots <= MOST_SLOTS);
            entry.layout.get_or_init(|| sound.unwrap_or_else(Layout::opaque))
        })
    }

    fn read(&self, entry: &Entry, depth: usize) -> Option<Layout> {
        let ((module, place), word) = (entry.origin?, self.word_size());
        // The library's own strings are seldom defined outside it.
        if let Some((storage, _)) = standard_string(&entry.name) {
            let words = if matches!(storage, Storage::GnuString) { 4 } else { 3 };
            return Some(Layout {
                size: words * word,
                alignment: word,
                slots: 1,
                ..Layout::opaque()
            });
        }
        let declaration = self.debug_info(module)?.with(|dwarf| dwarf.declaration(place))?;
        let size = entry.size.unwrap_or(word);
        let member = |Member { name, offset, kind, bits }| {
            let kind = self.at(module, kind);
            let end = self.layout_at(kind, depth).size.checked_add(offset)?;
            // A last member of Rust's may have any length, which its struct does not count.
            (end <= size || bits.is_some() || offset == size && entry.dialect == Dialect::Rust)
                .then_some(Member { name, offset, kind, bits })
        };
        let members = |all: Vec<_>| all.into_iter().filter_map(member).collect();
        let form = match declaration.form {
            _ if entry.dialect == Dialect::Other => return None,
            Form::Opaque => return None,
            Form::Function => return Some(Layout { form: Form::Function, ..Layout::opaque() }),
            Form::Array(element, counts) => {
                let (outer, inner) = counts.split_first()?;
                let element = self.at(module, element);
                self.layout_at(element, depth);
                let inner = inner.iter().rev().take(DEEPEST_TYPE);
                return self
                    .array_layout(inner.fold(element, |it, count| self.array(it, *count)), *outer);
            }
            Form::Scalar(scalar) => Form::Scalar(scalar),
            Form::Enumeration(values) => Form::Enumeration(values),
            Form::Pointer(target) => Form::Pointer(target),
            Form::Record(all) => Form::Record(members(all)),
            Form::Union(all) => Form::Union(members(all)),
            Form::Variants(tag, variants) => {
                let variants =
                    variants.into_iter().filter_map(|(tag, it)| Some((tag, member(it)?)));
                Form::Variants(tag.and_then(member), variants.collect())
            }
        };
        let slots = u64::from(matches!(form, Form::Pointer(_)));
        let mut layout =
            Layout { size, form, arguments: declaration.arguments, ..Layout::opaque() };
        let is_dynamic = |it: &Member<Ty>| match it.name.as_str() {
            "" => self.layout(it.kind).is_polymorphic || self.entry(it.kind).is_incomplete,
            name => name.starts_with("_vptr"),
        };
        let is_polymorphic = layout.members().any(is_dynamic);
        layout.is_polymorphic = is_polymorphic;
        let inner = || layout.members().map(|member| self.layout(member.kind));
        let natural = match layout.form {
            Form::Scalar(_) | Form::Enumeration(_) | Form::Pointer(_) if word == 4 => {
                size.min(word)
            }
            Form::Scalar(_) | Form::Enumeration(_) | Form::Pointer(_) => size,
            _ => inner().map(|it| it.alignment).max().unwrap_or(1),
        };
        let slots = inner().map(|it| it.slots).fold(slots, u64::saturating_add);
        let alignment =
            Some(declaration.alignment.unwrap_or(natural)).filter(|it| it.is_power_of_two());
        (layout.alignment, layout.slots) = (alignment.unwrap_or(1), slots);
        Some(layout)
    }

    pub fn array(&self, element: Ty, count: Option<u64>) -> Ty {
        let layout = self.array_layout(element, count).unwrap_or_else(Layout::opaque).into();
        let dialect = self.entry(element).dialect;
        self.intern(Key::Array(element, count), Entry { dialect, layout, ..Entry::default() })
    }

    fn array_layout(&self, element: Ty, count: Option<u64>) -> Option<Layout> {
        let Layout { size, alignment, slots, .. } = *self.layout(element);
        let form = Form::Array(element, vec![count]);
        Some(Layout {
            size: size.checked_mul(count.unwrap_or(0))?,
            alignment,
            form,
            slots,
            ..Layout::opaque()
        })
    }
}
