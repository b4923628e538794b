//! What an object holds under a name, an index or a key.

use std::ops::Range;

use super::notation::{MEMBER, PYTHON};
use crate::base::{Addr, Span};
use crate::notation::{Literal, Segment};
use crate::objects::Element;
use crate::objects::python::state::Python;
use crate::objects::python::types::{Object, ReferenceKind, Shape, StorageKind};
use crate::objects::python::visitor::{ReferenceName, Visitor};

/// Calls a function with each reference and its name.
struct EachReference<'a>(&'a mut dyn FnMut(Addr, ReferenceName));

impl Visitor for EachReference<'_> {
    fn reference(&mut self, target: Addr, _: ReferenceKind, name: ReferenceName) {
        self.0(target, name);
    }

    fn storage(&mut self, _: Addr, _: StorageKind) {}

    fn opaque(&mut self, _: Span) {}
}

fn is_element(name: ReferenceName) -> bool {
    matches!(name, ReferenceName::Index(_) | ReferenceName::Item(_) | ReferenceName::Member)
}

impl Python {
    fn each_reference(&self, object: Addr, found: &mut dyn FnMut(Addr, ReferenceName)) {
        self.object_at(object).inspect(|object| self.visit(*object, &mut EachReference(found)));
    }

    /// At most `limit` of those in its dict, or in what stands for that.
    pub fn attributes(&self, object: Addr, limit: usize) -> Vec<(String, Addr)> {
        let (py, mut all) = (&self.py, Vec::new());
        self.each_reference(object, &mut |target, name| match name {
            ReferenceName::OwnDict => {
                all.extend(py.items(target).take(limit).map(|it| (it.key, it.value)))
            }
            ReferenceName::Attribute(key) => all.push((key, target)),
            _ => {}
        });
        all.into_iter()
            .take(limit)
            .filter_map(|(key, value)| Some((py.name(key)?, value)))
            .collect()
    }

    /// Its `__slots__`, or the members that its C type declares.
    pub fn slots(&self, object: Addr) -> Vec<(String, Addr)> {
        let fields = self.class_of(object).into_iter().flat_map(|class| &class.fields);
        let named = fields.filter(|it| it.kind == ReferenceKind::Counted && !it.name.is_empty());
        let values = named.map(|it| (it.name.to_string(), self.py.field(object, it.offset)));
        values.filter(|(_, value)| *value != 0).collect()
    }

    pub fn first_elements(&self, container: Addr, limit: usize) -> Vec<Addr> {
        let mut all = Vec::new();
        self.each_reference(container, &mut |target, name| {
            all.extend((is_element(name) && all.len() < limit).then_some(target));
        });
        all
    }

    pub fn elements_of(&self, container: Addr, wanted: Range<usize>) -> Vec<Element> {
        let (mut all, mut places) = (Vec::new(), 0..);
        self.each_reference(container, &mut |pointer, name| {
            if !is_element(name) || !places.next().is_some_and(|it| wanted.contains(&it)) {
                return;
            }
            let (segment, key) = match name {
                ReferenceName::Index(index) => (Segment::Index(index), None),
                ReferenceName::Item(key) => (Segment::Key(self.preview(key)), Some(key)),
                _ => (MEMBER, None),
            };
            all.push(Element { step: PYTHON.step([segment]), pointer, key });
        });
        all
    }

    /// See [`crate::objects::Values::select`].
    pub fn selected(&self, object: Object, segment: &Segment) -> Option<Vec<Addr>> {
        use ReferenceName::{Attribute, Field, Index, Item, OwnDict};
        let (py, mut all) = (&self.py, Vec::new());
        let plain_key = if let Segment::Key(key) = segment { plain_string(key) } else { None };
        self.each_reference(object.address, &mut |target, name| {
            let is_wanted = match (segment, name) {
                (Segment::Field(wanted), OwnDict) if wanted != "__dict__" => {
                    return all.extend(py.get(target, wanted));
                }
                (Segment::Field(_), OwnDict) => true,
                (Segment::Field(wanted), Attribute(key)) => py.is_named(key, wanted),
                (Segment::Field(wanted), Field(index)) => {
                    object.class.fields[index].name == *wanted
                }
                (Segment::Index(wanted), Index(index)) => *wanted == index,
                (Segment::Index(wanted), Item(key)) => self.is_number(key, *wanted),
                (Segment::Key(wanted), Item(key)) => match plain_key {
                    Some(text) => py.is_named(key, text) && self.preview(key).0.starts_with('\''),
                    None => self.preview(key) == *wanted,
                },
                (Segment::AnyElement, _) => is_element(name),
                _ => false,
            };
            all.extend(is_wanted.then_some(target));
        });
        // Other steps depend on the way here, or have several segments.
        let is_container =
            matches!(object.class.shape, Shape::Dict | Shape::List | Shape::Set | Shape::Deque);
        let has_names =
            || py.items(object.address).next().is_none_or(|it| py.name(it.key).is_some());
        match segment {
            _ if !all.is_empty() => Some(all),
            Segment::Index(_) | Segment::Key(_) | Segment::AnyElement if is_container => Some(all),
            // This may be the dict of an instance.
            Segment::Field(name)
                if is_container
                    && object.class.is_exact
                    && !name.starts_with('<')
                    && has_names() =>
            {
                Some(py.get(object.address, name).into_iter().collect())
            }
            _ => None,
        }
    }

    fn is_number(&self, object: Addr, number: u64) -> bool {
        match self.class_of(object).map(|class| class.shape) {
            Some(Shape::Int) => self.int(object) == Some(number.into()),
            Some(Shape::ShortInt) => self.py.field(object, self.py.layout.object_size) == number,
            _ => false,
        }
    }
}

/// The characters of a string in either quotes, if none is escaped or cut off.
fn plain_string(Literal(key): &Literal) -> Option<&str> {
    let text =
        ['\'', '"'].into_iter().find_map(|quote| key.strip_prefix(quote)?.strip_suffix(quote))?;
    (!text.contains('\\') && !text.ends_with("...")).then_some(text)
}
