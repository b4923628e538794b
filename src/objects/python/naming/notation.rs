//! How Python writes a path.

use crate::notation::Language;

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
