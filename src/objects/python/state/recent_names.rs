//! The names of references, kept between one path and the next.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::heap::AllocId;
use crate::objects::python::visitor::ReferenceName;

/// What is known of the references of one object.
#[derive(Default)]
pub struct NamedReferences {
    pub known: FxHashMap<AllocId, ReferenceName>,
    pub references: usize,
    pub searches: usize,
}

/// The large containers that were asked about last.
#[derive(Default)]
pub struct RecentNames(pub Mutex<FxHashMap<AllocId, NamedReferences>>);
