//! What differs between releases of Go, on 64-bit processors.

use std::ops::RangeInclusive;

/// The second numbers of the releases whose layouts are here.
pub const KNOWN: RangeInclusive<u32> = 19..=26;

/// Where the collector keeps the pointer masks of objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Masks {
    /// In the record of each arena, with a second bit that says whether more pointers follow.
    TwoBitsInArenas,
    OneBitInArenas,
    /// At the end of a span of small objects. Larger ones have their type in a header.
    InSpans,
}

/// Offsets in `mspan`, `g`, `moduledata` and `_func`.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub masks: Masks,
    /// The low 16 bits of each count are enough.
    pub span_slots: u64,
    pub span_allocated: u64,
    pub span_marked: u64,
    pub span_generation: u64,
    /// Its state follows it.
    pub span_class: u64,
    pub span_slot_size: u64,
    pub span_specials: u64,
    /// Its instruction follows it.
    pub goroutine_syscall_stack: u64,
    pub goroutine_status: u64,
    /// The end of the types, the constants and the data of functions follow it.
    pub module_types: u64,
    pub function_size: u64,
    pub inlined_size: u64,
    pub inlined_name: u64,
}

const GO_19: Layout = Layout {
    masks: Masks::TwoBitsInArenas,
    span_slots: 56,
    span_allocated: 72,
    span_marked: 80,
    span_generation: 88,
    span_class: 98,
    span_slot_size: 104,
    span_specials: 128,
    goroutine_syscall_stack: 112,
    goroutine_status: 144,
    module_types: 280,
    function_size: 40,
    inlined_size: 20,
    inlined_name: 12,
};
const GO_20: Layout = Layout {
    masks: Masks::OneBitInArenas,
    module_types: 296,
    function_size: 44,
    inlined_size: 16,
    inlined_name: 4,
    ..GO_19
};
const GO_21: Layout = Layout {
    span_generation: 96,
    span_class: 106,
    span_slot_size: 112,
    span_specials: 136,
    ..GO_20
};
const GO_22: Layout =
    Layout { masks: Masks::InSpans, span_slots: 50, span_allocated: 64, span_marked: 72, ..GO_20 };
const GO_23: Layout = Layout { goroutine_status: 152, ..GO_22 };
const GO_25: Layout = Layout { goroutine_syscall_stack: 104, ..GO_22 };

pub fn of(minor: u32) -> Option<&'static Layout> {
    Some(match minor {
        19 => &GO_19,
        20 => &GO_20,
        21 => &GO_21,
        22 => &GO_22,
        23 | 24 => &GO_23,
        25 | 26 => &GO_25,
        _ => return None,
    })
}
