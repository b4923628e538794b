//! Reads the fields that all objects share, and strings and tuples. What cannot be read is 0.

use std::sync::Arc;

use crate::base::{Addr, Context, Span};
use crate::dump::{Dump, Memory, View};
use crate::runtimes::cpython::{ABSENT, Cpython, CpythonLayout};

/// The bits of `tp_flags`.
pub mod flag {
    pub const INLINE_VALUES: u64 = 1 << 2;
    pub const MANAGED_WEAKREF: u64 = 1 << 3;
    pub const MANAGED_DICT: u64 = 1 << 4;
    pub const HEAP_TYPE: u64 = 1 << 9;
    pub const READY: u64 = 1 << 12;
    pub const HAVE_GC: u64 = 1 << 14;
    /// Python 2's `int`.
    pub const SHORT_INT: u64 = 1 << 23;
    pub const INT: u64 = 1 << 24;
    pub const LIST: u64 = 1 << 25;
    pub const TUPLE: u64 = 1 << 26;
    pub const BYTES: u64 = 1 << 27;
    pub const STR: u64 = 1 << 28;
    pub const DICT: u64 = 1 << 29;
    pub const EXCEPTION: u64 = 1 << 30;
    pub const TYPE: u64 = 1 << 31;
}

/// The bits of `ob_gc_bits`, in free-threaded builds.
pub mod gc_bit {
    pub const TRACKED: u8 = 1;
    pub const FROZEN: u8 = 8;
    pub const DEFERRED: u8 = 64;
}

/// No process has the memory for more references to one object.
const LARGEST_COUNT: u64 = 1 << 36;
/// What a deferred count starts from.
const DEFERRED_BIAS: u64 = i64::MAX as u64 / 8;
/// Names are cut here, so that a damaged length costs nothing.
const LONGEST_NAME: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefCount {
    Is(u64),
    /// In a free-threaded build: what is counted in the object, beside the references of stacks and
    /// threads that only the collector adds up.
    Deferred(u64),
    Immortal,
    /// No live object has this.
    Nonsense,
}

/// The characters of a string, or the bytes of a `bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    /// The bytes in a character.
    pub width: usize,
}

impl Text<'_> {
    pub fn len(self) -> usize {
        self.bytes.len() / self.width
    }

    pub fn chars(self) -> impl Iterator<Item = char> {
        self.bytes.chunks_exact(self.width).map(|unit| {
            let code = unit.iter().rev().fold(0, |code, byte| code << 8 | u32::from(*byte));
            char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
        })
    }
}

pub struct Reader {
    pub dump: Arc<Dump>,
    pub runtime: Cpython,
    pub layout: CpythonLayout,
    pub version: (u8, u8),
    /// The size of a pointer.
    pub word: u64,
}

impl Reader {
    pub fn new(dump: Arc<Dump>, runtime: Cpython) -> Reader {
        let (layout, build) = (runtime.layout.clone(), runtime.build);
        Reader { dump, runtime, layout, version: build.version, word: build.word_size }
    }

    pub fn context(&self) -> &Context {
        &self.dump.context
    }

    #[inline(always)]
    pub fn memory(&self) -> &Memory {
        &self.dump.memory
    }

