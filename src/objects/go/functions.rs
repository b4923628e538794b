//! The runtime's table of functions, which a stripped binary has too: names, lines, frames and their masks.

use super::program::{GoModule, Program};
use crate::base::Addr;

/// Offsets in a function's record. Its last byte counts its data, whose offsets follow those of its tables.
const NAME: u64 = 4;
const ARGUMENTS_SIZE: u64 = 8;
const FRAME_SIZES: u64 = 16;
const FILES: u64 = 20;
const LINES: u64 = 24;
const TABLE_COUNT: u64 = 28;
const UNIT: u64 = 32;

/// Indexes of tables, and of data.
const MASK_TABLE: u64 = 1;
const INLINING_TABLE: u64 = 2;
pub const ARGUMENT_MASKS: u64 = 0;
pub const LOCAL_MASKS: u64 = 1;
const STACK_OBJECTS: u64 = 2;
const INLINED_CALLS: u64 = 3;
/// Only what the compiler puts around the call in a `go` or `defer` statement has this.
const WRAPPED: u64 = 7;

const LONGEST_NAME: u64 = 1024;
const DEEPEST_INLINING: usize = 64;
const STACK_OBJECT_SIZE: u64 = 16;
const MOST_STACK_OBJECTS: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub struct Function<'a> {
    program: &'a Program,
    module: &'a GoModule,
    record: Addr,
    pub entry: Addr,
}

/// A variable in a frame whose address is taken. It is alive only while something points at it.
#[derive(Clone, Copy)]
pub struct StackObject {
    /// From the end of the locals if it is negative, and else from the arguments.
    pub offset: i64,
    pub size: u64,
    pub pointer_bytes: u64,
}

impl<'a> Function<'a> {
    pub fn at(program: &'a Program, instruction: Addr) -> Option<Function<'a>> {
        let module = program.modules.iter().find(|module| module.text.contains(instruction))?;
        let (index, _) = program.bytes(module.index.start, module.index.len())?.as_chunks::<8>();
        let halves = |entry: &[u8; 8]| {
            (u64::from_le_bytes(*entry) & 0xffff_ffff, u64::from_le_bytes(*entry) >> 32)
        };
        let after =
            index.partition_point(|entry| halves(entry).0 <= instruction - module.text.start);
        let (entry, record) =
            halves(index.get(after.checked_sub(1)?).filter(|_| after < index.len())?);
        Some(Function {
            program,
            module,
            record: module.functions.checked_add(record)?,
            entry: module.text.start + entry,
        })
    }

    fn field(self, offset: u64) -> Option<u64> {
        self.program.number(self.record, offset, 4)
    }

    fn text(self, address: Option<Addr>) -> Option<String> {
        Some(String::from_utf8_lossy(self.program.symbols.c_string(address?, LONGEST_NAME)?).into())
    }

    pub fn name(self) -> Option<String> {
        self.text(self.module.names.start.checked_add(self.field(NAME)?))
    }

    pub fn has_arguments(self) -> bool {
        self.field(ARGUMENTS_SIZE) != Some(0)
    }

    /// Without the return address.
    pub fn frame_size(self, instruction: Addr) -> Option<u64> {
        self.value(self.field(FRAME_SIZES)?, instruction)
    }

    /// The function and the `file:line` of an instruction, and then of each call that was inlined.
    pub fn places(self, mut instruction: Addr) -> Vec<(String, String)> {
        let (layout, mut places) = (self.program.go.layout, Vec::new());
        while places.len() < DEEPEST_INLINING {
            let location = self.location(instruction).unwrap_or_default();
            let inlined = || {
                let index = self.value(self.table(INLINING_TABLE)?, instruction)?;
                let field = |offset| {
                    self.program.number(
                        self.data(INLINED_CALLS)?,
                        index * layout.inlined_size + offset,
                        4,
                    )
                };
                let name =
                    self.text(self.module.names.start.checked_add(field(layout.inlined_name)?))?;
                Some((name, self.entry.checked_add(field(layout.inlined_name + 4)?)?))
            };
            let Some((name, caller)) = inlined() else {
                let name = self.name().filter(|_| self.data(WRAPPED).is_none());
                places.extend(name.map(|name| (name, location)));
                break;
            };
            places.push((name, location));
            instruction = caller;
        }
        places
    }

    fn location(self, instruction: Addr) -> Option<String> {
        let file = self.field(UNIT)? + self.value(self.field(FILES)?, instruction)?;
        let name = self.text(self.module.files.checked_add(self.program.number(
            self.module.units,
            file * 4,
            4,
        )?))?;
        Some(format!("{name}:{}", self.value(self.field(LINES)?, instruction)?))
    }

    /// The number of words, and a bit for each that is a live pointer.
    pub fn mask(self, which: u64, instruction: Addr) -> Option<(u64, &'a [u8])> {
        let masks = self.data(which)?;
        let (count, words) = (self.program.number(masks, 0, 4)?, self.program.number(masks, 4, 4)?);
        let index =
            self.table(MASK_TABLE).and_then(|table| self.value(table, instruction)).unwrap_or(0);
        let len = words.div_ceil(8);
        match words {
            0 => Some((0, &[])),
            _ => Some((
                words,
                self.program
                    .bytes(masks.checked_add(8 + index * len).filter(|_| index < count)?, len)?,
            )),
        }
    }

    pub fn stack_objects(self) -> Vec<StackObject> {
        let Some(list) = self.data(STACK_OBJECTS) else { return Vec::new() };
        let read = |index: u64| {
            let field = |at: u64| {
                self.program
                    .number(list, 8 + index * STACK_OBJECT_SIZE + at * 4, 4)
                    .map(|it| it as i32)
            };
            Some(StackObject {
                offset: field(0)?.into(),
                size: field(1)?.unsigned_abs().into(),
                pointer_bytes: field(2)?.unsigned_abs().into(),
            })
        };
        (0..self.program.word(list, 0).unwrap_or(0).min(MOST_STACK_OBJECTS))
            .map_while(read)
            .collect()
    }

    fn table(self, index: u64) -> Option<u64> {
        self.field(self.program.go.layout.function_size + 4 * index)
            .filter(|_| Some(index) < self.field(TABLE_COUNT))
    }

    fn data(self, index: u64) -> Option<Addr> {
        let size = self.program.go.layout.function_size;
        let offset = self.field(size + 4 * (self.field(TABLE_COUNT)? + index))?;
        let is_there =
            index < self.program.number(self.record, size - 1, 1)? && offset != u64::from(u32::MAX);
        self.module.function_data.checked_add(offset).filter(|_| is_there)
    }

    /// A table has pairs of numbers: a change of the value, and the bytes of code that then have it.
    fn value(self, table: u64, instruction: Addr) -> Option<u64> {
        let all = self.program.bytes(self.module.values.start, self.module.values.len())?;
        let mut bytes = gimli::EndianSlice::new(
            all.get(table as usize..).filter(|_| table != 0)?,
            gimli::LittleEndian,
        );
        let mut next = || gimli::leb128::read::unsigned(&mut bytes).ok();
        let (mut value, mut end) = (-1i32, self.entry);
        while end <= instruction {
            let change = next().filter(|change| *change != 0 || end == self.entry)? as u32;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end.checked_add(next()?.max(1))?;
        }
        value.try_into().ok()
    }
}
