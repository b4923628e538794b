//! Lists the native memory behind arrays of every kind, each buffer once.

use std::collections::BTreeMap;

use super::inspector::Inspection;
use crate::base::Result;
use crate::heap::Block;
use crate::notation::ArraySummary;
use crate::objects::python::libraries::{self, Library, library_of};
use crate::objects::python::state::Python;
use crate::objects::python::types::{ObjectInBlock, Shape};
use crate::objects::{Buffer, Buffers, DataFrame, Labels, TypeId};

/// Smaller bytearrays and arrays are everyday objects, which `summarize types` covers.
const SMALLEST_BYTES: u64 = 4096;

impl Buffers for Python {
    fn buffers(&self, labels: &Labels) -> Result<Vec<Buffer>> {
        let (mut of_libraries, mut buffers) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let has_buffer =
            |shape| matches!(shape, Shape::Library(_) | Shape::ByteArray | Shape::Array);
        for (id, object) in self.instances(labels, |class, _| has_buffer(class.shape)) {
            self.py.context().check()?;
            match object.class.shape {
                Shape::Library(library) => {
                    of_libraries.entry(library).or_default().push((id, object))
                }
                _ => buffers.extend(self.byte_buffer((id, object))),
            }
        }
        for (library, objects) in of_libraries {
            buffers.extend(library_of(library).buffers(self.library_reader(library), &objects));
        }
        Ok(buffers)
    }

    fn is_data_frame(&self, labels: &Labels, kind: TypeId) -> bool {
        frame_library(labels, kind).is_some()
    }

    fn data_frame(&self, labels: &Labels, block: Block) -> Option<DataFrame> {
        let library = frame_library(labels, labels.type_of(block.id))?;
        library.frame(&Inspection { python: self, labels }, self.object(labels, block)?.address)
    }
}

fn frame_library(labels: &Labels, kind: TypeId) -> Option<&'static dyn Library> {
    libraries::all()
        .find(|it| it.frame_classes().iter().any(|class| labels.types()[kind.index()].is_a(class)))
}

impl Python {
    fn byte_buffer(&self, (owner, object): ObjectInBlock) -> Option<Buffer> {
        let (py, layout) = (&self.py, &self.py.layout);
        let length = object.field(layout.ob_size);
        let (data, bytes) = if object.class.shape == Shape::Array {
            // After the items and their capacity comes a descriptor: a type code, then a size.
            let descriptor = object.field(layout.list_items + 2 * py.word);
            let item_size = py.int_field(descriptor, 4).unsigned_abs();
            let data = object.field(layout.list_items);
            let capacity = self.heap.block_at(data)?.span.end - data;
            (
                data,
                if (1..=16).contains(&item_size) {
                    length.saturating_mul(item_size)
                } else {
                    capacity
                },
            )
        } else {
            (
                object.field(if py.version.0 == 2 { layout.ob_bytes } else { layout.ob_start }),
                length,
            )
        };
        let array = ArraySummary::of_bytes(&object.class.name, length);
        (bytes >= SMALLEST_BYTES).then(|| Buffer::new(owner, array, data, bytes))
    }
}
