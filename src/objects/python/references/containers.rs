//! The references of tuples, lists, dicts, sets and deques.

use crate::base::{Addr, Span, machine};
use crate::objects::python::reading::ReadField;
use crate::objects::python::state::Python;
use crate::objects::python::types::{Object, Shape, Storage};
use crate::objects::python::visitor::{ReferenceName, Visitor};

/// `collections.deque`, which no header declares. Fields are numbered by words after the header.
struct DequeLayout {
    first_block: u64,
    left_index: u64,
    length: u64,
    /// The number of spare blocks, whose addresses follow it.
    spare_blocks: Option<u64>,
    block_items: u64,
    /// These two are numbered from the start of a block.
    first_item: u64,
    next_block: u64,
}

const DEQUE_2: DequeLayout = DequeLayout {
    first_block: 0,
    left_index: 2,
    length: 4,
    spare_blocks: None,
    block_items: 62,
    first_item: 0,
    next_block: 62,
};
/// Up to 2.7.5, which Red Hat 7 ships, a block starts with its links.
const DEQUE_2_7_5: DequeLayout = DequeLayout { first_item: 2, next_block: 1, ..DEQUE_2 };
const DEQUE_3: DequeLayout = DequeLayout {
    first_block: 1,
    left_index: 3,
    length: 0,
    spare_blocks: None,
    block_items: 64,
    first_item: 1,
    next_block: 65,
};
const DEQUE_3_11: DequeLayout = DequeLayout { spare_blocks: Some(7), ..DEQUE_3 };
const MOST_SPARE_BLOCKS: u64 = 16;

/// `OrderedDict`, in words from the end of the object, and the link in one of its nodes.
const ORDERED_FIRST_NODE: u64 = 8;
const ORDERED_NODE_INDEX: u64 = 6;
const NODE_NEXT: u64 = 2;

