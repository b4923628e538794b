//! Tells from a block's bytes alone whether it holds an object, and whether that is alive.

use super::python::Python;
use crate::dump::View;
use crate::objects::python::reading::{RefCount, flag};
use crate::objects::python::types::{Class, Object, Shape};

/// A count below this is not an address.
pub const LOWEST_ADDRESS: u64 = 1 << 16;
const HIGHEST_ADDRESS: u64 = 1 << 57;
/// With this bit, the link back is a count.
const BEING_COLLECTED: u64 = 2;
/// What rounding and debug hooks may add to the end of an object's block.
const SLACK: u64 = 96;

impl Python {
    /// The object in a block, with the index of its class and whether it is alive.
    #[inline(always)]
    pub fn recognise_object<'a>(&'a self, view: View<'a>) -> Option<(usize, Object<'a>, bool)> {
        let (py, headers) = (&self.py, self.classes.headers);
        let payload = headers.payload(view, view.span());
        for prefix in [0, headers.gc, headers.gc + 2 * py.word] {
            let address = payload.wrapping_add(prefix);
            let class = view.word(address.wrapping_add(py.layout.ob_type))?;
            let Some(index) = self.classes.index_of(class) else { continue };
            let class = &self.classes.all[index];
            let object = Object { address, class, view };
            if class.prefix == prefix
                && view.span().end - address <= largest_size(class)
                && (prefix == 0 || self.has_sound_header(object))
                && self.has_room_for_its_items(object)
                && let Some(is_alive) = self.is_alive(object)
            {
                return Some((index, object, is_alive));
            }
        }
        None
    }

    /// A C string or structure may lie over an old container, or hold its type where it would.
    #[inline(always)]
    fn has_sound_header(&self, object: Object) -> bool {
        let (py, head) = (&self.py, self.classes.headers.gc);
        let next = object.field(head.wrapping_neg());
        let is_link = next < HIGHEST_ADDRESS && next != object.address;
        let back = object.field(py.word.wrapping_sub(head));
        let is_linked_back = next == 0 || back >= LOWEST_ADDRESS || back & BEING_COLLECTED != 0;
        // Before 3.8 the links mean nothing until the object is tracked.
        head == 0 || py.version < (3, 8) || is_link && is_linked_back
    }

    #[inline(always)]
    fn has_room_for_its_items(&self, object: Object) -> bool {
        let room = object.view.span().end - object.address;
        !matches!(object.class.shape, Shape::Tuple)
            || object.field(self.py.layout.ob_size).saturating_mul(self.py.word) < room
    }

    /// `None` if this is no object after all, such as an array whose second pointer is to a type.
    #[inline(always)]
    fn is_alive(&self, object: Object) -> Option<bool> {
        match self.py.count(object.view, object.address) {
            RefCount::Is(1..LOWEST_ADDRESS) => Some(true),
            count => self.is_alive_with_rare_count(object, count),
        }
    }

    #[cold]
    fn is_alive_with_rare_count(&self, object: Object, count: RefCount) -> Option<bool> {
        let (py, class) = (&self.py, object.class);
        let word = object.field(py.layout.ob_refcnt);
        let pointee = self.heap.block_at(word).filter(|_| word.is_multiple_of(py.word));
        // Some free lists link their objects through the count.
        let is_link = pointee.is_some_and(|next| {
            py.type_of(word) == class.address && word - next.span.start < SLACK
        });
        let may_link = py.version.0 == 2 || py.version >= (3, 14);
        if count == RefCount::Is(0) || (is_link && may_link) {
            let is_listed = if class.has(flag::HAVE_GC) {
                !py.is_tracked(object.view, object.address, self.classes.headers.gc)
            } else {
                matches!(class.shape, Shape::Int | Shape::Float | Shape::Complex | Shape::Str)
                    || py.runtime.module.span.contains(class.address)
            };
            return is_listed.then_some(false);
        }
        let is_pointer = pointee.is_some()
            || (word.is_multiple_of(py.word) && self.classes.at(py.type_of(word)).is_some());
        (count != RefCount::Nonsense && !is_pointer).then_some(true)
    }
}

/// A much larger block only happens to start like an instance.
#[inline(always)]
pub fn largest_size(class: &Class) -> u64 {
    let varies =
        class.item_size != 0 || class.shape == Shape::Str || class.has(flag::INLINE_VALUES);
    if varies { u64::MAX } else { class.basic_size + class.basic_size / 4 + SLACK }
}
