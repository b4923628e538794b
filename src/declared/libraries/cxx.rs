//! libstdc++ and libc++. The latter hides its members in pairs, so their places are given here.

use crate::declared::catalog::Catalog;
use crate::declared::names::standard_string;
use crate::declared::shape::{
    Container, Extent, Extra, Field, Handle, Item, Shape, Storage, Strength, Ty,
};
use crate::symbols::dwarf::Form;

pub fn recognise(catalog: &Catalog, ty: Ty, namespace: &str, name: &str) -> Option<Shape> {
    if let Some((storage, size)) = standard_string(&catalog.entry(ty).name) {
        let item = Item { key: None, value: Field { offset: 0, ty: Ty::VOID }, size };
        return Some(Shape::Container(Container { item, storage }));
    }
    let is_llvm = match namespace {
        "std" | "std::__cxx11" => false,
        "std::__1" => true,
        _ => return None,
    };
    match name {
        "unique_ptr" => unique(catalog, ty),
        "shared_ptr" => counted(catalog, ty, Strength::Counted),
        "weak_ptr" => counted(catalog, ty, Strength::Weak),
        "optional" => {
            let tag = catalog.member(ty, &["_M_engaged", "__engaged_"])?;
            let value = Field { offset: 0, ty: catalog.argument(ty, 0)? };
            Some(Shape::Choice { tag: (tag.offset, 1), options: vec![(1, value)] })
        }
        "variant" => {
            let tag = catalog.member(ty, &["_M_index", "__index", "__index_"])?;
            let types = (0..).map_while(|at| catalog.argument(ty, at));
            let options: Vec<_> = (0..).zip(types.map(|ty| Field { offset: 0, ty })).collect();
            (!options.is_empty())
                .then(|| Shape::Choice { tag: (tag.offset, catalog.size(tag.ty)), options })
        }
        _ => container(catalog, ty, name, is_llvm).map(Shape::Container),
    }
}

fn unique(catalog: &Catalog, ty: Ty) -> Option<Shape> {
    // A deleter may be a pointer too.
    let is_data = |ty| !matches!(catalog.layout(catalog.declared_target(ty)).form, Form::Function);
    let pointer = catalog.member_that(ty, &|it| catalog.is_pointer(it.kind) && is_data(it.kind))?;
    let target = Field { offset: 0, ty: catalog.target(pointer.ty) };
    let handle =
        Handle { pointer: pointer.offset, target, strength: Strength::Unique, extra: Extra::None };
    (catalog.layout(ty).slots == 1 || catalog.size(ty) == 2 * catalog.word_size())
        .then_some(Shape::Handle(handle))
}

fn counted(catalog: &Catalog, ty: Ty, strength: Strength) -> Option<Shape> {
    let pointer = catalog.member(ty, &["_M_ptr", "__ptr_"])?;
    let extra = Extra::Counts(catalog.member(ty, &["_M_refcount", "__cntrl_"])?.offset);
    let target = Field { offset: 0, ty: catalog.target(pointer.ty) };
    Some(Shape::Handle(Handle { pointer: pointer.offset, target, strength, extra }))
}

fn container(catalog: &Catalog, ty: Ty, name: &str, is_llvm: bool) -> Option<Container> {
    let word = catalog.word_size();
    let family = match name {
        "map" | "multimap" | "set" | "multiset" => "tree",
        "unordered_map" | "unordered_multimap" | "unordered_set" | "unordered_multiset" => "table",
        "vector" | "deque" | "list" | "forward_list" => name,
        _ => return None,
    };
    let (item, alignment) = catalog.item(ty, name.ends_with("map"))?;
    let after = |links: u64| links.checked_next_multiple_of(alignment);
    let at = |gnu: &str| if is_llvm { Some(0) } else { catalog.offset(ty, gnu) };
    let storage = match (family, is_llvm) {
        ("vector", _) if catalog.entry(item.value.ty).name == "bool" => return None,
        ("vector", _) => {
            let pointer = at("_M_start")?;
            let (len, capacity) = (Extent::End(pointer + word), Extent::End(pointer + 2 * word));
            Storage::Vector { pointer, len, capacity, is_text: false }
        }
        ("deque", false) => Storage::GnuDeque { map: at("_M_map")? },
        ("deque", true) => Storage::LlvmDeque,
        ("list", _) => {
            let (header, next) = (at("_M_node")?, if is_llvm { word } else { 0 });
            let len = Some(header + 2 * word).filter(|len| *len < catalog.size(ty));
            Storage::List { first: header + next, next, len, item: after(2 * word)? }
        }
        ("forward_list", _) => {
            Storage::List { first: at("_M_head")?, next: 0, len: None, item: after(word)? }
        }
        ("tree", false) => {
            let (root, len) = (at("_M_header")? + word, at("_M_node_count")?);
            Storage::Tree { root, len, left: 2 * word, item: after(4 * word)? }
        }
        ("tree", true) => {
            Storage::Tree { root: word, len: 2 * word, left: 0, item: after(3 * word + 1)? }
        }
        (_, false) => Storage::Chained { table: at("_M_buckets")?, item: after(word)? },
        (_, true) => Storage::Chained { table: 0, item: after(2 * word)? },
    };
    Some(Container { item, storage })
}
