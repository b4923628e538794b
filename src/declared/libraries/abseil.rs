//! Abseil's hash maps and sets.

use crate::declared::catalog::Catalog;
use crate::declared::shape::{Container, Shape, Storage, Ty};

pub fn recognise(catalog: &Catalog, ty: Ty, name: &str) -> Option<Shape> {
    let (kind, noun) =
        name.split_once("_hash_").filter(|(kind, _)| ["flat", "node"].contains(kind))?;
    let at = |names: &[&str]| Some(catalog.member(ty, names)?.offset);
    let storage = Storage::Abseil {
        control: at(&["ctrl_", "control_", "control"])?,
        slots: at(&["slots_", "slot_array"])?,
        capacity: at(&["capacity_"])?,
        has_nodes: kind == "node",
    };
    Some(Shape::Container(Container { item: catalog.item(ty, noun == "map")?.0, storage }))
}
