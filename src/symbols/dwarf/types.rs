//! Reads one type as it is declared. Other types appear in it only as their places.

use gimli::AttributeValue;

use super::contents::Contents;
use super::index::is_class;
use super::units::{Entry, Place, number};

/// How many typedefs and qualifiers may stand before a type. Damaged DWARF can have cycles.
const MOST_ALIASES: usize = 32;

/// What tells a type from others, without a look inside.
pub struct Heading {
    /// Past typedefs and qualifiers.
    pub place: Place,
    /// With its namespaces. Pointers and arrays have none, except in Rust.
    pub name: Option<String>,
    /// `struct`, `union` or `enum`, where C needs that before the name.
    pub keyword: Option<&'static str>,
    pub size: Option<u64>,
    pub line: Option<u64>,
    /// It is a class that another unit may define.
    pub is_incomplete: bool,
}

/// `T` stands for a type.
#[derive(Clone, Debug)]
pub enum Form<T> {
    /// `void`, or a type that is not defined or not understood.
    Opaque,
    Function,
    Scalar(Scalar),
    Enumeration(Vec<(u64, String)>),
    /// To `void` if it has no target.
    Pointer(Option<Place>),
    /// The outermost dimension comes first. A flexible one has no count.
    Array(T, Vec<Option<u64>>),
    Record(Vec<Member<T>>),
    Union(Vec<Member<T>>),
    /// Rust's enums: a tag, and each variant with its value of the tag. One may stand for all others.
    Variants(Option<Member<T>>, Vec<(Option<u64>, Member<T>)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Signed,
    Unsigned,
    Byte { is_signed: bool },
    Character,
    Boolean,
    Float,
}

#[derive(Clone, Debug)]
pub struct Member<T> {
    /// Empty for a base class or an anonymous struct.
    pub name: String,
    pub offset: u64,
    pub kind: T,
    /// For a bit field: its first bit from `offset`, and its width.
    pub bits: Option<(u64, u64)>,
}

pub struct Declaration {
    pub form: Form<Place>,
    pub alignment: Option<u64>,
    /// The types among its template arguments. `void` is `None`.
    pub arguments: Vec<Option<Place>>,
    /// For the type of a vtable of Rust's: the type that it is for.
    pub implementer: Option<Place>,
}

impl<'a> Contents<'a> {
    /// Of a type, or of a variable's type. `None` for `void`.
    pub fn heading(&self, mut place: Place) -> Option<Heading> {
        let (units, mut typedef) = (&self.units, None);
        for _ in 0..MOST_ALIASES {
            let entry = units.entry(place)?;
            let tag = entry.tag();
            if let Some(defined) = units.target(place, &entry, gimli::DW_AT_signature) {
                place = defined;
            } else if is_alias(tag) {
                typedef = (tag == gimli::DW_TAG_typedef).then_some(place).or(typedef);
                let mut origins = units.origins(place);
                place = origins.find_map(|(at, it)| units.target(at, &it, gimli::DW_AT_type))?;
            } else {
                let is_tagged = is_class(tag) || tag == gimli::DW_TAG_enumeration_type;
                let own = self.qualified_name(place);
                let alias = || self.qualified_name(self.alias_of(place).or(typedef)?);
                let keyword = match tag {
                    gimli::DW_TAG_union_type => "union",
                    gimli::DW_TAG_enumeration_type => "enum",
                    _ => "struct",
                };
                return Some(Heading {
                    place,
                    keyword: (is_tagged && own.is_some()).then_some(keyword),
                    name: own.or_else(|| alias().filter(|_| is_tagged)),
                    size: number(&entry, gimli::DW_AT_byte_size),
                    line: number(&entry, gimli::DW_AT_decl_line),
                    is_incomplete: is_class(tag) && entry.has_attr(gimli::DW_AT_declaration),
                });
            }
        }
        None
    }

