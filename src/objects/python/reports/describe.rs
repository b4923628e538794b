//! Facts about one block.

use crate::heap::Block;
use crate::objects::python::libraries::{LibraryPreview, library_of};
use crate::objects::python::reading::RefCount;
use crate::objects::python::state::Python;
use crate::objects::python::types::{Object, Role, Shape, Storage};
use crate::objects::{Fact, Labels};

impl Python {
    pub fn facts_of(&self, labels: &Labels, block: Block) -> Vec<Fact> {
        let Some(object) = self.object(labels, block) else {
            return vec![match self.role(labels, block.id) {
                Some(Role::Storage(kind)) if kind.is_dead() => Fact::Dead,
                Some(Role::Storage(Storage::Tracemalloc)) => Fact::SiteRecord,
                _ => Fact::Storage,
            }];
        };
        let count = match self.py.count(object.view, object.address) {
            RefCount::Is(count) => Some(count),
            _ => None,
        };
        [Fact::Object { address: object.address, count }]
            .into_iter()
            .chain(self.content(object))
            .collect()
    }

    fn content(&self, object: Object) -> Option<Fact> {
        let (py, layout) = (&self.py, &self.py.layout);
        if let Shape::Library(library) = object.class.shape
            && let LibraryPreview::Array(array) =
                library_of(library).preview(self.library_reader(library), object.address)
        {
            return Some(Fact::Array(array));
        }
        let preview = self.preview(object.address);
        let running = |frame| Fact::Runs {
            function: self.function_name(frame),
            location: py.location(frame),
        };
        let non_null = |offset| Some(object.field(offset)).filter(|at| *at != 0);
        Some(match object.class.shape {
            Shape::Tuple | Shape::List | Shape::Dict | Shape::OrderedDict => {
                match self.length_of(object) {
                    Some(count) => Fact::Entries { count, preview: Some(preview) },
                    None => Fact::UnreadableEntries,
                }
            }
            Shape::Set | Shape::Deque | Shape::Array | Shape::ByteArray => {
                Fact::Entries { count: self.length_of(object)?, preview: None }
            }
            Shape::Str | Shape::Bytes => match py.text(object.address) {
                Some(text) => Fact::Text { length: text.len() as u64, preview },
                None => Fact::UnreadableText,
            },
            Shape::MemoryView => Fact::Shows(object.field(layout.memoryview_len)),
            Shape::Cell => Fact::Holds(self.preview(non_null(layout.ob_ref)?)),
            Shape::Frame => running(py.frame(py.frame_of(object.address))),
            Shape::Generator => running(self.generator_frame(object)?),
            _ if self.shows_a_value(object.address) => Fact::Equals(preview),
            _ => return None,
        })
    }
}
