//! The variables of a frame, those of the functions inlined into it included, and where they lie.

use gimli::{AttributeValue, EvaluationResult, Expression, Location, Piece, UnitOffset, Value};

use super::contents::Contents;
use super::units::{Entry, OpenUnit, Place, Reader};
use crate::base::Addr;
use crate::dump::Memory;
use crate::symbols::registers::Registers;

const MOST_OPERATIONS: u32 = 256;
const DEEPEST_SCOPE: usize = 128;
/// No larger value is kept in pieces.
const MOST_BYTES_IN_PIECES: u64 = 4096;

/// A variable that is in scope at some instruction.
pub struct Local {
    pub function: String,
    pub name: String,
    /// Of the variable, which stands for its type.
    pub place: Place,
    /// The function that has the frame.
    frame: Place,
}

pub enum Storage {
    Memory(Addr),
    /// Put together from registers and the like, with which of the bytes are known.
    Pieces(Vec<Option<u8>>),
}

/// What the locations in one frame are computed from.
pub struct FrameState<'s> {
    pub memory: &'s Memory,
    pub registers: &'s Registers,
    /// As in the file.
    pub instruction: u64,
    pub bias: u64,
    /// The canonical frame address.
    pub end: Addr,
}

impl<'a> Contents<'a> {
    /// The outer scopes come first. `instruction` is as in the file.
    pub fn locals(&self, instruction: u64) -> Vec<Local> {
        let mut locals = Vec::new();
        if let Some(function) = self.function_at(instruction) {
            let name = self.qualified_name(function).unwrap_or_default();
            self.add_locals((function, &name), function, instruction, 0, &mut locals);
        }
        locals
    }

    /// The parameters and outermost variables of the function that has this instruction.
    pub fn variables_of_function(&self, instruction: u64) -> Vec<Place> {
        let children =
            self.function_at(instruction).map(|it| self.units.children(it)).unwrap_or_default();
        let is_variable =
            |tag| matches!(tag, gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter);
        children
            .into_iter()
            .filter(|(_, entry)| is_variable(entry.tag()))
            .map(|(place, _)| place)
            .collect()
    }

    pub(super) fn function_at(&self, instruction: u64) -> Option<Place> {
        let units = (0..).zip(&self.units.all);
        let units = units.filter(|(_, it)| {
            it.code.iter().any(|code| (code.begin..code.end).contains(&instruction))
        });
        let mut functions = units.flat_map(|(unit, _)| {
            self.indexes[unit as usize]
                .functions
                .iter()
                .map(move |offset| Place { unit, offset: *offset })
        });
        functions
            .find(|at| self.units.entry(*at).is_some_and(|it| self.covers(*at, &it, instruction)))
    }

    fn covers(&self, place: Place, scope: &Entry<'a>, instruction: u64) -> bool {
        let OpenUnit { dwarf, unit, .. } = self.units.unit(place);
        let mut ranges = dwarf.die_ranges(unit, scope).ok();
        let mut ranges = std::iter::from_fn(|| ranges.as_mut()?.next().ok()?);
        // A function that the linker has dropped starts at 0.
        ranges.any(|range| range.begin != 0 && (range.begin..range.end).contains(&instruction))
    }

