//! Objects as values, and their attributes.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::base::Addr;
use crate::heap::Block;
use crate::notation::{Literal, Segment, Step};
use crate::objects::python::naming::{Detail, FIRST_ENTRIES, KEY, PYTHON};
use crate::objects::python::state::Python;
use crate::objects::{Element, Labels, Value, Values};

impl Values for Python {
    fn value_in(&self, labels: &Labels, block: Block) -> Value {
        let address = self.object(labels, block).map_or(block.span.start, |object| object.address);
        Value { address, type_id: labels.type_of(block.id) }
    }

    fn value_at(&self, address: Addr) -> Value {
        let class = self.classes.index_of(self.py.type_of(address));
        Value {
            address,
            type_id: class.map(|index| self.roles.of_class(index)).unwrap_or_default(),
        }
    }

    fn members(&self, value: Value, limit: usize) -> Vec<(Step, Value)> {
        let member = |(name, target)| (PYTHON.step([Segment::field(name)]), self.value_at(target));
        self.attributes(value.address, limit).into_iter().map(member).collect()
    }

    fn elements(&self, container: Value, wanted: Range<usize>) -> Vec<Element> {
        self.elements_of(container.address, wanted)
    }

    fn unboxed(&self, labels: &Labels, chain: &[Block]) -> Option<Addr> {
        self.content_of_box(labels, chain)
    }

    fn preview(&self, value: Value) -> Literal {
        Python::preview(self, value.address)
    }

    fn print(&self, value: Value) -> Literal {
        self.show(value.address, &Detail::screen())
    }

    fn sample(&self, value: Value) -> Option<Literal> {
        self.class_of(value.address)?;
        let sample = self.show(value.address, &Detail::line());
        (self.shows_a_value(value.address) || sample != Python::preview(self, value.address))
            .then_some(sample)
    }

    fn keys_like_values(&self, map: Value) -> Option<(Step, Vec<Addr>)> {
        let (py, items) = (&self.py, || self.py.items(map.address));
        // Keys are otherwise known by the types that they have in the first entries.
        let key_types: FxHashSet<Addr> =
            items().take(FIRST_ENTRIES).map(|it| py.type_of(it.key)).collect();
        let is_like_a_key = |object| key_types.contains(&py.type_of(object));
        let are_alike = items().any(|it| is_like_a_key(it.value) || !is_like_a_key(it.key));
        are_alike.then(|| (PYTHON.step([KEY]), items().map(|it| it.key).collect()))
    }

    fn select(&self, value: Value, segment: &Segment) -> Option<Vec<Addr>> {
        self.selected(self.object_at(value.address)?, segment)
    }
}
