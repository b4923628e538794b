//! Gives each node its class, and tells the pairs that are parts of something from those of pairlists.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::interpreter::Interpreter;
use super::reader::Reader;
use crate::allocators::Allocator;
use crate::base::{Addr, Result, parallel};
use crate::heap::{AllocId, Shard};
use crate::objects::{Evidence, Labels, Type, TypeId, TypeKind};
use crate::runtimes::r::{Node, kind};

/// A node that the program does not see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Attribute,
    Slot,
    Binding,
    BindingTable,
    /// A variable that is a root, and so is not held through its environment.
    TopBinding,
    SymbolEntry,
    StringTable,
    Preserved,
}

const PARTS: [(Part, &str); 8] = [
    (Part::Attribute, "R attribute"),
    (Part::Slot, "R attribute"),
    (Part::Binding, "R binding"),
    (Part::BindingTable, "R binding"),
    (Part::TopBinding, "R binding"),
    (Part::SymbolEntry, "R symbol table"),
    (Part::StringTable, "R string table"),
    (Part::Preserved, "R preserved list"),
];

/// The types that every R has, in the order in which they were added: two for each kind of node, of
/// which the second is for leaves, and then the parts.
#[derive(Clone, Copy)]
pub struct Kinds {
    first: u32,
}

impl Kinds {
    fn new(labels: &mut Labels) -> Kinds {
        let first = labels.types().len() as u32;
        for (own, is_leaf) in (0..kind::COUNT).flat_map(|own| [(own, false), (own, true)]) {
            let is_storage = own == kind::STRING;
            labels.add_type(Type {
                is_leaf,
                is_inner: is_storage || matches!(own, kind::BYTECODE | kind::SYMBOL | kind::CALL),
                ..named(
                    implicit_class(own),
                    if is_storage { TypeKind::Storage } else { TypeKind::Opaque },
                )
            });
        }
        for (part, name) in PARTS {
            let is_leaf = part == Part::StringTable;
            labels.add_type(Type { is_leaf, is_inner: true, ..named(name, TypeKind::Storage) });
        }
        Kinds { first }
    }

    #[inline(always)]
    pub fn plain(self, own: u8, is_leaf: bool) -> TypeId {
        TypeId(self.first + 2 * u32::from(own) + u32::from(is_leaf))
    }

    fn of_part(self, part: Part) -> TypeId {
        TypeId(self.first + 2 * u32::from(kind::COUNT) + part as u32)
    }

    #[inline(always)]
    pub fn part(self, id: TypeId) -> Option<Part> {
        Some(PARTS.get(id.0.wrapping_sub(self.of_part(PARTS[0].0).0) as usize)?.0)
    }
}

fn named(name: &str, kind: TypeKind) -> Type {
    Type {
        name: name.into(),
        kind,
        evidence: Evidence::Runtime,
        judges_pointers: true,
        ..Type::default()
    }
}

/// As `class()` has it.
pub fn implicit_class(own: u8) -> &'static str {
    match own {
        kind::NULL => "NULL",
        kind::SYMBOL => "name",
        kind::PAIR => "pairlist",
        kind::CLOSURE | kind::SPECIAL | kind::BUILTIN => "function",
        kind::ENVIRONMENT => "environment",
        kind::PROMISE => "promise",
        kind::CALL => "call",
        kind::STRING => "R string",
        kind::LOGICAL => "logical",
        kind::INTEGER => "integer",
        kind::REAL => "numeric",
        kind::COMPLEX => "complex",
        kind::CHARACTER => "character",
        kind::DOTS => "...",
        kind::LIST => "list",
        kind::EXPRESSION => "expression",
        kind::BYTECODE => "bytecode",
        kind::EXTERNAL_POINTER => "externalptr",
        kind::WEAK_REFERENCE => "weakref",
        kind::RAW => "raw",
        kind::S4 => "S4",
        _ => "R node",
    }
}

/// The class that its attributes give it.
pub fn explicit_class<'a>(reader: &'a Reader, node: Node<'_>) -> Option<&'a [u8]> {
    if node.has_class() {
        return reader.first_text(reader.attribute(node, "class")?);
    }
    Some(if reader.attribute(node, "dim")?.length() == Some(2) { b"matrix" } else { b"array" })
}