    fn add_locals(
        &self,
        (frame, function): (Place, &str),
        scope: Place,
        instruction: u64,
        depth: usize,
        out: &mut Vec<Local>,
    ) {
        let mut inner = None;
        for (place, entry) in self.units.children(scope) {
            match entry.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    let name =
                        self.own_name(place).filter(|_| entry.has_attr(gimli::DW_AT_location));
                    let local = |name: &str| Local {
                        function: function.into(),
                        name: name.into(),
                        place,
                        frame,
                    };
                    out.extend(name.map(local));
                }
                gimli::DW_TAG_lexical_block if self.covers(place, &entry, instruction) => {
                    inner = Some((place, function.to_owned()));
                }
                gimli::DW_TAG_inlined_subroutine if self.covers(place, &entry, instruction) => {
                    inner = self.qualified_name(place).map(|name| (place, name));
                }
                _ => {}
            }
        }
        if let Some((scope, function)) = inner.filter(|_| depth < DEEPEST_SCOPE) {
            self.add_locals((frame, &function), scope, instruction, depth + 1, out);
        }
    }

    /// `None` if it was optimised away, or its register is lost.
    pub fn storage(&self, local: &Local, state: &FrameState<'_>) -> Option<Storage> {
        let base = || match self
            .pieces(local.frame, gimli::DW_AT_frame_base, state, &|| None)?
            .first()?
            .location
        {
            Location::Address { address } => Some(address),
            Location::Register { register } => state.registers.get(register.0),
            _ => None,
        };
        let pieces = self.pieces(local.place, gimli::DW_AT_location, state, &base)?;
        if let [Piece { location: Location::Address { address }, size_in_bits: None, .. }] =
            pieces[..]
        {
            return Some(Storage::Memory(address));
        }
        let mut bytes = Vec::new();
        for Piece { location, size_in_bits, .. } in pieces {
            let len = size_in_bits.map_or(state.memory.word_size(), |bits| bits / 8);
            let end =
                (bytes.len() as u64).checked_add(len).filter(|it| *it <= MOST_BYTES_IN_PIECES)?;
            let of_word = |word: u64| word.to_le_bytes().to_vec();
            let known = match location {
                Location::Register { register } => state.registers.get(register.0).map(of_word),
                Location::Value { value } => value.to_u64(u64::MAX).ok().map(of_word),
                Location::Address { address } => {
                    state.memory.bytes(address, len).map(<[u8]>::to_vec)
                }
                Location::Bytes { value } => Some(value.to_vec()),
                _ => None,
            };
            bytes.extend(known.into_iter().flatten().map(Some));
            bytes.resize(end as usize, None);
        }
        bytes.iter().any(Option::is_some).then_some(Storage::Pieces(bytes))
    }

    pub(super) fn pieces(
        &self,
        place: Place,
        attribute: gimli::DwAt,
        state: &FrameState<'_>,
        frame_base: &dyn Fn() -> Option<Addr>,
    ) -> Option<Vec<Piece<Reader<'a>>>> {
        let OpenUnit { dwarf, unit, .. } = self.units.unit(place);
        let location = self.units.entry(place)?.attr_value(attribute)?;
        let mut evaluation =
            self.expression(place, location, state.instruction)?.evaluation(unit.encoding());
        evaluation.set_max_iterations(MOST_OPERATIONS);
        let mut progress = evaluation.evaluate();
        loop {
            progress = match progress.ok()? {
                EvaluationResult::Complete => return Some(evaluation.result()),
                EvaluationResult::RequiresMemory {
                    address,
                    size,
                    base_type: UnitOffset(0),
                    ..
                } => {
                    let mut word = [0; 8];
                    word.get_mut(..size.into())?
                        .copy_from_slice(state.memory.bytes(address, size.into())?);
                    evaluation.resume_with_memory(Value::Generic(u64::from_le_bytes(word)))
                }
                EvaluationResult::RequiresRegister { register, base_type: UnitOffset(0) } => {
                    evaluation
                        .resume_with_register(Value::Generic(state.registers.get(register.0)?))
                }
                EvaluationResult::RequiresFrameBase => {
                    evaluation.resume_with_frame_base(frame_base()?)
                }
                EvaluationResult::RequiresCallFrameCfa => {
                    evaluation.resume_with_call_frame_cfa(state.end)
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address.wrapping_add(state.bias))
                }
                EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                    let bias = if relocate { state.bias } else { 0 };
                    evaluation.resume_with_indexed_address(
                        dwarf.address(unit, index).ok()?.wrapping_add(bias),
                    )
                }
                _ => return None,
            };
        }
    }

    fn expression(
        &self,
        place: Place,
        location: AttributeValue<Reader<'a>>,
        instruction: u64,
    ) -> Option<Expression<Reader<'a>>> {
        let OpenUnit { dwarf, unit, .. } = self.units.unit(place);
        location.exprloc_value().or_else(|| {
            let mut list = dwarf.attr_locations(unit, location).ok()??;
            let mut list = std::iter::from_fn(|| list.next().ok()?);
            Some(list.find(|it| (it.range.begin..it.range.end).contains(&instruction))?.data)
        })
    }
}
