//! Rust's standard library, and hashbrown.

use crate::declared::catalog::Catalog;
use crate::declared::names::template;
use crate::declared::shape::{
    BTree, Container, Extent, Extra, Field, Handle, Item, Shape, Storage, Strength, Ty,
};
use crate::symbols::dwarf::Form;

/// How the names of the pointers to a `str` begin.
const TEXTS: [&str; 7] = [
    "&str",
    "&mut str",
    "*const str",
    "alloc::boxed::Box<str,",
    "*const alloc::sync::ArcInner<str>",
    "*const alloc::rc::RcInner<str>",
    "*const alloc::rc::RcBox<str>",
];

pub fn is_box(name: &str) -> bool {
    template(name) == ("alloc::boxed", "Box")
}

pub fn recognise(catalog: &Catalog, ty: Ty, namespace: &str, name: &str) -> Option<Shape> {
    let own = &catalog.entry(ty).name;
    let container = match (namespace, name) {
        _ if own.starts_with(['&', '*']) => {
            return handle(catalog, ty, Strength::Plain).map(Shape::Handle);
        }
        ("alloc::boxed", "Box") => return handle(catalog, ty, Strength::Unique).map(Shape::Handle),
        ("alloc::sync", "Arc") | ("alloc::rc", "Rc") => {
            return counted(catalog, ty, Strength::Counted);
        }
        ("alloc::sync" | "alloc::rc", "Weak") => return counted(catalog, ty, Strength::Weak),
        ("alloc::vec", "Vec") => vector(catalog, ty, catalog.argument(ty, 0)?, false),
        ("alloc::string", "String") => {
            vector(catalog, ty, catalog.argument(catalog.member(ty, &["vec"])?.ty, 0)?, true)
        }
        ("alloc::collections::vec_deque", "VecDeque") => {
            let at = |name| catalog.offset(ty, name);
            let (pointer, capacity) = (first_pointer(catalog, ty)?, at("cap")?);
            let storage = Storage::Ring { pointer, head: at("head")?, len: at("len")?, capacity };
            Some(Container { item: catalog.element(catalog.argument(ty, 0)?)?, storage })
        }
        ("alloc::collections::btree::map", "BTreeMap") => btree(catalog, ty),
        ("std::collections::hash::map" | "hashbrown::map", "HashMap")
        | ("std::collections::hash::set" | "hashbrown::set", "HashSet") => {
            let table = catalog.member(ty, &["table"])?;
            swiss(catalog, table, true)
        }
        ("hashbrown::raw", "RawTable") => swiss(catalog, Field { offset: 0, ty }, false),
        _ => None,
    };
    container.map(Shape::Container)
}

fn first_pointer(catalog: &Catalog, ty: Ty) -> Option<u64> {
    Some(catalog.member_that(ty, &|member| catalog.is_pointer(member.kind))?.offset)
}

/// A thin pointer, or a wide one to a slice or a trait object.
fn handle(catalog: &Catalog, ty: Ty, strength: Strength) -> Option<Handle> {
    let (pointer, extra) = match &catalog.layout(ty).form {
        Form::Pointer(_) => (Field { offset: 0, ty }, Extra::None),
        Form::Record(members) => {
            let [pointer, other] = &members[..] else { return None };
            let name = catalog.entry(ty).name.as_str();
            let is_text = TEXTS.iter().any(|text| name.starts_with(text));
            let extra = match other.name.as_str() {
                "length" if is_text => Extra::Text(other.offset),
                "length" => Extra::Length(other.offset),
                "vtable" => Extra::Vtable(other.offset),
                _ => return None,
            };
            (Field { offset: pointer.offset, ty: pointer.kind }, extra)
        }
        _ => return None,
    };
    let target = Field { offset: 0, ty: catalog.target(pointer.ty) };
    Some(Handle { pointer: pointer.offset, target, strength, extra })
}

fn counted(catalog: &Catalog, ty: Ty, strength: Strength) -> Option<Shape> {
    let pointer = catalog.member(ty, &["pointer"])?;
    let mut handle = handle(catalog, pointer.ty, strength).filter(|_| pointer.offset == 0)?;
    handle.target = catalog.member(handle.target.ty, &["data", "value"])?;
    Some(Shape::Handle(handle))
}

fn vector(catalog: &Catalog, ty: Ty, element: Ty, is_text: bool) -> Option<Container> {
    let count = |name| catalog.offset(ty, name).map(Extent::Count);
    let (len, capacity) = (count("len")?, count("cap")?);
    let storage = Storage::Vector { pointer: first_pointer(catalog, ty)?, len, capacity, is_text };
    Some(Container { item: catalog.element(element)?, storage })
}

fn swiss(catalog: &Catalog, table: Field, has_pairs: bool) -> Option<Container> {
    let at = |name| Some(table.offset + catalog.offset(table.ty, name)?);
    let storage =
        Storage::Swiss { control: at("ctrl")?, mask: at("bucket_mask")?, len: at("items")? };
    let whole = catalog.element(catalog.argument(table.ty, 0)?)?;
    let item = match &catalog.layout(whole.value.ty).form {
        Form::Record(pair) if has_pairs && pair.len() == 2 => {
            let [key, value] =
                [0, 1].map(|at| Field { offset: pair[at].offset, ty: pair[at].kind });
            pair_or_key(catalog, key, value, whole.size)
        }
        _ => whole,
    };
    Some(Container { item, storage })
}

/// A set is a map whose values are empty.
fn pair_or_key(catalog: &Catalog, key: Field, value: Field, size: u64) -> Item {
    match catalog.size(value.ty) {
        0 => Item { key: None, value: key, size },
        _ => Item { key: Some(key), value, size },
    }
}

fn btree(catalog: &Catalog, ty: Ty) -> Option<Container> {
    let root = catalog.member(ty, &["node"])?;
    let leaf = catalog.target(catalog.member(root.ty, &["pointer"])?.ty);
    let (keys, values) = (catalog.member(leaf, &["keys"])?, catalog.member(leaf, &["vals"])?);
    let Form::Array(_, counts) = &catalog.layout(keys.ty).form else { return None };
    let storage = Storage::BTree(BTree {
        root: root.offset,
        height: catalog.offset(ty, "height")?,
        len: catalog.offset(ty, "length")?,
        count: catalog.offset(leaf, "len")?,
        capacity: counts[0]?,
        edges: catalog.size(leaf).checked_next_multiple_of(catalog.word_size())?,
    });
    let key = Field { ty: catalog.argument(ty, 0)?, ..keys };
    let value = Field { ty: catalog.argument(ty, 1)?, ..values };
    Some(Container { item: pair_or_key(catalog, key, value, 0), storage })
}
