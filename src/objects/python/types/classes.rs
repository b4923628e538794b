//! One record for each type: where its instances lie in their blocks, and what their words mean.

use rustc_hash::FxHashMap;

use super::fields::{self, PointerField, ReferenceKind};
use super::shapes::{self, KnownTypes, LibraryClass, LibraryId, Shape};
use super::type_names::TypeNamer;
use super::type_objects::{BlockHeaders, TypeObjects};
use crate::base::{Addr, Order, Span};
use crate::objects::python::reading::{DictEntry, Imports, Reader, flag};
use crate::symbols::Symbols;

/// Chains of bases are followed this far.
const DEEPEST_BASE: usize = 256;
const MOST_MEMBERS: u64 = 1 << 14;
/// The kinds of `PyMemberDef` that hold an object.
const OBJECT_MEMBERS: [i64; 2] = [6, 16];

/// Where an instance keeps its attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attributes {
    #[default]
    None,
    /// A dict at this offset.
    At(u64),
    /// A dict this far before the end of an object of variable size.
    FromEnd(u64),
    /// A dict or bare values, found from the words before the object.
    Managed,
}

#[derive(Clone, Debug, Default)]
pub struct Class {
    pub address: Addr,
    pub name: String,
    pub flags: u64,
    pub basic_size: u64,
    pub item_size: u64,
    pub shape: Shape,
    /// The bytes of CPython's own that come before an instance.
    pub prefix: u64,
    pub dict: Addr,
    /// The keys that its instances share.
    pub cached_keys: Addr,
    pub attributes: Attributes,
    pub fields: Vec<PointerField>,
    /// The offsets of the words that nothing explains.
    pub opaque: Vec<Span>,
    /// Where an instance has its first weak reference, or 0. It may be negative.
    pub weak_list: u64,
    /// Whether its shape is its own, rather than a base's.
    pub is_exact: bool,
    /// The size of an instance of the base that gave it its shape.
    pub shape_size: u64,
    /// Of the nearest class in its line that adds words which nothing explains: `tp_dealloc` and its size.
    pub native_struct: Option<(Addr, u64)>,
}

impl Class {
    #[inline]
    pub fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }
}

pub struct Classes {
    /// In address order.
    pub all: Vec<Class>,
    pub headers: BlockHeaders,
    index: FxHashMap<Addr, u32>,
    /// Most lookups are of words that are no class, or of a few classes. This has the one class that
    /// falls in each slot, [`NO_CLASS`] or [`SEVERAL`], and is quicker than the map.
    slots: Box<[u16; SLOTS]>,
}

const SLOTS: usize = 1 << 16;
const NO_CLASS: u16 = u16::MAX;
const SEVERAL: u16 = u16::MAX - 1;

#[inline(always)]
fn slot_of(class: Addr) -> usize {
    (class as usize >> 5) % SLOTS
}