#[derive(Default)]
struct Found<'a> {
    classes: FxHashMap<&'a [u8], Vec<AllocId>>,
    parts: Vec<(AllocId, Part)>,
    handles: Vec<Addr>,
}

/// Also returns the weak references and the external pointers.
pub fn label(
    reader: &Reader,
    interpreter: &Interpreter,
    labels: &mut Labels,
) -> Result<(Kinds, Vec<Addr>)> {
    let kinds = Kinds::new(labels);
    let shards = reader.heap.shards_with(&mut labels.column);
    let progress = reader.dump.context.progress("finding R's classes", shards.len() as u64);
    let found = parallel::try_map(shards, |(shard, column)| {
        progress.advance(1).map(|()| label_shard(reader, kinds, shard, column))
    })?;
    let mut classes = BTreeMap::<&[u8], Vec<&[AllocId]>>::new();
    for (name, ids) in found.iter().flat_map(|it| &it.classes) {
        classes.entry(name).or_default().push(ids);
    }
    for (name, ids) in classes {
        let class = labels.add_type(named(&String::from_utf8_lossy(name), TypeKind::Record));
        ids.into_iter().flatten().for_each(|id| labels.set(*id, class));
    }
    found
        .iter()
        .flat_map(|it| &it.parts)
        .for_each(|(id, part)| labels.set(*id, kinds.of_part(*part)));

    let mut set = |address: Addr, part| {
        reader.block(address).inspect(|it| labels.set(it.id, kinds.of_part(part)))
    };
    let environments = interpreter.top_level.iter().filter_map(|it| reader.node(it.environment));
    let variables =
        environments.flat_map(|it| reader.bindings(it)).map(|it| (it.address, Part::TopBinding));
    let symbols = interpreter.symbol_cells(reader).map(|it| (it.address, Part::SymbolEntry));
    let preserved =
        reader.pairs(interpreter.preserved.unwrap_or(0)).map(|it| (it.address, Part::Preserved));
    let strings = interpreter.string_table.map(|at| (at, Part::StringTable));
    for (address, part) in variables.chain(symbols).chain(preserved).chain(strings) {
        set(address, part);
    }
    Ok((kinds, found.into_iter().flat_map(|it| it.handles).collect()))
}

fn label_shard<'a>(
    reader: &'a Reader,
    kinds: Kinds,
    shard: Shard<'_>,
    column: &mut [u32],
) -> Found<'a> {
    let (mut found, first) = (Found::default(), shard.ids().start);
    for placed in shard.runs.iter().filter(|placed| placed.allocator == Allocator::R) {
        let view = reader.dump.memory.view(placed.run.span());
        for block in placed.blocks().filter(|block| !block.state.is_free()) {
            let Some(node) = Node::within(view, block.span.start) else {
                column[block.id.index() - first] = kinds.plain(kind::COUNT - 1, true).0;
                continue;
            };
            let own = node.kind();
            let is_bare = own == kind::STRING || node.attributes() == reader.nil;
            let is_atomic = matches!(own, kind::STRING..=kind::COMPLEX) && !node.is_altrep();
            column[block.id.index() - first] = kinds.plain(own, is_bare && is_atomic).0;
            if !is_bare
                || matches!(own, kind::ENVIRONMENT | kind::WEAK_REFERENCE | kind::EXTERNAL_POINTER)
            {
                found.look_into(reader, block.id, node);
            }
        }
    }
    found
}

impl<'a> Found<'a> {
    #[inline(never)]
    fn look_into(&mut self, reader: &'a Reader, id: AllocId, node: Node<'a>) {
        explicit_class(reader, node).inspect(|name| self.classes.entry(name).or_default().push(id));
        let mut add = |cell: Node<'_>, part| {
            self.parts.extend(reader.heap.find(cell.address).map(|id| (id, part)))
        };
        let attribute = if node.is_s4() { Part::Slot } else { Part::Attribute };
        reader.attributes(node).for_each(|cell| add(cell, attribute));
        if node.kind() == kind::ENVIRONMENT {
            reader.bindings(node).for_each(|cell| add(cell, Part::Binding));
            reader
                .of_kind(node.third(), kind::LIST)
                .inspect(|table| add(*table, Part::BindingTable));
        } else if matches!(node.kind(), kind::WEAK_REFERENCE | kind::EXTERNAL_POINTER) {
            self.handles.push(node.address);
        }
    }
}
