//! The layout of numpy's arrays and dtypes, versions 1 and 2.

use crate::base::{Addr, Span};
use crate::notation::ArraySummary;
use crate::objects::python::reading::Reader;

/// `PyArrayObject`, by words after the header.
pub const DATA: u64 = 0;
const RANK: u64 = 1;
pub const DIMENSIONS: u64 = 2;
const STRIDES: u64 = 3;
pub const BASE: u64 = 4;
pub const DTYPE: u64 = 5;
const FLAGS: u64 = 6;
pub const KNOWN_WORDS: u64 = 7;
const OWNS_DATA: i64 = 4;
const HIGHEST_RANK: i64 = 64;

/// `PyArray_Descr`, by bytes after its scalar type. Version 2 widens the flags and the size.
const KIND: u64 = 0;
const FLAGS_OR_SIZE: u64 = 8;
const WIDE_SIZE: u64 = 16;
const NARROW_FLAGS: u64 = 3;
const HOLDS_OBJECTS: u8 = 1;

/// A `StringDType` ends with its allocator. That has three functions and then an arena, by words.
const ARENA_SIZE: u64 = 4;
const ARENA: u64 = 5;
/// One of its strings is a pointer and a size, whose top byte has these flags if malloc has the text.
const STRING_FLAGS: u8 = 0xf0;
const IN_A_BLOCK_OF_ITS_OWN: u8 = 0x70;

pub const CLASS: &str = "numpy.ndarray";
pub const NOUN: &str = "ndarray";

pub struct Array {
    pub data: Addr,
    pub base: Addr,
    pub owns_data: bool,
    pub shape: Vec<u64>,
    pub strides: Vec<i64>,
    pub kind: u8,
    pub item_size: u64,
    pub holds_objects: bool,
    dtype: Addr,
}

impl Array {
    /// The object is known to be an array.
    pub fn read(py: &Reader, object: Addr) -> Option<Array> {
        let body = object.wrapping_add(py.layout.object_size);
        let rank = Some(py.int_field(body, RANK * py.word))
            .filter(|rank| (0..=HIGHEST_RANK).contains(rank))?;
        let dtype = py.nth(body, DTYPE).wrapping_add(py.layout.object_size + py.word);
        // Version 1 has an alignment after the size, where version 2 has the empty half of its flags.
        let is_version_1 = py.int_field(dtype, FLAGS_OR_SIZE + 4) != 0;
        let flags = py.byte_field(dtype, if is_version_1 { NARROW_FLAGS } else { FLAGS_OR_SIZE });
        let by_axis = |field| py.words(py.nth(body, field), rank as u64).map(|(_, word)| word);
        Some(Array {
            data: py.nth(body, DATA),
            base: py.nth(body, BASE),
            owns_data: py.int_field(body, FLAGS * py.word) & OWNS_DATA != 0,
            shape: by_axis(DIMENSIONS).collect(),
            strides: by_axis(STRIDES).map(|stride| py.signed(stride)).collect(),
            kind: py.byte_field(dtype, KIND),
            item_size: if is_version_1 {
                py.int_field(dtype, FLAGS_OR_SIZE).unsigned_abs()
            } else {
                py.field(dtype, WIDE_SIZE)
            },
            holds_objects: flags & HOLDS_OBJECTS != 0,
            dtype: py.nth(body, DTYPE),
        })
    }

    /// From its lowest element to the end of its highest.
    pub fn extent(&self) -> Span {
        let first =
            Span::sized(self.data, if self.shape.contains(&0) { 0 } else { self.item_size });
        let axes = self.shape.iter().zip(&self.strides).filter(|_| !first.is_empty());
        axes.fold(first, |span, (length, stride)| {
            match (length - 1).saturating_mul(stride.unsigned_abs()) {
                reach if *stride < 0 => Span::new(span.start.saturating_sub(reach), span.end),
                reach => Span::new(span.start, span.end.saturating_add(reach)),
            }
        })
    }

