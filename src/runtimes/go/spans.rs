//! Spans: the runs of pages that Go's heap hands out, for objects of one size or for its own use.

use super::layout::Layout;
use crate::base::{Addr, Span};
use crate::dump::Memory;

pub const PAGE: u64 = 8192;
const START: u64 = 24;
const PAGES: u64 = 32;
/// All slots before it are in use.
const FREE_INDEX: u64 = 48;
const LARGE_TYPE: u64 = 152;
pub const RECORD_SIZE: u64 = 136;
const IS_DEAD: u8 = 0;
const IS_MANUAL: u8 = 2;

#[derive(Clone, Copy, Debug)]
pub struct HeapSpan {
    pub record: Addr,
    pub pages: Span,
    /// It holds stacks or the collector's tables, and no objects.
    pub is_manual: bool,
    pub has_pointers: bool,
    /// It is one object.
    pub is_large: bool,
    pub slot_size: u64,
    pub slots: u64,
    pub generation: u32,
    free_index: u64,
    /// Bitmaps with a bit for each slot.
    pub allocated: Addr,
    pub marked: Addr,
}

/// The record is not in the core, or makes no sense.
pub struct Damaged;

impl HeapSpan {
    /// `None` for a record that waits for reuse.
    pub fn read(
        memory: &Memory,
        layout: &Layout,
        record: Addr,
    ) -> Result<Option<HeapSpan>, Damaged> {
        let view = memory.view(Span::sized(record, RECORD_SIZE));
        let state = view.u8(record.wrapping_add(layout.span_class + 1)).ok_or(Damaged)?;
        let read = || {
            let class = view.u8(record + layout.span_class)?;
            let span = HeapSpan {
                record,
                pages: Span::sized(
                    view.u64(record + START)?,
                    view.u64(record + PAGES)?.checked_mul(PAGE)?,
                ),
                is_manual: state == IS_MANUAL,
                has_pointers: class & 1 == 0,
                is_large: class >> 1 == 0,
                slot_size: view.u64(record + layout.span_slot_size)?,
                slots: view.u16(record + layout.span_slots)?.into(),
                generation: view.u32(record + layout.span_generation)?,
                free_index: view.u16(record + FREE_INDEX)?.into(),
                allocated: view.u64(record + layout.span_allocated)?,
                marked: view.u64(record + layout.span_marked)?,
            };
            let mapped =
                || memory.mappings_in(span.pages).map(|it| it.span.intersect(span.pages).len());
            let is_sound = state <= IS_MANUAL
                && !span.pages.is_empty()
                && span.pages.start.is_multiple_of(PAGE)
                && mapped().sum::<u64>() == span.pages.len()
                && span.slot_size <= span.pages.len()
                && (span.is_manual
                    || span.slot_size >= 8
                        && (1..=PAGE / 8).contains(&span.slots)
                        && span.slot_size.checked_mul(span.slots)? <= span.pages.len());
            is_sound.then_some(span)
        };
        if state == IS_DEAD { Ok(None) } else { read().map(Some).ok_or(Damaged) }
    }

    /// For each slot, or `None` if its bitmap is not in the core.
    pub fn in_use<'a>(&self, memory: &'a Memory) -> Option<impl Iterator<Item = bool> + use<'a>> {
        let (bits, first_free) =
            (memory.bytes(self.allocated, self.slots.div_ceil(8))?, self.free_index);
        Some(
            (0..self.slots)
                .map(move |at| at < first_free || bits[at as usize / 8] >> (at % 8) & 1 == 1),
        )
    }

    /// From 1.22, the type of a large object that has pointers.
    pub fn large_type(&self, memory: &Memory) -> Option<Addr> {
        memory.u64(self.record.checked_add(LARGE_TYPE)?)
    }
}
