//! Names the field at an offset in a static variable or a class.

mod index;
mod outline;
mod place;

use std::sync::{Arc, Mutex, PoisonError};

use gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use index::Index;
use outline::TypeOutline;
use place::{Place, Reader};
use rustc_hash::FxHashMap;

use super::elf_file::{Bytes, ElfFile};
use crate::notation::Segment;

/// How deeply types may nest. Damaged DWARF can have cycles.
const DEEPEST_TYPE: usize = 64;
const LONGEST_INDEXED_ARRAY: u64 = 8;
/// Locations, lines and macros are most of a debug file, and say nothing about types.
const NEEDED_SECTIONS: [SectionId; 6] = [
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugLineStr,
    SectionId::DebugAddr,
];

pub struct DebugInfo {
    sections: DwarfSections<Bytes>,
    supplement: Option<DwarfSections<Bytes>>,
    index: Index,
    outlines: Mutex<FxHashMap<Place, Arc<TypeOutline>>>,
}

impl DebugInfo {
    pub fn read(file: &ElfFile, supplement: Option<&ElfFile>) -> Option<DebugInfo> {
        let load = |file: &ElfFile| {
            let section =
                |id: SectionId| NEEDED_SECTIONS.contains(&id).then(|| file.section(id.name()))?;
            DwarfSections::load(|id| Ok::<_, ()>(section(id).unwrap_or_default())).ok()
        };
        let (index, outlines) = Default::default();
        let mut info = DebugInfo {
            sections: load(file)?,
            supplement: supplement.and_then(load),
            index,
            outlines,
        };
        info.index = Index::new(&info.dwarf());
        Some(info)
    }

    fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        let supplement = self.supplement.as_ref();
        self.sections.borrow_with_sup(supplement, |bytes| EndianSlice::new(bytes, LittleEndian))
    }

    /// `start` is the variable's address in the file.
    pub fn variable_field(&self, start: u64, offset: u64) -> Option<Vec<Segment>> {
        Some(self.field(self.index.variable(start)?, offset))
    }

    pub fn class_field(&self, class: &str, offset: u64) -> Option<Vec<Segment>> {
        Some(self.field(self.index.class(class)?, offset))
    }

    fn field(&self, mut place: Place, mut offset: u64) -> Vec<Segment> {
        let mut field = Vec::new();
        for _ in 0..DEEPEST_TYPE {
            match &*self.outline(place) {
                TypeOutline::Alias(target) => place = *target,
                TypeOutline::Record { members, .. } => {
                    let holds = |member: &&outline::Member| {
                        // An empty base class has size 1, and shares its place with a member.
                        let size = || self.size(member.kind).filter(|size| *size > 1);
                        member.offset <= offset && Some(offset - member.offset) < size()
                    };
                    let Some(member) = members.iter().rev().find(holds) else { break };
                    // Names reserved to the implementation are the inside of a standard container.
                    if ["_M_", "__", "_vptr"].iter().any(|prefix| member.name.starts_with(prefix)) {
                        break;
                    }
                    if !member.name.is_empty() {
                        field.push(Segment::field(member.name.clone()));
                    }
                    (place, offset) = (member.kind, offset - member.offset);
                }
                TypeOutline::Array { element, counts } => {
                    let Some(size) = self.size(*element).filter(|size| *size > 1) else { break };
                    for dimension in 1..=counts.len() {
                        let stride = product(size, &counts[dimension..]).max(1);
                        let is_short = counts[dimension - 1] <= LONGEST_INDEXED_ARRAY;
                        field.push(match is_short {
                            true => Segment::Position(offset / stride),
                            false => Segment::AnyElement,
                        });
                        offset %= stride;
                    }
                    place = *element;
                }
                TypeOutline::Opaque { .. } => break,
            }
        }
        field
    }

    fn size(&self, mut place: Place) -> Option<u64> {
        let mut count = 1;
        for _ in 0..DEEPEST_TYPE {
            match &*self.outline(place) {
                TypeOutline::Alias(target) => place = *target,
                TypeOutline::Array { element, counts } => {
                    (place, count) = (*element, product(count, counts))
                }
                TypeOutline::Record { size, .. } | TypeOutline::Opaque { size } => {
                    return size.checked_mul(count);
                }
            }
        }
        None
    }

    fn outline(&self, place: Place) -> Arc<TypeOutline> {
        let mut outlines = self.outlines.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || {
            TypeOutline::read(&self.dwarf(), &self.index, place)
                .unwrap_or(TypeOutline::Opaque { size: 0 })
        };
        Arc::clone(outlines.entry(place).or_insert_with(|| Arc::new(read())))
    }
}

fn product(first: u64, others: &[u64]) -> u64 {
    others.iter().fold(first, |product, count| product.saturating_mul(*count))
}
