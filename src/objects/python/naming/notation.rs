//! How Python writes a path.

use crate::notation::{Language, Segment};

pub static PYTHON: Language = Language {
    name: "Python",
    field: ".",
    // Its references are followed without a mark. This is for the C behind them.
    deref: "->",
    subscript: ["[", "]"],
    offset: [".<+0x", ">"],
    has_dotted_names: false,
    has_slots: false,
};

pub(super) const MEMBER: Segment = Segment::Member("<member>");
