//! Finds the line that a frame has reached, in the three formats of CPython's line tables.

use super::frames::Frame;
use super::reader::Reader;
use crate::base::Addr;

impl Reader {
    /// `file:line`.
    pub fn location(&self, frame: Frame) -> String {
        let file = self.name(self.field(frame.code, self.layout.co_filename)).unwrap_or_default();
        self.line(frame).map_or_else(|| file.clone(), |line| format!("{file}:{line}"))
    }

    fn line(&self, frame: Frame) -> Option<i64> {
        let last = self.int_field(frame.address, self.layout.f_lasti);
        let offset = match self.version {
            (3, 11..) => self.instruction(frame)? * 2,
            (3, 10) => last * 2,
            _ => last,
        };
        self.line_at(frame.code, offset)
    }

    /// `offset` is in bytes.
    pub fn line_at(&self, code: Addr, offset: i64) -> Option<i64> {
        let table = self.text(self.field(code, self.layout.co_lines))?.bytes;
        let delta = match self.version {
            (3, 11..) => in_locations(table, offset / 2),
            (3, 10) => in_ranges(table, offset),
            (major, _) => Some(in_increments(table, offset, major == 3)),
        };
        Some(self.int_field(code, self.layout.co_firstlineno) + delta?)
    }

    /// The number of the instruction in progress, from 3.11 on.
    fn instruction(&self, frame: Frame) -> Option<i64> {
        let l = &self.layout;
        // In a free-threaded build each thread may run a copy of the bytecode.
        let start = match self.int_field(frame.address, l.frame_tlbc_index) {
            copy @ 1.. => self.nth(self.field(frame.code, l.co_tlbc), 1 + copy as u64),
            _ => frame.code.wrapping_add(l.co_code_adaptive),
        };
        let bytes = self.field(frame.address, l.frame_instruction).wrapping_sub(start) as i64;
        Some((bytes / 2).max(0))
    }
}

/// Pairs of increments to the offset and to the line.
fn in_increments(table: &[u8], offset: i64, is_signed: bool) -> i64 {
    let (mut reached, mut line) = (0, 0);
    for [bytes, lines] in table.as_chunks().0 {
        reached += i64::from(*bytes);
        if reached > offset {
            break;
        }
        line += if is_signed { i64::from(*lines as i8) } else { i64::from(*lines) };
    }
    line
}

/// Pairs of a range's length and the increment to its line.
fn in_ranges(table: &[u8], offset: i64) -> Option<i64> {
    const NO_LINE: i8 = -128;
    let (mut reached, mut line) = (0, 0);
    table.as_chunks().0.iter().find_map(|[bytes, lines]| {
        reached += i64::from(*bytes);
        line += if *lines as i8 == NO_LINE { 0 } else { i64::from(*lines as i8) };
        (reached > offset).then_some(line)
    })
}

/// Entries whose first byte has its top bit set, then four bits of form and three of length.
fn in_locations(table: &[u8], instruction: i64) -> Option<i64> {
    let (mut reached, mut line) = (0, 0i64);
    table.chunk_by(|_, next| next & 0x80 == 0).find_map(|entry| {
        reached += i64::from(entry[0] & 7) + 1;
        line = line.wrapping_add(match entry[0] >> 3 & 15 {
            form @ 10..=12 => i64::from(form) - 10,
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        });
        (reached > instruction).then_some(line)
    })
}

/// Six bits a byte, lowest first, with the sign in the lowest bit of all.
fn signed_varint(bytes: &[u8]) -> i64 {
    let length = bytes.iter().position(|byte| byte & 64 == 0).map_or(0, |last| last + 1).min(5);
    let value =
        bytes[..length].iter().rev().fold(0, |value, byte| value << 6 | i64::from(byte & 63));
    if value & 1 == 1 { -(value >> 1) } else { value >> 1 }
}
