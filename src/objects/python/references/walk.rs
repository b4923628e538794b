//! The one walk over an object's references, from which edges, names, counts and storage all come.

use crate::base::{Addr, Span, align_up};
use crate::objects::python::libraries::library_of;
use crate::objects::python::reading::flag;
use crate::objects::python::state::Python;
use crate::objects::python::types::{Attributes, Object, ReferenceKind, Shape, Storage};
use crate::objects::python::visitor::{ReferenceName, Visitor};

impl Python {
    /// Its parts take the object by reference, since a copy of what was just stored stalls the processor.
    #[inline(always)]
    pub fn visit<V: Visitor>(&self, object: Object, visitor: &mut V) {
        let (class, object) = (object.class, &object);
        if !matches!(class.attributes, Attributes::None) {
            self.visit_attributes(object, visitor);
        }
        self.visit_shape(object, visitor);
        if !V::WANTS_CONTENTS {
            return;
        }
        for (index, field) in class.fields.iter().enumerate() {
            let target = object.field(field.offset);
            if target != 0 && field.kind != ReferenceKind::Ignored {
                visitor.reference(target, field.kind, ReferenceName::Field(index));
            }
        }
        // A library may leave a weak reference to its referent alone, for the sake of its callback.
        if class.weak_list != 0 && object.field(class.weak_list) != 0 {
            visitor.reference(
                object.field(class.weak_list),
                ReferenceKind::Weak,
                ReferenceName::Silent,
            );
        }
        for offsets in &class.opaque {
            visitor.opaque(object.span(*offsets));
        }
        if class.has(flag::HEAP_TYPE) {
            visitor.counted(class.address, ReferenceName::Fixed("__class__"));
        }
    }

    #[inline(always)]
    fn visit_shape<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let layout = &self.py.layout;
        match object.class.shape {
            Shape::Str => self.visit_str(object, visitor),
            Shape::Tuple => self.visit_tuple(object, visitor),
            Shape::List => self.visit_list(object, visitor),
            Shape::Dict => self.visit_dict(object, visitor),
            Shape::OrderedDict => self.visit_ordered_dict(object, visitor),
            Shape::Set => self.visit_set(object, visitor),
            Shape::Deque => self.visit_deque(object, visitor),
            Shape::Frame => self.visit_frame(*object, visitor),
            Shape::Generator => self.visit_generator(*object, visitor),
            Shape::Library(library) => {
                library_of(library).visit(self.library_reader(library), *object, visitor)
            }
            Shape::ByteArray if self.py.version < (3, 15) => {
                visitor.owns(object.field(layout.ob_bytes), Storage::Bytes)
            }
            // An array has the same start as a list.
            Shape::Array => visitor.owns(object.field(layout.list_items), Storage::Bytes),
            // These blocks are never cleared, so scanning them would find the pointers of former users.
            Shape::Lock if self.py.version < (3, 13) => {
                visitor.owns(object.field(layout.object_size), Storage::Scratch)
            }
            Shape::Stream => {
                let words = object
                    .view
                    .clip(object.span(Span::new(layout.object_size, object.class.shape_size)))
                    .words();
                for (_, word) in words
                    .filter(|(_, word)| self.starts_block(*word) && self.class_of(*word).is_none())
                {
                    visitor.storage(word, Storage::Scratch.into());
                }
            }
            Shape::OldClass => {
                visitor.counted(object.field(layout.cl_dict), ReferenceName::OwnDict)
            }
            Shape::OldInstance => {
                visitor.counted(object.field(layout.in_dict), ReferenceName::OwnDict)
            }
            Shape::Type => {
                visitor.owns(object.field(layout.ht_cached_keys), Storage::SharedKeys);
                visitor.owns(object.field(layout.tp_doc), Storage::Text);
                visitor.owns(object.field(layout.ht_tpname), Storage::Text);
            }
            // Items of 2 or 4 bytes are numbers, and the padding after them is left over. Those of
            // one byte may stand for any structure.
            Shape::Plain
                if object.class.item_size == 1 || object.class.item_size >= self.py.word =>
            {
                let items = Span::new(object.class.basic_size, self.size_of(object));
                visitor.opaque(object.span(items));
            }
            _ => {}
        }
    }

    /// The size of an object that has items.
    fn size_of(&self, object: &Object) -> u64 {
        let (py, class) = (&self.py, object.class);
        let size = py.signed(object.field(py.layout.ob_size)).unsigned_abs();
        // From 3.12 the low bits of an int's size are its sign.
        let items =
            if class.shape == Shape::Int && py.version >= (3, 12) { size >> 3 } else { size };
        align_up(class.basic_size.saturating_add(items.saturating_mul(class.item_size)), py.word)
    }

    #[inline(always)]
    fn visit_str<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let (py, layout) = (&self.py, &self.py.layout);
        let state = py.str_state(object.view, object.address);
        let mut buffer = |offset| {
            let address = object.field(offset);
            // A string's characters may serve as its other encodings too.
            if !object.view.span().contains(address) {
                visitor.owns(address, Storage::Text);
            }
        };
        buffer(layout.str_wstr);
        if !(state.is_compact && state.is_ascii) {
            buffer(layout.str_utf8);
        }
        if !state.is_compact {
            buffer(layout.str_data);
        }
    }

    #[inline]
    fn visit_attributes<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let dict = match object.class.attributes {
            Attributes::None => 0,
            Attributes::At(offset) => object.field(offset),
            Attributes::FromEnd(distance) => {
                object.field(self.size_of(object).wrapping_sub(distance))
            }
            Attributes::Managed => {
                let (dict, values) = self.managed_attributes(object);
                if dict == 0 && values != 0 {
                    self.visit_values(object, values, visitor);
                }
                dict
            }
        };
        visitor.counted(dict, ReferenceName::OwnDict);
    }

    /// An instance's dict, and the bare values that it has until something asks for a dict.
    #[inline(always)]
    fn managed_attributes(&self, object: &Object) -> (Addr, Addr) {
        let (py, class) = (&self.py, object.class);
        let before = |words: u64| object.field((words * py.word).wrapping_neg());
        match py.version {
            (3, 11) => (before(3), before(4)),
            (3, 12) if before(3) & 1 == 1 => (0, before(3).wrapping_add(1)),
            (3, 12) => (before(3), 0),
            _ => {
                let values = object.address.wrapping_add(class.basic_size);
                let is_valid =
                    object.view.u8(values.wrapping_add(py.layout.values_valid)).unwrap_or(0) != 0;
                let dict = before(if py.runtime.is_free_threaded() { 1 } else { 3 });
                (dict, if class.has(flag::INLINE_VALUES) && is_valid { values } else { 0 })
            }
        }
    }

    #[inline(always)]
    fn visit_values<V: Visitor>(&self, object: &Object, values: Addr, visitor: &mut V) {
        if self.py.version < (3, 13) {
            visitor.storage(self.py.values_block(values), Storage::Values.into());
        }
        if V::WANTS_CONTENTS
            && let Some(keys) = self.py.keys_entries(object.class.cached_keys)
        {
            for entry in self.py.split_items(keys, values) {
                visitor.counted(entry.value, ReferenceName::Attribute(entry.key));
            }
        }
    }
}
