//! The smart pointers and containers of libraries, known by their names and their members.
//!
//! A type whose members are not as expected keeps its declared form, and loses only its meaning.

mod abseil;
mod cxx;
mod members;
mod rust;

use super::catalog::Catalog;
use super::names::template;
use super::shape::{Extra, Field, Handle, Shape, Strength, Ty};
use crate::symbols::dwarf::{Dialect, Form};

impl Catalog {
    #[inline]
    pub fn shape(&self, ty: Ty) -> &Shape {
        let entry = self.entry(ty);
        entry.shape.get().unwrap_or_else(|| {
            let shape = self.recognise(ty).unwrap_or(Shape::Plain);
            entry.shape.get_or_init(|| shape)
        })
    }

    fn recognise(&self, ty: Ty) -> Option<Shape> {
        let entry = self.entry(ty);
        let (namespace, name) = template(&entry.name);
        if let Form::Pointer(_) = self.layout(ty).form {
            let strength =
                if rust::is_box(&entry.name) { Strength::Unique } else { Strength::Plain };
            let target = Field { offset: 0, ty: self.target(ty) };
            return Some(Shape::Handle(Handle {
                pointer: 0,
                target,
                strength,
                extra: Extra::None,
            }));
        }
        match (entry.dialect, namespace.split("::").next()?) {
            (Dialect::Rust, _) => rust::recognise(self, ty, namespace, name),
            (_, "std") => cxx::recognise(self, ty, namespace, name),
            (_, "absl") => abseil::recognise(self, ty, name),
            _ => None,
        }
    }
}