    /// The readable memory around an object, for reading several of its fields with one search.
    #[inline(always)]
    pub fn around(&self, address: Addr) -> View<'_> {
        let nothing = View { start: address, bytes: &[], word_size: self.word };
        self.memory().around(address).unwrap_or(nothing)
    }

    #[inline]
    pub fn field(&self, base: Addr, offset: u64) -> u64 {
        self.memory().word(base.wrapping_add(offset)).unwrap_or(0)
    }

    /// The word `index` words after `base`, for structures that no header declares.
    #[inline]
    pub fn nth(&self, base: Addr, index: u64) -> u64 {
        self.field(base, index.wrapping_mul(self.word))
    }

    pub fn int_field(&self, base: Addr, offset: u64) -> i64 {
        self.memory().u32(base.wrapping_add(offset)).map_or(0, |value| (value as i32).into())
    }

    #[inline]
    pub fn byte_field(&self, base: Addr, offset: u64) -> u8 {
        self.memory().u8(base.wrapping_add(offset)).unwrap_or(0)
    }

    /// A word as a `Py_ssize_t`.
    #[inline]
    pub fn signed(&self, word: u64) -> i64 {
        if self.word == 4 { (word as i32).into() } else { word as i64 }
    }

    /// As many of the `count` words at `start` as can be read, with their addresses.
    #[inline(always)]
    pub fn words(&self, start: Addr, count: u64) -> impl Iterator<Item = (Addr, u64)> {
        self.array(start, count).words()
    }

    #[inline(always)]
    pub fn array(&self, start: Addr, count: u64) -> View<'_> {
        self.memory().view_in_line(Span::sized(start, count.saturating_mul(self.word)))
    }

    /// Every word of the runtime's static data, with its address.
    pub fn static_words(&self) -> impl Iterator<Item = (Addr, u64)> {
        self.memory().words_in(&self.runtime.module.data)
    }

    #[inline]
    pub fn type_of(&self, object: Addr) -> Addr {
        self.field(object, self.layout.ob_type)
    }

    /// Whether the object's type has one of these flags.
    pub fn is(&self, object: Addr, flags: u64) -> bool {
        self.field(self.type_of(object), self.layout.tp_flags) & flags != 0
    }

    #[inline(always)]
    pub fn count(&self, view: View, object: Addr) -> RefCount {
        let layout = &self.layout;
        if layout.ob_refcnt == ABSENT {
            return self.split_count(view, object);
        }
        let count = view.field(object, layout.ob_refcnt);
        let immortal_from = if self.word == 8 { 1 << 31 } else { (1 << 30) - 1 };
        // From 3.14 the top 16 bits are flags.
        let count = if self.version >= (3, 14) && count >> 48 < 16 {
            count & ((1 << 48) - 1)
        } else {
            count
        };
        match count {
            _ if count < immortal_from => RefCount::Is(count),
            _ if self.version >= (3, 12) && count >> 33 == 0 => RefCount::Immortal,
            _ if self.word == 8 && count < LARGEST_COUNT => RefCount::Is(count),
            _ => RefCount::Nonsense,
        }
    }

    /// A free-threaded build counts in two places: the owning thread's, and everyone else's.
    fn split_count(&self, view: View, object: Addr) -> RefCount {
        let layout = &self.layout;
        let local = view.u32(object.wrapping_add(layout.ob_ref_local)).unwrap_or(0);
        let shared = view.field(object, layout.ob_ref_shared) as i64 >> 2;
        let bits = view.u8(object.wrapping_add(layout.ob_gc_bits)).unwrap_or(0);
        let total = (shared + i64::from(local)) as u64;
        match total {
            _ if local == u32::MAX => RefCount::Immortal,
            _ if bits & gc_bit::DEFERRED != 0 && shared >> 58 != 0 => {
                RefCount::Deferred(total.saturating_sub(DEFERRED_BIAS))
            }
            0..LARGEST_COUNT => RefCount::Is(total),
            _ => RefCount::Nonsense,
        }
    }

    /// Whether the collector watches this object, whose type supports it.
    pub fn is_tracked(&self, view: View, object: Addr, gc_head: u64) -> bool {
        const UNTRACKED: i64 = -2;
        let head = object.wrapping_sub(gc_head);
        match self.version {
            _ if self.runtime.is_free_threaded() => {
                view.u8(object.wrapping_add(self.layout.ob_gc_bits)).unwrap_or(0) & gc_bit::TRACKED
                    != 0
            }
            (2, _) => self.signed(view.field(head, 2 * self.word)) != UNTRACKED,
            (3, ..8) => self.signed(view.field(head, 2 * self.word)) >> 1 != UNTRACKED,
            _ => view.field(head, 0) != 0,
        }
    }

    /// The contents of a `str`, a `bytes` or a Python 2 `unicode`.
    pub fn text(&self, object: Addr) -> Option<Text<'_>> {
        let (layout, view) = (&self.layout, self.around(object));
        let flags = self.field(view.field(object, layout.ob_type), layout.tp_flags);
        let size = view.field(object, layout.ob_size);
        let (data, length, width) = if flags & flag::BYTES != 0 {
            (object.wrapping_add(layout.ob_sval), size, 1)
        } else if flags & flag::STR == 0 {
            return None;
        } else if self.version.0 == 2 {
            let data = view.field(object, layout.str_data);
            (data, size, self.unicode_width(data, size))
        } else {
            let state = self.str_state(view, object);
            let data = match (state.is_compact, state.is_ascii) {
                (true, true) => object.wrapping_add(layout.ascii_size),
                (true, false) => object.wrapping_add(layout.compact_size),
                (false, _) => view.field(object, layout.str_data),
            };
            (data, view.field(object, layout.str_length), state.width)
        };
        let bytes = self.memory().bytes(data, length.checked_mul(width)?)?;
        matches!(width, 1 | 2 | 4).then_some(Text { bytes, width: width as usize })
    }

    /// Python 2 is built with characters of 2 or of 4 bytes. With 2, a terminator comes sooner.
    fn unicode_width(&self, data: Addr, length: u64) -> u64 {
        let unit = |index: u64| self.memory().u16(data.wrapping_add(index.wrapping_mul(2)));
        let is_narrow =
            unit(length) == Some(0) && (length < 2 || unit(1).is_some_and(|unit| unit > 0x10));
        if is_narrow { 2 } else { 4 }
    }

    #[inline(always)]
    pub fn str_state(&self, view: View, object: Addr) -> StrState {
        let state = view.u32(object.wrapping_add(self.layout.str_state)).unwrap_or(0);
        let bits = state.checked_shr(self.layout.str_kind_bit as u32).unwrap_or(0);
        StrState { width: (bits & 7).into(), is_compact: bits & 8 != 0, is_ascii: bits & 16 != 0 }
    }

    /// A string that serves as a name.
    pub fn name(&self, object: Addr) -> Option<String> {
        Some(self.text(object)?.chars().take(LONGEST_NAME as usize).collect())
    }

    pub fn is_named(&self, object: Addr, name: &str) -> bool {
        let text = self.text(object);
        text == Some(Text { bytes: name.as_bytes(), width: 1 })
            || (!name.is_ascii() && text.is_some_and(|text| text.chars().eq(name.chars())))
    }

    pub fn tuple(&self, object: Addr) -> impl Iterator<Item = Addr> {
        let size =
            if self.is(object, flag::TUPLE) { self.field(object, self.layout.ob_size) } else { 0 };
        self.words(object.wrapping_add(self.layout.tuple_items), size).map(|(_, item)| item)
    }
}

pub struct StrState {
    width: u64,
    pub is_compact: bool,
    pub is_ascii: bool,
}

pub trait ReadField {
    fn field(&self, base: Addr, offset: u64) -> u64;
}

impl ReadField for View<'_> {
    #[inline(always)]
    fn field(&self, base: Addr, offset: u64) -> u64 {
        self.word(base.wrapping_add(offset)).unwrap_or(0)
    }
}
