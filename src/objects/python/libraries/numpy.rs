//! numpy's arrays.

use rustc_hash::FxHashMap;

use super::library::{Library, LibraryPreview, LibraryReader, LibraryVisitor};
use super::ndarray::{self, Array, BASE, DATA, DIMENSIONS, DTYPE};
use crate::base::{Addr, Order, Span};
use crate::heap::AllocId;
use crate::notation::ArraySummary;
use crate::objects::Buffer;
use crate::objects::python::reading::{Reader, RefCount};
use crate::objects::python::types::{
    LibraryClass, LibraryStorage, Object, ObjectInBlock, TypeClue,
};
use crate::objects::python::visitor::ReferenceName;

const ARRAY_SHAPE: LibraryStorage = LibraryStorage { name: "ndarray shape" };
const ARRAY_DATA: LibraryStorage = LibraryStorage { name: "ndarray data" };

pub struct Numpy;

impl Library for Numpy {
    fn classes(&self) -> &'static [LibraryClass] {
        &[LibraryClass {
            name: ndarray::CLASS,
            clue: TypeClue::Export("numpy", "ndarray"),
            explained_words: ndarray::KNOWN_WORDS,
        }]
    }

    fn storage(&self) -> &'static [LibraryStorage] {
        &[ARRAY_SHAPE, ARRAY_DATA]
    }

    fn visit(&self, reader: LibraryReader, object: Object, visitor: &mut dyn LibraryVisitor) {
        let py = reader.py;
        let offset = |number: u64| py.layout.object_size + number * py.word;
        visitor.owns(object.field(offset(DIMENSIONS)), &ARRAY_SHAPE);
        visitor.counted(object.field(offset(BASE)), ReferenceName::Fixed("base"));
        visitor.counted(object.field(offset(DTYPE)), ReferenceName::Fixed("dtype"));
        let Some(array) = read(reader, object.address) else { return };
        if !array.owns_data {
            // Without a base, nothing else in Python says whose memory this is.
            if array.base == 0 {
                visitor.opaque(object.span(Span::sized(offset(DATA), py.word)));
            }
            return;
        }
        visitor.owns(array.data, &ARRAY_DATA);
        strings(py, &array).for_each(|text| visitor.owns(text.start, &ARRAY_DATA));
        if !visitor.wants_contents() || !array.holds_objects {
            return;
        }
        let data = py.memory().view(array.extent());
        if array.kind != b'O' {
            return visitor.opaque(data.span());
        }
        for (at, item) in data.words() {
            let name =
                if array.shape.len() == 1 { ReferenceName::Index } else { ReferenceName::Flat };
            visitor.counted(item, name(array.flat_index(at - data.start)));
        }
    }

    fn preview(&self, reader: LibraryReader, object: Addr) -> LibraryPreview {
        match read(reader, object) {
            Some(array) => LibraryPreview::Array(array.summary()),
            None => LibraryPreview::Unreadable(ndarray::NOUN),
        }
    }

    fn buffers(&self, reader: LibraryReader, objects: &[ObjectInBlock]) -> Vec<Buffer> {
        let mut views: FxHashMap<Addr, Vec<(AllocId, Array)>> = FxHashMap::default();
        let mut wholes = Vec::new();
        for &(id, object) in objects {
            let Some(array) = read(reader, object.address) else { continue };
            if !array.owns_data && reader.is_own(array.base) {
                views.entry(array.base).or_default().push((id, array));
            } else {
                wholes.push(((id, object), array));
            }
        }
        // A window on another object's memory may show all of an array's.
        wholes.order_by_key(|(_, array)| !array.owns_data);
        let buffer = |(whole, array): (ObjectInBlock, Array)| {
            let views = views.get(&whole.1.address).map_or(&[][..], Vec::as_slice);
            buffer_of(reader.py, whole, array, views)
        };
        wholes.into_iter().map(buffer).collect()
    }
}

/// `None` unless the object is an array.
fn read(reader: LibraryReader, object: Addr) -> Option<Array> {
    reader.is_own(object).then(|| Array::read(reader.py, object))?
}

fn strings<'a>(py: &'a Reader, array: &Array) -> impl Iterator<Item = Span> + use<'a> {
    array.arena(py).into_iter().chain(array.loose_strings(py))
}

/// An array that only its views hold goes by the largest of them.
fn buffer_of(
    py: &Reader,
    (owner, object): ObjectInBlock,
    array: Array,
    views: &[(AllocId, Array)],
) -> Buffer {
    let extent = array.extent();
    let whole = Buffer {
        scattered: strings(py, &array).map(Span::len).fold(0, u64::saturating_add),
        ..Buffer::new(owner, array.summary(), extent.start, extent.len())
    };
    let has_only_views = py.count(object.view, object.address) == RefCount::Is(views.len() as u64);
    let largest =
        views.iter().rev().max_by_key(|(_, view)| view.bytes()).filter(|_| has_only_views);
    let Some((owner, view)) = largest else { return whole };
    let shown = views.iter().fold(0u64, |sum, (_, view)| sum.saturating_add(view.bytes()));
    let visible = Some(shown).filter(|shown| *shown < whole.bytes);
    let array = ArraySummary { base_dimensions: visible.map(|_| array.shape), ..view.summary() };
    Buffer { owner: *owner, array, visible, ..whole }
}