impl Python {
    #[inline]
    pub fn visit_tuple<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let (py, fields) = (&self.py, &object.class.fields);
        if !V::WANTS_CONTENTS {
            return;
        }
        let items = Span::sized(
            py.layout.tuple_items,
            object.field(py.layout.ob_size).saturating_mul(py.word),
        );
        for (index, (slot, item)) in object.view.clip(object.span(items)).words().enumerate() {
            // The items of a struct sequence are its fields too.
            if fields.iter().all(|it| it.offset != slot - object.address) {
                visitor.counted(item, ReferenceName::Index(index as u64));
            }
        }
    }

    #[inline]
    pub fn visit_list<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let items = object.field(self.py.layout.list_items);
        visitor.owns(items, Storage::ListItems);
        if V::WANTS_CONTENTS {
            let view = self.py.array(items, self.list_length(object).unwrap_or(0));
            machine::prefetch_beyond(view.bytes);
            for (index, (_, item)) in view.words().enumerate() {
                visitor.counted(item, ReferenceName::Index(index as u64));
            }
        }
    }

    #[inline(always)]
    fn list_length(&self, object: &Object) -> Option<u64> {
        let layout = &self.py.layout;
        let allocated = object.field(layout.list_items + self.py.word);
        Some(object.field(layout.ob_size)).filter(|length| *length <= allocated)
    }

    #[inline]
    pub fn visit_dict<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let py = &self.py;
        let dict = py.dict(object.view, object.address);
        if dict.values != 0 {
            visitor.owns(dict.keys, Storage::SharedKeys);
            if py.version < (3, 13) || py.byte_field(dict.values, py.layout.values_embedded) == 0 {
                visitor.storage(self.py.values_block(dict.values), Storage::Values.into());
            }
        } else if !object.view.span().contains(dict.keys) {
            visitor.owns(dict.keys, Storage::Keys);
        }
        if !V::WANTS_CONTENTS {
            return;
        }
        let Some(entries) = py.dict_entries(dict) else { return };
        entries.prefetch_beyond();
        if dict.values != 0 {
            for entry in py.split_items(entries, dict.values) {
                visitor.counted(entry.value, ReferenceName::Item(entry.key));
            }
            return;
        }
        for entry in entries.iter() {
            visitor.counted(entry.value, ReferenceName::Item(entry.key));
            visitor.counted(entry.key, ReferenceName::Key);
        }
    }

    pub fn visit_ordered_dict<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let py = &self.py;
        self.visit_dict(object, visitor);
        let from_end =
            |words: u64| object.field(object.class.shape_size.wrapping_sub(words * py.word));
        visitor.owns(from_end(ORDERED_NODE_INDEX), Storage::OrderedDictNodes);
        let entries = py
            .dict_entries(py.dict(object.view, object.address))
            .map_or(0, |entries| entries.len());
        let nodes = std::iter::successors(Some(from_end(ORDERED_FIRST_NODE)), |node| {
            Some(py.nth(*node, NODE_NEXT))
        });
        for node in nodes.take_while(|node| *node != 0).take(entries as usize) {
            visitor.storage(node, Storage::OrderedDictNodes.into());
            visitor.counted(py.field(node, 0), ReferenceName::Key);
        }
    }

    pub fn visit_set<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let (py, layout) = (&self.py, &self.py.layout);
        let (table, size) =
            (object.field(layout.set_table), object.field(layout.set_mask).wrapping_add(1));
        if !object.view.span().contains(table) {
            visitor.owns(table, Storage::SetTable);
        }
        if V::WANTS_CONTENTS && size.is_power_of_two() {
            // An entry is a key and its hash; Python 2 has the hash first.
            let words =
                py.words(table, size.saturating_mul(2)).skip(usize::from(py.version.0 == 2));
            words.step_by(2).for_each(|(_, key)| visitor.counted(key, ReferenceName::Member));
        }
    }

    fn deque_layout(&self) -> &'static DequeLayout {
        let patch = || self.py.runtime.release.rsplit('.').next()?.parse::<u8>().ok();
        match self.py.version {
            (2, _) if matches!(patch(), Some(..=5)) => &DEQUE_2_7_5,
            (2, _) => &DEQUE_2,
            (3, ..11) => &DEQUE_3,
            _ => &DEQUE_3_11,
        }
    }

    fn deque_field(&self, object: &Object, number: u64) -> u64 {
        object.field(self.py.layout.object_size + number * self.py.word)
    }

    pub fn visit_deque<V: Visitor>(&self, object: &Object, visitor: &mut V) {
        let (py, layout) = (&self.py, self.deque_layout());
        let field = |number| self.deque_field(object, number);
        if let Some(spare) = layout.spare_blocks {
            for number in 1..=field(spare).min(MOST_SPARE_BLOCKS) {
                visitor.owns(field(spare + number), Storage::DequeBlock);
            }
        }
        let (mut block, length) = (field(layout.first_block), field(layout.length));
        let (mut skipped, mut index) = (field(layout.left_index).min(layout.block_items), 0);
        // A block that comes round again at a power of two shows a loop.
        let (mut marked, mut blocks): (Addr, u64) = (0, 0);
        while let Some(view) = py.memory().around(block).filter(|_| block != marked) {
            visitor.storage(block, Storage::DequeBlock.into());
            let count = (layout.block_items - skipped).min(length - index);
            for place in (0..count).filter(|_| V::WANTS_CONTENTS) {
                let item = view.field(block, (layout.first_item + skipped + place) * py.word);
                visitor.counted(item, ReferenceName::Index(index + place));
            }
            (skipped, index, blocks) = (0, index + count, blocks + 1);
            if index == length {
                break;
            }
            marked = if blocks.is_power_of_two() { block } else { marked };
            block = view.field(block, layout.next_block * py.word);
        }
    }

    /// The number of entries in a container, unless it is damaged.
    pub fn length_of(&self, object: Object) -> Option<u64> {
        let (py, layout, object) = (&self.py, &self.py.layout, &object);
        match object.class.shape {
            Shape::Tuple | Shape::ByteArray | Shape::Array => Some(object.field(layout.ob_size)),
            Shape::List => self.list_length(object),
            Shape::Dict | Shape::OrderedDict => {
                let entries = py.dict_entries(py.dict(object.view, object.address))?;
                Some(object.field(layout.ma_used)).filter(|used| *used <= entries.len())
            }
            Shape::Set => Some(object.field(layout.set_used)),
            Shape::Deque => Some(self.deque_field(object, self.deque_layout().length)),
            _ => None,
        }
    }
}
