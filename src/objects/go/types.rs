//! Go's types: from the runtime's descriptors, and from DWARF where the linker has dropped one.

use rustc_hash::FxHashMap;

use super::masks::descriptor;
use super::program::Program;
use crate::base::Addr;
use crate::declared::{Ty, Typed};
use crate::symbols::dwarf::{GoField, GoType, Place};

/// The values of `reflect.Kind`. Those before arrays have no pointers.
pub mod kind {
    pub const BOOL: u8 = 1;
    pub const FIRST_UNSIGNED: u8 = 7;
    pub const BYTE: u8 = 8;
    pub const FLOAT32: u8 = 13;
    pub const FLOAT64: u8 = 14;
    pub const ARRAY: u8 = 17;
    pub const CHANNEL: u8 = 18;
    pub const FUNCTION: u8 = 19;
    pub const INTERFACE: u8 = 20;
    pub const MAP: u8 = 21;
    pub const POINTER: u8 = 22;
    pub const SLICE: u8 = 23;
    pub const STRING: u8 = 24;
    pub const STRUCT: u8 = 25;
    pub const COUNT: u8 = 32;
}

/// In the flags: the name is stored as that of a pointer to the type.
const HAS_EXTRA_STAR: u64 = 1 << 1;
/// In the kind, or from 1.26 in the flags: an interface holds the value itself.
const IS_DIRECT: u64 = 1 << 5;
const FIELD_SIZE: u64 = 24;
const MOST_FIELDS: u64 = 4096;
const LONGEST_NAME: u64 = 4096;
const DEEPEST: usize = 24;

#[derive(Clone, Debug, Default)]
pub enum Shape {
    #[default]
    Unknown,
    Scalar(u8),
    String,
    Pointer(Ty),
    /// `unsafe.Pointer`, or a map whose layout is not known.
    Raw,
    Function,
    Slice(Ty),
    Array(Ty),
    Struct(Vec<Field>),
    Interface {
        has_methods: bool,
    },
    /// With the type of a group or bucket of its entries.
    Map(Ty),
    Channel(Ty),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    pub ty: Ty,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub name: String,
    pub size: u64,
    pub shape: Shape,
    pub has_pointers: bool,
    pub is_direct: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Descriptor(Addr),
    Declaration(Place),
}

/// A type comes with all that it refers to, so a finished table needs no lock.
pub struct Types {
    entries: Vec<Entry>,
    known: FxHashMap<Source, Ty>,
    pending: Vec<(Ty, Source)>,
}

impl std::ops::Index<Ty> for Types {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, ty: Ty) -> &Entry {
        &self.entries[ty.0 as usize]
    }
}

impl Types {
    pub fn new() -> Types {
        Types { entries: vec![Entry::default()], known: FxHashMap::default(), pending: Vec::new() }
    }

    pub fn known(&self, descriptor: Addr) -> Option<Ty> {
        self.known.get(&Source::Descriptor(descriptor)).copied()
    }

    pub fn described(&mut self, program: &Program, descriptor: Addr) -> Option<Ty> {
        let ty = self
            .known(descriptor)
            .unwrap_or_else(|| self.load(program, Source::Descriptor(descriptor)));
        (self[ty].size > 0).then_some(ty)
    }

    /// The type of a variable of the first module.
    pub fn declared(&mut self, program: &Program, variable: Place) -> Option<Ty> {
        let ty = self.load(program, source_of(program, variable)?);
        // The code of a generic function knows only the shapes of its types.
        (self[ty].size > 0 && !self[ty].name.contains("go.shape")).then_some(ty)
    }

    /// A struct that the program has no name for.
    pub fn add_struct(&mut self, program: &Program, name: String, members: Vec<GoField>) -> Ty {
        let field = |it: GoField| {
            let ty = self.declared(program, it.kind)?;
            Some(Field { name: it.name.trim_start_matches('&').into(), offset: it.offset, ty })
        };
        let mut fields: Vec<Field> = members.into_iter().filter_map(field).collect();
        fields.sort_by_key(|field| field.offset);
        let size = fields.last().map_or(8, |last| last.offset.saturating_add(self[last.ty].size));
        let has_pointers = fields.iter().any(|field| self[field.ty].has_pointers);
        self.add(Entry { name, size, shape: Shape::Struct(fields), has_pointers, is_direct: false })
    }

    pub fn add(&mut self, entry: Entry) -> Ty {
        self.entries.push(entry);
        Ty(self.entries.len() as u32 - 1)
    }

