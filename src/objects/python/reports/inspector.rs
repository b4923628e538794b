//! Lets a library look at the objects of classes that are written in Python.

use crate::base::{Addr, Span};
use crate::notation::{Literal, Segment};
use crate::objects::Labels;
use crate::objects::python::libraries::Inspector;
use crate::objects::python::reading::Reader;
use crate::objects::python::state::Python;

pub struct Inspection<'a> {
    pub python: &'a Python,
    pub labels: &'a Labels,
}

impl Inspector for Inspection<'_> {
    fn py(&self) -> &Reader {
        &self.python.py
    }

    fn instances_of(&self, class: &str) -> Vec<Addr> {
        let objects = self.python.instances(self.labels, |_, info| info.is_a(class));
        objects.map(|(_, object)| object.address).collect()
    }

    fn is(&self, object: Addr, class: &str) -> bool {
        let index = self.python.classes.index_of(self.python.py.type_of(object));
        index.is_some_and(|it| {
            self.labels.types()[self.python.roles.of_class(it).index()].is_a(class)
        })
    }

    fn class_name(&self, object: Addr) -> Option<&str> {
        Some(&self.python.class_of(object)?.name)
    }

    fn words(&self, object: Addr) -> Vec<u64> {
        let Some(object) = self.python.object_at(object) else { return Vec::new() };
        let body =
            object.span(Span::new(self.python.py.layout.object_size, object.class.basic_size));
        object.view.clip(body).words().map(|(_, word)| word).collect()
    }

    fn attribute(&self, object: Addr, name: &'static str) -> Option<Addr> {
        self.python.selected(self.python.object_at(object)?, &Segment::field(name))?.pop()
    }

    fn elements(&self, container: Addr, limit: usize) -> Vec<Addr> {
        self.python.first_elements(container, limit)
    }

    fn preview(&self, object: Addr) -> Literal {
        self.python.preview(object)
    }

    fn number(&self, object: Addr) -> Option<i128> {
        self.python.int(object).filter(|_| self.is(object, "int"))
    }

    fn block(&self, address: Addr) -> Option<Span> {
        self.python.heap.used_block_at(address).map(|it| it.span)
    }
}
