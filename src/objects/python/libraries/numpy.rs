//! numpy's arrays, versions 1 and 2.

use rustc_hash::FxHashMap;

use super::library::{Library, LibraryPreview, LibraryReader, LibraryVisitor};
use crate::base::{Addr, Span};
use crate::heap::AllocId;
use crate::notation::ArraySummary;
use crate::objects::Buffer;
use crate::objects::python::reading::{Reader, RefCount};
use crate::objects::python::types::{
    LibraryClass, LibraryStorage, Object, ObjectInBlock, TypeClue,
};
use crate::objects::python::visitor::ReferenceName;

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

const NOUN: &str = "ndarray";
const ARRAY_SHAPE: LibraryStorage =
    LibraryStorage { name: "ndarray shape" };
const ARRAY_DATA: LibraryStorage =
    LibraryStorage { name: "ndarray data" };

pub struct Numpy;

impl Library for Numpy {
    fn classes(&self) -> &'static [LibraryClass] {
        &[LibraryClass {
            name: "numpy.ndarray",
            clue: TypeClue::Export("numpy", "ndarray"),
            explained_words: KNOWN_WORDS,
        }]
    }

    fn storage(&self) -> &'static [LibraryStorage] {
        &[ARRAY_SHAPE, ARRAY_DATA]
    }

    fn visit(&self, reader: LibraryReader, object: Object, visitor: &mut dyn LibraryVisitor) {
        let py = reader.py;
        let field = |number: u64| object.field(py.layout.object_size + number * py.word);
        visitor.owns(field(DIMENSIONS), &ARRAY_SHAPE);
        visitor.counted(field(BASE), ReferenceName::Fixed("base"));
        visitor.counted(field(DTYPE), ReferenceName::Fixed("dtype"));
        let Some(array) = Array::read(reader, object.address) else { return };
        if !array.owns_data {
            // Without a base, nothing else in Python says whose memory this is.
            if array.base == 0 {
                visitor.opaque(object.span(Span::sized(py.layout.object_size, py.word)));
            }
            return;
        }
        visitor.owns(array.data, &ARRAY_DATA);
        if !visitor.wants_contents() || !array.holds_objects {
            return;
        }
        let data = py.memory().view(Span::sized(array.data, array.bytes()));
        if array.kind != b'O' {
            return visitor.opaque(data.span());
        }
        for ((_, item), index) in data.words().zip(0..) {
            visitor.counted(
                item,
                if array.shape.len() == 1 {
                    ReferenceName::Index(index)
                } else {
                    ReferenceName::Flat(index)
                },
            );
        }
    }

    fn preview(&self, reader: LibraryReader, object: Addr) -> LibraryPreview {
        match Array::read(reader, object) {
            Some(array) => LibraryPreview::Array(array.summary()),
            None => LibraryPreview::Unreadable(NOUN),
        }
    }

    fn buffers(&self, reader: LibraryReader, objects: &[ObjectInBlock]) -> Vec<Buffer> {
        let mut views: FxHashMap<Addr, Vec<(AllocId, Array)>> = FxHashMap::default();
        let mut wholes = Vec::new();
        for &(id, object) in objects {
            let Some(array) = Array::read(reader, object.address) else { continue };
            if !array.owns_data && Array::read(reader, array.base).is_some() {
                views.entry(array.base).or_default().push((id, array));
            } else {
                wholes.push(((id, object), array));
            }
        }
        let buffer = |(whole, array): (ObjectInBlock, Array)| {
            let views = views.get(&whole.1.address).map_or(&[][..], Vec::as_slice);
            buffer_of(reader.py, whole, array, views)
        };
        wholes.into_iter().map(buffer).collect()
    }
}

/// An array that only its views hold goes by the largest of them.
fn buffer_of(
    py: &Reader,
    (owner, object): ObjectInBlock,
    array: Array,
    views: &[(AllocId, Array)],
) -> Buffer {
    let whole = Buffer::new(owner, array.summary(), array.data, array.bytes());
    let has_only_views = py.count(object.view, object.address) == RefCount::Is(views.len() as u64);
    let largest =
        views.iter().rev().max_by_key(|(_, view)| view.bytes()).filter(|_| has_only_views);
    let Some((owner, view)) = largest else { return whole };
    let shown = views.iter().fold(0u64, |sum, (_, view)| sum.saturating_add(view.bytes()));
    let visible = Some(shown).filter(|shown| *shown < whole.bytes);
    let array = ArraySummary { base_dimensions: visible.map(|_| array.shape), ..view.summary() };
    Buffer { owner: *owner, array, visible, ..whole }
}

struct Array {
    data: Addr,
    base: Addr,
    owns_data: bool,
    shape: Vec<u64>,
    kind: u8,
    item_size: u64,
    holds_objects: bool,
}

impl Array {
    /// `None` unless the object is an array.
    fn read(reader: LibraryReader, object: Addr) -> Option<Array> {
        let py = reader.py;
        if !reader.is_own(object) {
            return None;
        }
        let body = object.wrapping_add(py.layout.object_size);
        let rank = Some(py.int_field(body, RANK * py.word))
            .filter(|rank| (0..=HIGHEST_RANK).contains(rank))?;
        let dtype = py.nth(body, DTYPE).wrapping_add(py.layout.object_size + py.word);
        let is_version_1 = is_numpy_1(py, py.nth(body, DTYPE));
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

    fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.item_size, |bytes, length| bytes.saturating_mul(*length))
    }

    fn summary(&self) -> ArraySummary {
        let (element_type, dimensions) = (self.dtype(), self.shape.clone());
        ArraySummary {
            noun: NOUN.into(),
            element_type: Some(element_type),
            dimensions,
            base_dimensions: None,
        }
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

/// Version 1 has an alignment after the size, where version 2 has the empty half of its flags.
fn is_numpy_1(py: &Reader, dtype: Addr) -> bool {
    py.int_field(dtype, py.layout.object_size + py.word + FLAGS_OR_SIZE + 4) != 0
}
