//! All that is known of one R.

use rustc_hash::{FxHashMap, FxHashSet};

use super::interpreter::Interpreter;
use super::labelling::Kinds;
use super::reader::Reader;
use crate::base::Addr;
use crate::heap::Ranges;
use crate::notation::Language;

pub static R: Language = Language {
    name: "R",
    field: "$",
    deref: "->",
    subscript: ["[[", "]]"],
    offset: ["$<+0x", ">"],
    has_dotted_names: true,
    has_slots: true,
};

pub struct Session {
    pub reader: Reader,
    pub ranges: std::sync::Arc<Ranges>,
    pub interpreter: Interpreter,
    pub kinds: Kinds,
    pub top_level: FxHashSet<Addr>,
    /// The weak references that still have a key, in address order.
    pub weak_references: Vec<Addr>,
    pub external_pointers: Vec<Addr>,
    /// By key: the values and finalizers of those, which live as long as it does.
    pub dependents: FxHashMap<Addr, Vec<Addr>>,
}