    fn load(&mut self, program: &Program, source: Source) -> Ty {
        let (first, ty) = (self.entries.len(), self.reserve(source));
        while let Some((own, source)) = self.pending.pop() {
            let entry = match source {
                Source::Descriptor(address) => self.read_descriptor(program, address),
                Source::Declaration(place) => self.read_declaration(program, place),
            };
            self.entries[own.0 as usize] = entry.unwrap_or_default();
        }
        (first..self.entries.len()).for_each(|at| self.see_through_atomic(at));
        // DWARF does not say which have pointers.
        for _ in 0..DEEPEST {
            let gains = |at: &usize| {
                !self.entries[*at].has_pointers
                    && match &self.entries[*at].shape {
                        Shape::Array(element) => {
                            self.entries[*at].size > 0 && self[*element].has_pointers
                        }
                        Shape::Struct(fields) => fields.iter().any(|it| self[it.ty].has_pointers),
                        _ => false,
                    }
            };
            let gaining: Vec<usize> = (first..self.entries.len()).filter(gains).collect();
            gaining.iter().for_each(|at| self.entries[*at].has_pointers = true);
            if gaining.is_empty() {
                break;
            }
        }
        ty
    }

    /// `atomic.Pointer[T]` has an `unsafe.Pointer`, and names `*T` only in an empty array.
    fn see_through_atomic(&mut self, at: usize) {
        let Entry { shape: Shape::Struct(fields), size: 8, name, .. } = &self.entries[at] else {
            return;
        };
        let target =
            fields.iter().filter(|_| name.starts_with("atomic.Pointer[")).find_map(|field| {
                let Shape::Array(pointer) = self[field.ty].shape else { return None };
                if let Shape::Pointer(target) = self[pointer].shape { Some(target) } else { None }
            });
        target.inspect(|target| self.entries[at].shape = Shape::Pointer(*target));
    }

    fn reserve(&mut self, source: Source) -> Ty {
        if let Some(known) = self.known.get(&source) {
            return *known;
        }
        let ty = self.add(Entry::default());
        self.known.insert(source, ty);
        self.pending.push((ty, source));
        ty
    }

    fn read_descriptor(&mut self, program: &Program, at: Addr) -> Option<Entry> {
        let types = program.module_of_type(at)?.types;
        let (flags, own) =
            (program.number(at, descriptor::FLAGS, 1)?, program.number(at, descriptor::KIND, 1)?);
        let name = read_name(program, types.start + program.number(at, descriptor::NAME, 4)?)?;
        let name = name.strip_prefix('*').filter(|_| flags & HAS_EXTRA_STAR != 0).unwrap_or(&name);
        let word = |index: u64| program.word(at, descriptor::REST + 8 * index);
        let mut part = |address: Option<Addr>| Some(self.reserve(Source::Descriptor(address?)));
        let shape = match own as u8 % kind::COUNT {
            kind::ARRAY => Shape::Array(part(word(0))?),
            kind::CHANNEL => Shape::Channel(part(word(0))?),
            kind::INTERFACE => Shape::Interface { has_methods: word(2)? > 0 },
            kind::MAP => Shape::Map(part(word(2))?),
            kind::POINTER => Shape::Pointer(part(word(0))?),
            kind::SLICE => Shape::Slice(part(word(0))?),
            kind::STRUCT => {
                let field = |index: u64| {
                    let item = |offset: u64| program.word(word(1)?, index * FIELD_SIZE + offset);
                    Some(Field {
                        name: read_name(program, item(0)?)?,
                        ty: part(item(8))?,
                        offset: item(16)?,
                    })
                };
                Shape::Struct((0..word(2)?.min(MOST_FIELDS)).map_while(field).collect())
            }
            0 => return None,
            other => without_parts(other),
        };
        Some(Entry {
            name: name.trim_start_matches("noalg.").into(),
            size: program.word(at, descriptor::SIZE)?,
            shape,
            has_pointers: program.word(at, descriptor::POINTER_BYTES)? > 0,
            is_direct: (flags | own) & IS_DIRECT != 0,
        })
    }

