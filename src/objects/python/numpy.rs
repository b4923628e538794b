//! numpy's arrays, versions 1 and 2.

use super::Python;
use super::reader::Reader;
use super::roles::Storage;
use super::shapes::Shape;
use super::visit::{Name, Object, Visitor};
use crate::base::{Addr, Span};

/// `PyArrayObject`, by words after the header.
const DATA: u64 = 0;
const RANK: u64 = 1;
const DIMENSIONS: u64 = 2;
const BASE: u64 = 4;
const DTYPE: u64 = 5;
const FLAGS: u64 = 6;
const KNOWN_WORDS: u64 = 7;
const OWNS_DATA: i64 = 4;
const HIGHEST_RANK: i64 = 64;

/// `PyArray_Descr`, by bytes after its scalar type. Version 2 widens the flags and the size.
const KIND: u64 = 0;
const FLAGS_OR_SIZE: u64 = 8;
const WIDE_SIZE: u64 = 16;
const NARROW_FLAGS: u64 = 3;
const HOLDS_OBJECTS: u8 = 1;

/// The bytes of an array that [`Python::visit_ndarray`] explains.
pub fn known_size(py: &Reader) -> u64 {
    py.layout.object_size + KNOWN_WORDS * py.word
}

pub struct Array {
    pub data: Addr,
    pub base: Addr,
    pub owns_data: bool,
    pub shape: Vec<u64>,
    kind: u8,
    item_size: u64,
    holds_objects: bool,
}

impl Array {
    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.item_size, |bytes, length| bytes.saturating_mul(*length))
    }

    fn dtype(&self) -> String {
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

/// As Python writes a tuple.
pub fn spell_shape(shape: &[u64]) -> String {
    let lengths: Vec<String> = shape.iter().map(u64::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

impl Python {
    /// `None` unless the object is an array.
    pub(super) fn array(&self, object: Addr) -> Option<Array> {
        let py = &self.py;
        self.class_of(object).filter(|class| class.shape == Shape::Ndarray)?;
        let body = object.wrapping_add(py.layout.object_size);
        let rank = Some(py.int_field(body, RANK * py.word))
            .filter(|rank| (0..=HIGHEST_RANK).contains(rank))?;
        let dtype = py.nth(body, DTYPE).wrapping_add(py.layout.object_size + py.word);
        let is_version_1 = self.is_numpy_1(py.nth(body, DTYPE));
        let flags = py.byte_field(dtype, if is_version_1 { NARROW_FLAGS } else { FLAGS_OR_SIZE });
        Some(Array {
            data: py.nth(body, DATA),
            base: py.nth(body, BASE),
            owns_data: py.int_field(body, FLAGS * py.word) & OWNS_DATA != 0,
            shape: py
                .words(py.nth(body, DIMENSIONS), rank as u64)
                .map(|(_, length)| length)
                .collect(),
            kind: py.byte_field(dtype, KIND),
            item_size: if is_version_1 {
                py.int_field(dtype, FLAGS_OR_SIZE).unsigned_abs()
            } else {
                py.field(dtype, WIDE_SIZE)
            },
            holds_objects: flags & HOLDS_OBJECTS != 0,
        })
    }

    /// Version 1 has an alignment after the size, where version 2 has the empty half of its flags.
    fn is_numpy_1(&self, dtype: Addr) -> bool {
        let py = &self.py;
        py.int_field(dtype, py.layout.object_size + py.word + FLAGS_OR_SIZE + 4) != 0
    }

    pub(super) fn describe_array(&self, object: Addr) -> String {
        match self.array(object) {
            Some(array) => format!("ndarray {} {}", array.dtype(), spell_shape(&array.shape)),
            None => "unreadable ndarray".into(),
        }
    }

    pub(super) fn visit_ndarray<V: Visitor>(&self, object: Object, visitor: &mut V) {
        let py = &self.py;
        let field = |number: u64| object.field(py.layout.object_size + number * py.word);
        visitor.owns(field(DIMENSIONS), Storage::ArrayShape);
        visitor.counted(field(BASE), Name::Fixed("base"));
        visitor.counted(field(DTYPE), Name::Fixed("dtype"));
        let Some(array) = self.array(object.address) else { return };
        if !array.owns_data {
            // Without a base, nothing else in Python says whose memory this is.
            if array.base == 0 {
                visitor.opaque(object.span(Span::sized(py.layout.object_size, py.word)));
            }
            return;
        }
        visitor.owns(array.data, Storage::ArrayData);
        if !V::WANTS_CONTENTS || !array.holds_objects {
            return;
        }
        let data = py.memory().view(Span::sized(array.data, array.bytes()));
        if array.kind != b'O' {
            return visitor.opaque(data.span());
        }
        for ((_, item), index) in data.words().zip(0..) {
            visitor.counted(
                item,
                if array.shape.len() == 1 { Name::Index(index) } else { Name::Flat(index) },
            );
        }
    }
}
