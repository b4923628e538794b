//! A short cut for half of all objects: numbers, bytes and plain strings, which own nothing.

use crate::base::Addr;
use crate::dump::View;
use crate::objects::TypeId;
use crate::objects::python::reading::ReadField;
use crate::objects::python::state::{LOWEST_ADDRESS, Python, largest_size};
use crate::objects::python::types::{Attributes, Shape};

const SHAPES: [Shape; 4] = [Shape::Str, Shape::Int, Shape::Float, Shape::Bytes];
const WORD: usize = 8;

#[derive(Clone, Copy)]
struct LeafClass {
    address: Addr,
    largest: u64,
    label: TypeId,
}

pub struct Leaves<'a> {
    python: &'a Python,
    /// In the order of [`SHAPES`].
    classes: [LeafClass; SHAPES.len()],
}

impl<'a> Leaves<'a> {
    /// It knows no class unless blocks start with a count and a type, of 64 bits each.
    pub fn new(python: &'a Python) -> Leaves<'a> {
        let (layout, classes) = (&python.py.layout, &python.classes);
        let is_usual =
            [layout.ob_refcnt, layout.ob_type] == [0, WORD as u64] && !classes.headers.debug;
        let find = |shape| {
            let (index, class) = classes.all.iter().enumerate().find(|(_, it)| {
                it.is_exact
                    && it.shape == shape
                    && it.prefix == 0
                    && it.attributes == Attributes::None
            })?;
            let label = python.roles.of_class(index);
            is_usual.then(|| LeafClass {
                address: class.address,
                largest: largest_size(class),
                label,
            })
        };
        let none = LeafClass { address: Addr::MAX, largest: 0, label: TypeId::UNRECOGNIZED };
        Leaves { python, classes: SHAPES.map(|shape| find(shape).unwrap_or(none)) }
    }

    /// The label of a block that surely has one of these, and whether that is a string.
    #[inline(always)]
    pub fn recognise(&self, block: View<'_>) -> Option<(TypeId, bool)> {
        let &[count, class] = block.bytes.as_chunks::<WORD>().0.first_chunk()?;
        let (count, class) = (u64::from_le_bytes(count), u64::from_le_bytes(class));
        let mut place = 0;
        while self.classes.get(place)?.address != class {
            place += 1;
        }
        let LeafClass { largest, label, .. } = self.classes[place];
        let is_string = SHAPES[place] == Shape::Str;
        let is_sure = (1..LOWEST_ADDRESS).contains(&count)
            && block.bytes.len() as u64 <= largest
            && (!is_string || self.has_no_buffer(block));
        is_sure.then_some((label, is_string))
    }

    #[inline(always)]
    fn has_no_buffer(&self, string: View<'_>) -> bool {
        let py = &self.python.py;
        let state = py.str_state(string, string.start);
        state.is_compact && state.is_ascii && string.field(string.start, py.layout.str_wstr) == 0
    }
}