impl Classes {
    pub fn new(
        py: &Reader,
        symbols: &Symbols,
        types: &TypeObjects,
        imports: &Imports,
        library_classes: impl Iterator<Item = (LibraryId, &'static LibraryClass)>,
    ) -> Classes {
        let known = shapes::identify(py, types, imports, library_classes);
        let mut namer = TypeNamer::new(py, symbols, types, &known, imports);
        let mut index: FxHashMap<Addr, u32> = FxHashMap::default();
        let mut slots = Box::new([NO_CLASS; SLOTS]);
        for (at, address) in types.addresses.iter().enumerate() {
            let slot = &mut slots[slot_of(*address)];
            *slot = if *slot == NO_CLASS { at.min(SEVERAL.into()) as u16 } else { SEVERAL };
        }
        index.extend(types.addresses.iter().copied().zip(0..));
        let mut all: Vec<Option<Class>> = vec![None; types.addresses.len()];
        for address in &types.addresses {
            let bases = std::iter::successors(Some(*address), |class| {
                Some(py.field(*class, py.layout.tp_base))
            });
            let lineage = bases
                .take(DEEPEST_BASE)
                .map_while(|class| index.get(&class).map(|at| *at as usize));
            let pending: Vec<usize> = lineage.take_while(|at| all[*at].is_none()).collect();
            for at in pending.into_iter().rev() {
                let address = types.addresses[at];
                let base = index.get(&py.field(address, py.layout.tp_base));
                let base = base.and_then(|base| all[*base as usize].as_ref());
                let class = read_class(py, types, &known, address, base);
                let own = (py.field(address, py.layout.tp_itemsize + py.word), class.basic_size);
                let adds_words = class.opaque.len() > base.map_or(0, |base| base.opaque.len());
                let native_struct =
                    adds_words.then_some(own).or(base.and_then(|it| it.native_struct));
                all[at] = Some(Class { name: namer.name(address), native_struct, ..class });
            }
        }
        Classes {
            all: all.into_iter().map(Option::unwrap_or_default).collect(),
            headers: types.headers,
            index,
            slots,
        }
    }

    #[inline(always)]
    pub fn index_of(&self, class: Addr) -> Option<usize> {
        match self.slots[slot_of(class)] {
            NO_CLASS => None,
            SEVERAL => self.index.get(&class).map(|index| *index as usize),
            only => (self.all[usize::from(only)].address == class).then_some(only.into()),
        }
    }

    pub fn at(&self, class: Addr) -> Option<&Class> {
        Some(&self.all[self.index_of(class)?])
    }

    /// The names of a class's bases, direct or not.
    pub fn bases(&self, py: &Reader, class: &Class) -> Vec<String> {
        let order = py.tuple(py.field(class.address, py.layout.tp_mro)).take(DEEPEST_BASE);
        let bases = order.filter(|base| *base != class.address).filter_map(|base| self.at(base));
        bases.map(|base| base.name.clone()).collect()
    }
}

fn read_class(
    py: &Reader,
    types: &TypeObjects,
    known: &KnownTypes,
    address: Addr,
    base: Option<&Class>,
) -> Class {
    let layout = &py.layout;
    let field = |offset| py.field(address, offset);
    let (flags, basic_size) = (field(layout.tp_flags), field(layout.tp_basicsize));
    let managed = match py.version {
        (3, 12..) => flag::MANAGED_DICT | flag::MANAGED_WEAKREF,
        (3, 11) => flag::MANAGED_DICT,
        _ => 0,
    };
    let own = known.get(&address).copied().filter(|known| known.shape != Shape::Plain);
    let own_shape = own.map(|known| known.shape);
    let mut class = Class {
        address,
        flags,
        basic_size,
        item_size: field(layout.tp_itemsize),
        shape: own_shape.or(base.map(|base| base.shape)).unwrap_or_default(),
        prefix: u64::from(flags & flag::HAVE_GC != 0) * types.headers.gc
            + u64::from(flags & managed != 0) * 2 * py.word,
        dict: types.dict(py, address),
        cached_keys: if flags & flag::HEAP_TYPE != 0 { field(layout.ht_cached_keys) } else { 0 },
        attributes: match py.signed(field(layout.tp_dictoffset)) {
            _ if flags & managed & flag::MANAGED_DICT != 0 => Attributes::Managed,
            0 => Attributes::None,
            offset @ 1.. => Attributes::At(offset as u64),
            offset => Attributes::FromEnd(offset.unsigned_abs()),
        },
        fields: base.map(|base| base.fields.clone()).unwrap_or_default(),
        opaque: base.map(|base| base.opaque.clone()).unwrap_or_default(),
        weak_list: py.signed(field(layout.tp_weaklistoffset)) as u64,
        is_exact: own_shape.is_some(),
        shape_size: base.filter(|_| own_shape.is_none()).map_or(basic_size, |base| base.shape_size),
        ..Class::default()
    };

    // What this type adds to its base.
    let mut added = Span::new(base.map_or(layout.object_size, |base| base.basic_size), basic_size);
    if let Some(own) = own {
        class.fields.extend(fields::of_shape(py, own.shape));
        added = fields::unexplained(py, own, added);
    } else if base.is_some_and(|base| base.item_size != 0 && base.shape != Shape::Type) {
        // The items of the base come first, so only a dict can follow.
        added = Span::default();
    }
    for member in members(py, &class) {
        if class.fields.iter().all(|field| field.offset != member.offset) {
            class.fields.push(member);
        }
    }
    if let Attributes::At(offset) = class.attributes {
        class.fields.retain(|field| field.offset != offset);
    }
    let dict = if let Attributes::At(offset) = class.attributes { offset } else { 0 };
    let explained = class
        .fields
        .iter()
        .map(|field| field.offset)
        .chain([dict, field(layout.tp_weaklistoffset)]);
    let explained = Span::merge(explained.map(|offset| Span::sized(offset, py.word)).collect());
    class.opaque.extend(added.subtract(&explained));
    // A C type need not start like its base: `FileIO` has fields where `IOBase` has these two.
    for offset in [layout.tp_dictoffset, layout.tp_weaklistoffset] {
        let inherited = base.map_or(0, |base| py.field(base.address, offset));
        let slot =
            Span::sized(inherited, py.word).intersect(Span::new(layout.object_size, basic_size));
        class.opaque.extend(slot.subtract(&explained));
    }
    class
}

/// The type's own members that hold objects: `__slots__`, or what an extension declares.
fn members(py: &Reader, class: &Class) -> Vec<PointerField> {
    let layout = &py.layout;
    let table = py.field(class.address, layout.tp_members);
    let definitions = (0..MOST_MEMBERS).map(|index| table.wrapping_add(index * layout.member_size));
    let count = definitions.take_while(|member| py.field(*member, 0) != 0).count() as u64;
    let table = Span::sized(table, count * layout.member_size);
    // The names in the table are seldom in the core, but each member has a descriptor.
    let member = |entry: DictEntry| {
        let member = Some(py.field(entry.value, layout.d_member))
            .filter(|member| table.contains(*member))?;
        let offset = py.field(member, layout.member_offset);
        let holds_object = OBJECT_MEMBERS.contains(&py.int_field(member, layout.member_kind));
        (holds_object
            && offset >= layout.object_size
            && py.field(entry.value, layout.object_size) == class.address)
            .then(|| {
                Some(PointerField {
                    offset,
                    name: py.name(entry.key)?.into(),
                    kind: ReferenceKind::Counted,
                })
            })?
    };
    let mut members: Vec<PointerField> =
        py.items(class.dict).filter(|_| count != 0).filter_map(member).collect();
    // Python 2 has two names for some.
    members.order_by(|a, b| (a.offset, &a.name).cmp(&(b.offset, &b.name)));
    members
}