    /// `place` is that of a [`Heading`].
    pub fn declaration(&self, place: Place) -> Option<Declaration> {
        let (units, entry) = (&self.units, self.units.entry(place)?);
        let target = units.target(place, &entry, gimli::DW_AT_type);
        let tag = entry.tag();
        let children = units.children(place);
        let tagged = |tag| children.iter().filter(move |(_, child)| child.tag() == tag);
        let members = || children.iter().filter_map(|(at, it)| self.member(*at, it)).collect();
        let form = match tag {
            _ if entry.has_attr(gimli::DW_AT_declaration) && is_class(tag) => Form::Opaque,
            gimli::DW_TAG_base_type => Form::Scalar(scalar(&entry)?),
            gimli::DW_TAG_subroutine_type => Form::Function,
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => Form::Pointer(target),
            gimli::DW_TAG_enumeration_type => {
                let named = |(at, it): &(Place, Entry<'a>)| {
                    Some((number(it, gimli::DW_AT_const_value)?, units.name(*at, it)?.into()))
                };
                Form::Enumeration(children.iter().filter_map(named).collect())
            }
            gimli::DW_TAG_array_type => {
                let counts = tagged(gimli::DW_TAG_subrange_type).map(|(_, range)| {
                    let bound = || number(range, gimli::DW_AT_upper_bound)?.checked_add(1);
                    number(range, gimli::DW_AT_count).or_else(bound)
                });
                Form::Array(target?, counts.collect())
            }
            gimli::DW_TAG_union_type => Form::Union(members()),
            _ if !is_class(tag) => Form::Opaque,
            _ => match tagged(gimli::DW_TAG_variant_part).next() {
                Some((part, _)) => self.variants(*part),
                None => Form::Record(members()),
            },
        };
        let packs = tagged(gimli::DW_TAG_GNU_template_parameter_pack);
        let packed: Vec<_> = packs.flat_map(|(pack, _)| units.children(*pack)).collect();
        let arguments = children.iter().chain(&packed);
        let arguments =
            arguments.filter(|(_, it)| it.tag() == gimli::DW_TAG_template_type_parameter);
        Some(Declaration {
            form,
            alignment: number(&entry, gimli::DW_AT_alignment),
            arguments: arguments.map(|(at, it)| units.target(*at, it, gimli::DW_AT_type)).collect(),
            implementer: units.target(place, &entry, gimli::DW_AT_containing_type),
        })
    }

    /// `None` for a static member, and for a virtual base, which has no fixed offset.
    fn member(&self, place: Place, entry: &Entry<'a>) -> Option<Member<Place>> {
        let is_member = matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
        if !is_member || entry.has_attr(gimli::DW_AT_declaration) {
            return None;
        }
        let location = entry.attr(gimli::DW_AT_data_member_location);
        let offset = location.map_or(Some(0), |location| location.udata_value())?;
        let width = number(entry, gimli::DW_AT_bit_size);
        // Before DWARF 5, compilers count from the top of a unit of storage.
        let from_top = || {
            let unit = number(entry, gimli::DW_AT_byte_size)?.checked_mul(8)?;
            Some(unit.wrapping_sub(number(entry, gimli::DW_AT_bit_offset)?).wrapping_sub(width?))
        };
        let first = number(entry, gimli::DW_AT_data_bit_offset).or_else(from_top).unwrap_or(0);
        Some(Member {
            name: self.units.name(place, entry).unwrap_or_default().into(),
            offset: offset.checked_add(first / 8)?,
            kind: self.units.target(place, entry, gimli::DW_AT_type)?,
            bits: width.map(|width| (first % 8, width)),
        })
    }

    fn variants(&self, part: Place) -> Form<Place> {
        let children = self.units.children(part);
        let variants = children.iter().filter(|(_, it)| it.tag() == gimli::DW_TAG_variant);
        let variants = variants.filter_map(|(at, variant)| {
            let (place, member) = self.units.children(*at).into_iter().next()?;
            Some((number(variant, gimli::DW_AT_discr_value), self.member(place, &member)?))
        });
        Form::Variants(
            children.iter().find_map(|(at, it)| self.member(*at, it)),
            variants.collect(),
        )
    }
}

fn is_alias(tag: gimli::DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_variable
            | gimli::DW_TAG_formal_parameter
            | gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
    )
}

fn scalar(entry: &Entry<'_>) -> Option<Scalar> {
    let AttributeValue::Encoding(encoding) = entry.attr_value(gimli::DW_AT_encoding)? else {
        return None;
    };
    Some(match encoding {
        gimli::DW_ATE_signed => Scalar::Signed,
        gimli::DW_ATE_signed_char => Scalar::Byte { is_signed: true },
        gimli::DW_ATE_unsigned_char => Scalar::Byte { is_signed: false },
        gimli::DW_ATE_UTF => Scalar::Character,
        gimli::DW_ATE_boolean => Scalar::Boolean,
        gimli::DW_ATE_float => Scalar::Float,
        _ => Scalar::Unsigned,
    })
}
