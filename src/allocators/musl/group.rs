//! A group of up to 32 slots of one size, and the `struct meta` that describes it from afar.

use crate::allocators::{Frame, Run, State};
use crate::base::{Addr, Corruption, Span};
use crate::dump::{Memory, View};

const UNIT: u64 = 16;
/// The bytes at the end of a slot that are the header of the next.
const IN_BAND: u64 = 4;
/// `maplen` counts in these, whatever the page size.
const MAP_UNIT: u64 = 4096;
/// In units.
const SIZE_CLASSES: [u16; 48] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 18, 20, 25, 31, 36, 42, 50, 63, 72, 84, 102, 127, 146,
    170, 204, 255, 292, 340, 409, 511, 584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730,
    3276, 4095, 4680, 5460, 6552, 8191,
];

/// The top three bits of a header say how many bytes at the slot's end are unused, or else:
const RESERVED_AT_END: u8 = 5;
const HOLDS_A_GROUP: u8 = 6;
const STARTS_LATER: u8 = 7;

pub struct Group {
    address: Addr,
    /// What was mapped for it. Empty if it lies in another group's slot or in a module's spare bytes.
    pub mapping: Span,
    stride: u64,
    slots: u64,
    free: u32,
}

impl Group {
    pub fn meta_size(word: u64) -> u64 {
        4 * word + 8
    }

    /// The group of the `struct meta` at `meta`, unless that is unused or its group is gone.
    pub fn read(memory: &Memory, meta: Addr) -> Option<Group> {
        let word = memory.word_size();
        let view = memory.around(meta)?;
        view.slice(meta, Group::meta_size(word))?;
        let address = view.word(meta + 2 * word).filter(|at| *at != 0)?;
        let masks = view.u64(meta + 3 * word)?;
        let bits = view.word(meta + 3 * word + 8)?;
        let (slots, class) = ((bits & 31) + 1, (bits >> 6 & 63) as usize);
        let mapping = Span::sized(address, (bits >> 12).checked_mul(MAP_UNIT)?);
        let stride = match slots {
            1 if !mapping.is_empty() => mapping.len().checked_sub(UNIT)?,
            _ => UNIT * u64::from(*SIZE_CLASSES.get(class)?),
        };
        memory.mapping_at(address)?;
        address.checked_add(stride.checked_mul(slots)?.checked_add(2 * UNIT)?)?;
        let free = masks as u32 | (masks >> 32) as u32;
        (stride >= UNIT).then_some(Group { address, mapping, stride, slots, free })
    }

    pub fn span(&self) -> Span {
        Span::sized(self.address, UNIT + self.stride * self.slots)
    }

    /// Its blocks, and those of them that were written past their end.
    pub fn decode(&self, memory: &Memory) -> (Run, Vec<Corruption>) {
        let view = memory.view(self.span());
        let storage = self.address + UNIT;
        let (mut blocks, mut states, mut damage) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..self.slots {
            let slot = Span::sized(storage + index * self.stride, self.stride - IN_BAND);
            let is_free = self.free >> index & 1 == 1;
            // A header that makes no sense is being written, or was overrun from the slot before.
            let block = if is_free { None } else { self.block_in(view, slot, index) };
            let is_overrun = |at: Addr| view.u8(at).is_some_and(|guard| guard != 0);
            if !is_free && (is_overrun(slot.end) || block.is_some_and(|at| is_overrun(at.end))) {
                let address = block.map_or_else(|| self.start_in(view, slot), |at| Some(at.start));
                damage.push(overflow(address.unwrap_or(slot.start)));
            }
            blocks.push(block.unwrap_or(slot));
            states.push(if is_free { State::Free } else { State::Used });
        }
        // Even `malloc(0)` must have a byte for pointers to find.
        let run = match blocks[..] {
            [only] => Run::single(only.start, only.len().max(1), states[0]),
            _ => {
                let frame = |block: &Span| Frame {
                    offset: ((block.start - storage) % self.stride) as u32,
                    size: block.len().max(1) as u32,
                };
                Run::framed(storage, self.stride, blocks.iter().map(frame).collect(), states)
            }
        };
        (run, damage)
    }

    /// mallocng starts a block a little further into its slot each time, or as alignment asks.
    fn start_in(&self, view: View<'_>, slot: Span) -> Option<Addr> {
        if view.u8(slot.start - 3)? >> 5 != STARTS_LATER {
            return Some(slot.start);
        }
        // The offset has 16 bits, which an alignment of a mebibyte overflows.
        let first = slot.start.checked_add(UNIT * u64::from(view.u16(slot.start - 2)?))?;
        (first..slot.end.min(view.span().end)).step_by((UNIT << 16) as usize).find(|start| {
            let offset = match view.u8(start - 4) {
                Some(0) => view.u16(start - 2).map(u32::from),
                _ => view.u32(start - 8),
            };
            offset.map(u64::from) == Some((start - self.address - UNIT) / UNIT)
        })
    }

    /// The bytes that the program asked for, which are all that `malloc_usable_size` allows.
    fn block_in(&self, view: View<'_>, slot: Span, index: u64) -> Option<Span> {
        let start = self.start_in(view, slot)?;
        let header = view.u8(start - 3).filter(|header| u64::from(header & 31) == index)?;
        let reserved = match header >> 5 {
            STARTS_LATER => return None,
            HOLDS_A_GROUP => 0,
            RESERVED_AT_END => view.u32(slot.end - 4).filter(|n| *n >= RESERVED_AT_END.into())?,
            few => few.into(),
        };
        let end = slot.end.checked_sub(reserved.into()).filter(|end| *end >= start)?;
        Some(Span::new(start, end))
    }
}

fn overflow(address: Addr) -> Corruption {
    let detail = "the zero byte that musl keeps after this block was overwritten".into();
    Corruption { address, kind: "overflow", detail, suspect: Some(address) }
}
