//! The way from a value to one of its words.

use super::types::{Shape, Types};
use crate::declared::Ty;
use crate::notation::{Language, Segment};

const DEEPEST: usize = 24;

pub static GO: Language = Language {
    name: "Go",
    field: ".",
    // Its pointers are followed without a mark. This is for the C behind them.
    deref: "->",
    subscript: ["[", "]"],
    offset: [".<+0x", ">"],
    has_dotted_names: false,
    has_slots: false,
};

/// Adds the fields and indexes that lead to `offset`.
pub fn add_way(types: &Types, mut ty: Ty, mut offset: u64, segments: &mut Vec<Segment>) {
    for _ in 0..DEEPEST {
        match &types[ty].shape {
            Shape::Struct(fields) => {
                let Some(field) =
                    fields.iter().find(|it| offset.wrapping_sub(it.offset) < types[it.ty].size)
                else {
                    return segments.push(Segment::field("<captured>"));
                };
                segments.push(Segment::field(field.name.clone()));
                (ty, offset) = (field.ty, offset - field.offset);
            }
            Shape::Array(element) => {
                let size = types[*element].size.max(1);
                segments.push(Segment::Index(offset / size));
                (ty, offset) = (*element, offset % size);
            }
            _ => return,
        }
    }
}
