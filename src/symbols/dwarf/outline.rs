//! As much of a DWARF type as tells which field lies where.

use gimli::{AttributeValue, DebugInfoOffset, DebuggingInformationEntry, Dwarf, UnitOffset};

use super::index::{self, Index};
use super::place::{Place, Reader};

pub enum TypeOutline {
    /// A variable, a typedef, a qualified type or a declaration.
    Alias(Place),
    Record {
        size: u64,
        members: Vec<Member>,
    },
    /// The outermost dimension comes first.
    Array {
        element: Place,
        counts: Vec<u64>,
    },
    Opaque {
        size: u64,
    },
}

pub struct Member {
    /// Empty for a base class or an anonymous struct.
    pub name: String,
    pub offset: u64,
    pub kind: Place,
}

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

impl TypeOutline {
    pub fn read(dwarf: &Dwarf<Reader<'_>>, index: &Index, place: Place) -> Option<TypeOutline> {
        let dwarf = if place.in_supplement { dwarf.sup()? } else { dwarf };
        let start = index.unit_of(place)?.offset;
        let unit = index::open(dwarf, dwarf.unit_header(DebugInfoOffset(start)).ok()?).ok()?;
        let mut tree =
            unit.entries_tree(Some(UnitOffset(place.offset.checked_sub(start)?))).ok()?;
        let root = tree.root().ok()?;
        let entry = root.entry().clone();
        let mut children = root.children();
        let children = std::iter::from_fn(|| Some(children.next().ok()??.entry().clone()));

        let number = |entry: &Entry<'_>, name| entry.attr(name)?.udata_value();
        let target = |entry: &Entry<'_>, name| match entry.attr_value(name)? {
            AttributeValue::UnitRef(at) => {
                Some(Place { offset: start.checked_add(at.0)?, ..place })
            }
            AttributeValue::DebugInfoRef(at) => Some(Place { offset: at.0, ..place }),
            AttributeValue::DebugInfoRefSup(at) => {
                Some(Place { in_supplement: true, offset: at.0 })
            }
            _ => None,
        };
        let size = number(&entry, gimli::DW_AT_byte_size);
        Some(match entry.tag() {
            gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type => {
                let Some(size) = size else {
                    return index.definition(place).map(TypeOutline::Alias);
                };
                let members = children.filter_map(|child| {
                    let offset = number(&child, gimli::DW_AT_data_member_location)?;
                    let name = match child.attr_value(gimli::DW_AT_name) {
                        Some(name) => dwarf.attr_string(&unit, name).ok()?.to_string_lossy().into(),
                        None => String::new(),
                    };
                    Some(Member { name, offset, kind: target(&child, gimli::DW_AT_type)? })
                });
                TypeOutline::Record { size, members: members.collect() }
            }
            gimli::DW_TAG_array_type => {
                let counts = children.map(|range| {
                    let bound = || number(&range, gimli::DW_AT_upper_bound)?.checked_add(1);
                    number(&range, gimli::DW_AT_count).or_else(bound).unwrap_or(0)
                });
                TypeOutline::Array {
                    element: target(&entry, gimli::DW_AT_type)?,
                    counts: counts.collect(),
                }
            }
            gimli::DW_TAG_variable
            | gimli::DW_TAG_member
            | gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => {
                let links =
                    [gimli::DW_AT_type, gimli::DW_AT_specification, gimli::DW_AT_abstract_origin];
                TypeOutline::Alias(links.into_iter().find_map(|link| target(&entry, link))?)
            }
            _ => TypeOutline::Opaque { size: size.unwrap_or(unit.encoding().address_size.into()) },
        })
    }
}