    fn read_declaration(&mut self, program: &Program, place: Place) -> Option<Entry> {
        let GoType { name, kind: own, size, element, fields, .. } = declaration(program, place)?;
        let mut part = |place: Option<Place>| Some(self.reserve(source_of(program, place?)?));
        let shape = match own {
            0 | kind::POINTER => part(element).map_or(Shape::Raw, Shape::Pointer),
            kind::ARRAY => Shape::Array(part(element)?),
            kind::CHANNEL => Shape::Channel(part(element)?),
            kind::SLICE => Shape::Slice(part(element)?),
            kind::INTERFACE => {
                let (info, _) = program.symbols.debug_info(program.go.all_spans)?;
                Shape::Interface {
                    has_methods: info.with(|it| it.own_name(element?)) != Some("runtime.eface"),
                }
            }
            kind::STRUCT => {
                let field = |it: GoField| {
                    Some(Field { ty: part(Some(it.kind))?, name: it.name, offset: it.offset })
                };
                Shape::Struct(fields.into_iter().filter_map(field).collect())
            }
            other => without_parts(other),
        };
        let has_pointers = !matches!(shape, Shape::Scalar(_) | Shape::Array(_) | Shape::Struct(_));
        let size = size.unwrap_or(if own == kind::INTERFACE { 16 } else { 8 });
        Some(Entry { name: without_paths(&name), size, shape, has_pointers, is_direct: false })
    }

    /// Calls `found` with each part of a value that is no struct or array, and has a pointer.
    #[inline]
    pub fn leaves(&self, value: Typed, found: &mut impl FnMut(Typed)) {
        self.leaves_within(value, DEEPEST, found)
    }

    fn leaves_within(&self, value: Typed, depth: usize, found: &mut impl FnMut(Typed)) {
        let entry = &self[value.ty];
        match &entry.shape {
            _ if !entry.has_pointers || depth == 0 || entry.size < 8 => {}
            Shape::Struct(fields) => {
                // Only damage makes fields overlap.
                let mut end = 0;
                for field in fields.iter().filter(|field| self[field.ty].has_pointers) {
                    let own_end = field.offset.saturating_add(self[field.ty].size);
                    if field.offset >= end && own_end <= entry.size {
                        self.leaves_within(value.part(field.offset, field.ty), depth - 1, found);
                        end = own_end;
                    }
                }
            }
            Shape::Array(element) => {
                let size = self[*element].size.max(8);
                (0..entry.size / size).for_each(|at| {
                    self.leaves_within(value.part(at * size, *element), depth - 1, found)
                });
            }
            _ => found(value),
        }
    }
}

fn without_parts(own: u8) -> Shape {
    match own {
        ..kind::ARRAY => Shape::Scalar(own),
        kind::FUNCTION => Shape::Function,
        kind::STRING => Shape::String,
        _ => Shape::Raw,
    }
}

fn declaration(program: &Program, place: Place) -> Option<GoType> {
    program.symbols.debug_info(program.go.all_spans)?.0.with(|dwarf| dwarf.go_type(place))
}

/// The descriptor, if the type has one.
fn source_of(program: &Program, place: Place) -> Option<Source> {
    let (info, bias) = program.symbols.debug_info(program.go.all_spans)?;
    let place = info.with(|dwarf| dwarf.go_type_place(place))?;
    let (own, offset) = info.with(|dwarf| dwarf.go_descriptor(place))?;
    let types = program.modules.first()?.types;
    let addresses =
        offset.into_iter().flat_map(|it| [types.start.wrapping_add(it), bias.wrapping_add(it)]);
    let own = if own == 0 { kind::POINTER } else { own };
    let is_it = |at: &Addr| {
        types.contains(*at)
            && program
                .number(*at, descriptor::KIND, 1)
                .is_some_and(|it| it as u8 % kind::COUNT == own)
    };
    Some(addresses.into_iter().find(is_it).map_or(Source::Declaration(place), Source::Descriptor))
}

/// A byte of flags, the length and then the text.
fn read_name(program: &Program, at: Addr) -> Option<String> {
    let (low, high) = (program.number(at, 1, 1)?, program.number(at, 2, 1)?);
    let (start, len) = if low < 0x80 { (2, low) } else { (3, low & 0x7f | high << 7) };
    Some(String::from_utf8_lossy(program.bytes(at + start, len.min(LONGEST_NAME))?).into())
}

/// `*http.Server` for `*net/http.Server`, as the runtime has it.
fn without_paths(name: &str) -> String {
    let ends_word = |it: char| "*[], (){};".contains(it);
    name.split_inclusive(ends_word).map(|word| word.rsplit('/').next().unwrap_or(word)).collect()
}