    /// Those that it shows, though its elements may overlap.
    pub fn bytes(&self) -> u64 {
        let nominal =
            self.shape.iter().fold(self.item_size, |bytes, length| bytes.saturating_mul(*length));
        nominal.min(self.extent().len())
    }

    /// The index in `.flat` of the element at an offset in an array that owns its data.
    pub fn flat_index(&self, offset: u64) -> u64 {
        self.shape.iter().zip(&self.strides).fold(0, |index: u64, (length, stride)| {
            let along =
                offset.checked_div(stride.unsigned_abs()).and_then(|it| it.checked_rem(*length));
            index.wrapping_mul(*length).wrapping_add(along.unwrap_or(0))
        })
    }

    /// Where a `StringDType` keeps most strings that do not fit in their elements.
    pub fn arena(&self, py: &Reader) -> Option<Span> {
        let size = (self.kind == b'T')
            .then(|| py.field(py.type_of(self.dtype), py.layout.tp_basicsize))?;
        let allocator = py.field(self.dtype, size.checked_sub(py.word)?);
        py.dump.module_at(py.nth(allocator, 0))?;
        let arena = Span::sized(py.nth(allocator, ARENA), py.nth(allocator, ARENA_SIZE));
        Some(arena).filter(|it| py.memory().view(*it).span() == *it)
    }

    /// The others, which outgrew their place there.
    pub fn loose_strings<'a>(&self, py: &'a Reader) -> impl Iterator<Item = Span> + use<'a> {
        let span = if self.kind == b'T' && py.word == 8 { self.extent() } else { Span::default() };
        py.memory().view(span).bytes.as_chunks::<16>().0.iter().filter_map(|element| {
            let [pointer, size] = bytemuck::cast::<_, [u64; 2]>(*element);
            let text = Span::sized(pointer, size << 8 >> 8);
            (element[15] & STRING_FLAGS == IN_A_BLOCK_OF_ITS_OWN
                && py.memory().view(text).span() == text)
                .then_some(text)
        })
    }

    pub fn summary(&self) -> ArraySummary {
        let (element_type, dimensions) = (Some(self.dtype()), self.shape.clone());
        ArraySummary { noun: NOUN.into(), element_type, dimensions, base_dimensions: None }
    }

    pub fn dtype(&self) -> String {
        let (size, bits) = (self.item_size, self.item_size.saturating_mul(8));
        match self.kind {
            b'b' => "bool".into(),
            b'i' => format!("int{bits}"),
            b'u' => format!("uint{bits}"),
            b'f' => format!("float{bits}"),
            b'c' => format!("complex{bits}"),
            b'O' => "object".into(),
            b'M' => "datetime64".into(),
            b'm' => "timedelta64".into(),
            b'T' => "StringDType".into(),
            b'U' => format!("U{}", size / 4),
            b'S' => format!("S{size}"),
            _ => format!("V{size}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_offset_has_its_flat_index_in_any_order_of_the_axes(
            shape in prop::collection::vec(1..5u64, 3),
            order in Just(vec![0, 1, 2]).prop_shuffle(),
        ) {
            let (mut strides, mut size) = (vec![0; 3], 8);
            for axis in order {
                (strides[axis], size) = (size as i64, size * shape[axis]);
            }
            let array = Array { data: 64, base: 0, owns_data: true, shape: shape.clone(), strides: strides.clone(), kind: b'O', item_size: 8, holds_objects: true, dtype: 0 };
            prop_assert_eq!(array.extent(), Span::sized(64, size));
            for index in 0..size / 8 {
                let place = [index / shape[2] / shape[1], index / shape[2] % shape[1], index % shape[2]];
                let offset = place.iter().zip(&strides).map(|(at, stride)| at * *stride as u64).sum();
                prop_assert_eq!(array.flat_index(offset), index);
            }
        }
    }
}
