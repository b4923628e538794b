//! What Go's linker adds to DWARF: the kind of each type, and where the runtime has its descriptor.

use gimli::{AttributeValue, DwAt, Location};

use super::contents::Contents;
use super::locals::{FrameState, Local};
use super::units::{Dialect, Place, number};
use crate::dump::Memory;
use crate::symbols::registers::Registers;

const KIND: DwAt = DwAt(0x2900);
const ELEMENT: DwAt = DwAt(0x2902);
const DESCRIPTOR: DwAt = DwAt(0x2904);
/// From 1.23: where a closure has a variable that it captured.
const CLOSURE_OFFSET: DwAt = DwAt(0x2907);
const MOST_ALIASES: usize = 8;
/// Any address will do for a frame's, if no offset from it wraps around.
const FRAME_END: u64 = 1 << 40;

pub struct GoType {
    /// With the whole paths of packages.
    pub name: String,
    /// As in `reflect.Kind`, or 0 for a pointer.
    pub kind: u8,
    pub size: Option<u64>,
    /// What it points at, or is made of.
    pub element: Option<Place>,
    pub fields: Vec<GoField>,
}

pub struct GoField {
    pub name: String,
    pub offset: u64,
    pub kind: Place,
}

impl Contents<'_> {
    /// Rather than of the C in the same binary.
    pub fn is_of_go(&self, place: Place) -> bool {
        self.dialect(place) == Dialect::Other
    }

    /// The type that a variable, a field or an alias has, or a type itself.
    pub fn go_type_place(&self, mut place: Place) -> Option<Place> {
        for _ in 0..MOST_ALIASES {
            let entry = self.units.entry(place)?;
            let is_alias = matches!(
                entry.tag(),
                gimli::DW_TAG_variable
                    | gimli::DW_TAG_formal_parameter
                    | gimli::DW_TAG_member
                    | gimli::DW_TAG_typedef
            );
            if !is_alias || entry.has_attr(KIND) {
                return Some(place);
            }
            place = self
                .units
                .origins(place)
                .find_map(|(at, it)| self.units.target(at, &it, gimli::DW_AT_type))?;
        }
        None
    }

    /// A type's kind, and its descriptor's offset among the module's types or its address. The linker
    /// drops those that nothing uses.
    pub fn go_descriptor(&self, place: Place) -> Option<(u8, Option<u64>)> {
        let entry = self.units.entry(place)?;
        let descriptor = entry.attr_value(DESCRIPTOR).and_then(|value| match value {
            AttributeValue::Addr(address) => Some(address),
            other => other.udata_value(),
        });
        Some((number(&entry, KIND).unwrap_or(0) as u8, descriptor.filter(|it| *it != 0)))
    }

    /// `place` is from [`Contents::go_type_place`].
    pub fn go_type(&self, place: Place) -> Option<GoType> {
        let entry = self.units.entry(place)?;
        let target = |attribute| self.units.target(place, &entry, attribute);
        Some(GoType {
            name: self.units.name(place, &entry)?.into(),
            kind: number(&entry, KIND).unwrap_or(0) as u8,
            size: number(&entry, gimli::DW_AT_byte_size),
            element: target(ELEMENT).or_else(|| target(gimli::DW_AT_type)),
            fields: self.go_fields(place, gimli::DW_AT_data_member_location),
        })
    }

    /// What the closure of the function at an instruction holds.
    pub fn captured(&self, instruction: u64) -> Vec<GoField> {
        self.function_at(instruction)
            .map(|it| self.go_fields(it, CLOSURE_OFFSET))
            .unwrap_or_default()
    }

    fn go_fields(&self, parent: Place, offset: DwAt) -> Vec<GoField> {
        let fields = self.units.children(parent).into_iter().filter_map(|(place, entry)| {
            let offset = entry.attr(offset)?.udata_value()?;
            Some(GoField { name: self.own_name(place)?.into(), offset, kind: place })
        });
        fields.collect()
    }

    /// The parts of a local that lie in its frame: each one's offset in the value, its length if it is
    /// not all, and its offset from the frame's end.
    pub fn parts_in_frame(
        &self,
        memory: &Memory,
        local: &Local,
        instruction: u64,
    ) -> Vec<(u64, Option<u64>, i64)> {
        let state = FrameState {
            memory,
            registers: &Registers::default(),
            instruction,
            bias: 0,
            end: FRAME_END,
        };
        let pieces = self.pieces(local.place, gimli::DW_AT_location, &state, &|| Some(FRAME_END));
        let (mut parts, mut offset) = (Vec::new(), 0u64);
        for piece in pieces.unwrap_or_default() {
            let len = piece.size_in_bits.map(|bits| bits / 8);
            if let Location::Address { address } = piece.location {
                parts.push((offset, len, address.wrapping_sub(FRAME_END) as i64));
            }
            offset = offset.saturating_add(len.unwrap_or(0));
        }
        parts
    }
}
