//! Objects as values, and their attributes.

use crate::base::Addr;
use crate::heap::Block;
use crate::notation::{Literal, Segment, Step};
use crate::objects::python::naming::PYTHON;
use crate::objects::python::state::Python;
use crate::objects::python::visitor::{ReferenceList, ReferenceName};
use crate::objects::{Labels, Value, Values};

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

    fn members(&self, labels: &Labels, value: Value, limit: usize) -> Vec<(Step, Value)> {
        let (py, mut references) = (&self.py, ReferenceList::default());
        if let Some(object) =
            self.heap.block_at(value.address).and_then(|it| self.object(labels, it))
        {
            self.visit(object, &mut references);
        }
        let attributes = references.0.into_iter().flat_map(|(target, _, name)| match name {
            ReferenceName::OwnDict => {
                py.items(target).take(limit).map(|it| (it.key, it.value)).collect()
            }
            ReferenceName::Attribute(key) => vec![(key, target)],
            _ => Vec::new(),
        });
        let member = |(key, target)| {
            Some((PYTHON.step([Segment::field(py.name(key)?)]), self.value_at(target)))
        };
        attributes.take(limit).filter_map(member).collect()
    }

    fn unboxed(&self, labels: &Labels, chain: &[Block]) -> Option<Addr> {
        self.content_of_box(labels, chain)
    }

    fn preview(&self, value: Value) -> Literal {
        Python::preview(self, value.address)
    }
}
