//! Names the roots: global variables, and the locals of goroutines. They are also where types begin.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::{GO, add_way};
use super::goroutines::{Site, Unwound};
use super::maps::{self, Group};
use super::types::{Shape, Types};
use super::walk::Walk;
use crate::base::{Addr, Span};
use crate::declared::{Ty, Typed};
use crate::notation::{Segment, Step};
use crate::symbols::Variable;
use crate::symbols::dwarf::Home;

pub const LOCALS: &str = "<locals>";
/// A value outside the heap is followed for so many steps and elements.
const LONGEST_WAY: usize = 12;
const MOST_ELEMENTS: u64 = 4096;

struct Local {
    function: String,
    name: String,
    ty: Ty,
    /// See [`crate::symbols::dwarf::Contents::parts_in_frame`].
    parts: Vec<(u64, Option<u64>, i64)>,
    /// For a map that has no place: where in the frame its header may be.
    headers: Vec<i64>,
}

#[derive(Default)]
pub struct Variables {
    /// By the path that a user types. A local may have a value in many frames.
    pub values: FxHashMap<String, Vec<Typed>>,
    /// By the address of a pointer, until the roots have taken them.
    pub names: FxHashMap<Addr, Variable>,
    locals: FxHashMap<Addr, Vec<Local>>,
}

/// A value outside the heap, and what leads there.
type Place = (Typed, String, Vec<Segment>);

impl Variables {
    pub fn add_globals(&mut self, walk: &mut Walk<'_>) {
        let program = walk.program;
        let Some((info, bias)) = program.symbols.debug_info(program.go.all_spans) else { return };
        let mut places = VecDeque::new();
        for (home, place) in info.with(|dwarf| &dwarf.variables[..]) {
            let (Home::Static(address), true) = (home, info.with(|dwarf| dwarf.is_of_go(*place)))
            else {
                continue;
            };
            let name =
                info.with(|dwarf| dwarf.own_name(*place)).filter(|name| !name.contains(".."));
            let Some((name, ty)) =
                name.and_then(|name| Some((name, walk.types.declared(program, *place)?)))
            else {
                continue;
            };
            let value = Typed { address: address.wrapping_add(bias), ty };
            self.values.entry(name.into()).or_default().push(value);
            places.push_back((value, name.into(), Vec::new()));
        }
        // The program's own come first, and of those the ones that nothing stands between.
        places.make_contiguous().sort_by_key(|(_, name, _): &Place| !name.starts_with("main."));
        name_all(walk, places, &|at| program.is_variable(at), &mut self.names);
    }

    pub fn add_locals(&mut self, walk: &mut Walk<'_>, goroutine: &Unwound) {
        let (memory, mut places) = (walk.program.memory(), VecDeque::new());
        let is_live = |at: Addr| goroutine.holders.binary_search(&at).is_ok();
        for frame in goroutine.frames.iter().rev() {
            let locals = self
                .locals
                .entry(frame.site.instruction)
                .or_insert_with(|| read_locals(walk, &frame.site));
            for Local { function, name, ty, parts, headers } in locals {
                let way = vec![Segment::field(LOCALS), Segment::field(name.clone())];
                let headers =
                    headers.iter().map(|offset| frame.span.end.wrapping_add_signed(*offset));
                let headers: Vec<Addr> = headers
                    .filter(|at| is_live(at + 8 * maps::STORAGE) && may_be_map(walk, *at, *ty))
                    .collect();
                if let [header] = headers[..] {
                    walk.follow(*ty, header, None, None);
                    name_header(
                        &mut self.names,
                        header,
                        &Variable { name: function.clone(), field: GO.step(way.clone()) },
                    );
                }
                let address_of = |offset: u64| {
                    let part = parts.iter().find(|(start, len, _)| {
                        offset >= *start && len.is_none_or(|len| offset - start < len)
                    })?;
                    Some(frame.span.end.wrapping_add_signed(part.2).wrapping_add(offset - part.0))
                };
                let size = walk.types[*ty].size;
                let whole = address_of(0).filter(|start| {
                    parts.iter().all(|it| address_of(it.0) == start.checked_add(it.0))
                        && address_of(size - 1).is_some()
                });
                if let Some(address) = whole {
                    let value = Typed { address, ty: *ty };
                    if goroutine.live.covers(Span::sized(address, size)) {
                        self.values
                            .entry(format!("{function}.{LOCALS}.{name}"))
                            .or_default()
                            .push(value);
                        places.push_back((value, function.clone(), way));
                    }
                    continue;
                }
                let mut leaves = Vec::new();
                if size <= goroutine.live.len() && !parts.is_empty() {
                    walk.types.leaves(Typed { address: 0, ty: *ty }, &mut |leaf| leaves.push(leaf));
                }
                for leaf in leaves {
                    let offset = leaf.address + pointer_offset(walk, leaf.ty);
                    let Some(holder) = address_of(offset).filter(|at| is_live(*at)) else {
                        continue;
                    };
                    let word = |index: u64| memory.word(address_of(leaf.address + 8 * index)?);
                    walk.follow(leaf.ty, word(0).unwrap_or(0), word(1), word(2));
                    let mut way = way.clone();
                    add_way(&walk.types, *ty, leaf.address, &mut way);
                    self.names
                        .entry(holder)
                        .or_insert(Variable { name: function.clone(), field: GO.step(way) });
                }
            }
        }
        name_all(walk, places, &is_live, &mut self.names);
    }

    /// The name of a global pointer, by DWARF or else by its symbol.
    pub fn take_global(&mut self, walk: &Walk<'_>, holder: Addr) -> Option<Variable> {
        let by_symbol = || {
            Some(Variable {
                name: walk.program.symbols.variable(holder)?.name,
                field: Step::default(),
            })
        };
        self.names.remove(&holder).or_else(by_symbol)
    }
}

fn pointer_offset(walk: &Walk<'_>, leaf: Ty) -> u64 {
    if matches!(walk.types[leaf].shape, Shape::Interface { .. }) { 8 } else { 0 }
}

fn read_locals(walk: &mut Walk<'_>, site: &Site) -> Vec<Local> {
    let program = walk.program;
    let info = program.symbols.debug_info(program.go.all_spans);
    let Some((info, bias)) = info.filter(|_| program.modules[0].text.contains(site.instruction))
    else {
        return Vec::new();
    };
    let next = site.instruction.wrapping_sub(bias);
    let locals =
        info.with(|dwarf| dwarf.locals(next.wrapping_sub(1))).into_iter().filter_map(|local| {
            // Before the call it may be said to be in a register, though it is in the frame too.
            let parts = [next.wrapping_sub(1), next]
                .map(|at| info.with(|dwarf| dwarf.parts_in_frame(program.memory(), &local, at)));
            let parts = parts.into_iter().rev().max_by_key(Vec::len)?;
            let ty = walk.types.declared(program, local.place)?;
            Some(Local {
                function: local.function,
                name: local.name.trim_start_matches('&').into(),
                ty,
                parts,
                headers: Vec::new(),
            })
        });
    let mut locals: Vec<Local> = locals.collect();
    place_by_size(&walk.types, site, &mut locals);
    locals.retain(|local| !local.parts.is_empty() || !local.headers.is_empty());
    locals
}

/// A pointer into its own frame has no place, since the compiler can work it out again. Its target is
/// known if it is the only nameless value there of that size.
fn place_by_size(types: &Types, site: &Site, locals: &mut [Local]) {
    let target = |local: &Local| match types[local.ty].shape {
        _ if !local.parts.is_empty() => None,
        Shape::Pointer(ty) if types[ty].has_pointers => Some((ty, types[ty].size)),
        Shape::Map(_) => Some((local.ty, maps::HEADER_SIZE)),
        _ => None,
    };
    let targets: Vec<_> = locals.iter().map(target).collect();
    let taken: Vec<i64> = locals.iter().flat_map(|local| &local.parts).map(|part| part.2).collect();
    for (local, (ty, size)) in
        locals.iter_mut().zip(&targets).filter_map(|(local, it)| Some((local, (*it)?)))
    {
        let objects =
            site.objects.iter().filter(|it| it.size == size && !taken.contains(&it.offset));
        let offsets: Vec<i64> = objects.map(|object| object.offset).collect();
        let rivals = || targets.iter().flatten().filter(|other| other.1 == size);
        match offsets[..] {
            // Their groups tell maps apart.
            _ if ty == local.ty
                && rivals().filter(|other| other.0 == ty).count() == 1
                && rivals().count() <= offsets.len() =>
            {
                local.headers = offsets
            }
            [only] if ty != local.ty && rivals().count() == 1 => {
                (local.ty, local.parts) = (ty, vec![(0, None, only)])
            }
            _ => {}
        }
    }
}

fn may_be_map(walk: &mut Walk<'_>, header: Addr, map: Ty) -> bool {
    let Shape::Map(group) = walk.types[map].shape else { return false };
    let by_size = |walk: &Walk<'_>| {
        let storage = Group::of(&walk.types, group)?.storage(walk.program.memory(), header);
        let groups = *storage.groups.first()?;
        Some(maps::fills(groups, walk.open(groups.start)?.contents))
    };
    walk.group_by_header(header).map_or_else(|| by_size(walk) == Some(true), |own| own == group)
}

fn name_header(names: &mut FxHashMap<Addr, Variable>, header: Addr, map: &Variable) {
    let words = (header..header.saturating_add(maps::HEADER_SIZE)).step_by(8);
    names.extend(words.map(|at| (at, map.clone())));
}

/// Names the pointers in values, and those in what they lead to outside the heap: the compiler puts
/// there what a literal makes at the start, and what does not outlive its frame.
fn name_all(
    walk: &mut Walk<'_>,
    mut places: VecDeque<Place>,
    is_root: &dyn Fn(Addr) -> bool,
    names: &mut FxHashMap<Addr, Variable>,
) {
    let (memory, mut seen) = (walk.program.memory(), FxHashSet::default());
    while let Some((value, name, way)) = places.pop_front() {
        let mut leaves = Vec::new();
        if way.len() <= LONGEST_WAY
            && seen.insert(value)
            && memory.bytes(value.address, walk.types[value.ty].size).is_some()
        {
            walk.types.leaves(value, &mut |leaf| leaves.push(leaf));
        }
        for leaf in leaves {
            let (word, holder) = (
                |index| memory.word_at(leaf.address, index),
                leaf.address + pointer_offset(walk, leaf.ty),
            );
            let pointer = memory.word(holder).unwrap_or(0);
            let is_outside = pointer != 0 && !walk.is_in_an_object(pointer);
            if pointer == 0 || !is_root(holder) || names.contains_key(&holder) {
                continue;
            }
            walk.follow(leaf.ty, word(0).unwrap_or(0), word(1), word(2));
            let mut way = way.clone();
            add_way(&walk.types, value.ty, leaf.address - value.address, &mut way);
            let variable = Variable { name: name.clone(), field: GO.step(way.clone()) };
            if is_outside && matches!(walk.types[leaf.ty].shape, Shape::Map(_)) {
                name_header(names, pointer, &variable);
            }
            names.insert(holder, variable);
            for (inner, segment) in
                behind(walk, leaf, pointer).into_iter().flatten().filter(|_| is_outside)
            {
                places.push_back((
                    inner,
                    name.clone(),
                    way.iter().cloned().chain(segment).collect(),
                ));
            }
        }
    }
}

/// The values that a pointer leads to, if they are outside the heap.
fn behind(
    walk: &mut Walk<'_>,
    leaf: Typed,
    pointer: Addr,
) -> Option<Vec<(Typed, Option<Segment>)>> {
    let memory = Some(walk.program.memory()).filter(|_| !walk.is_in_an_object(pointer))?;
    let at = |ty| Typed { address: pointer, ty };
    Some(match walk.types[leaf.ty].shape {
        Shape::Pointer(ty) => vec![(at(ty), None)],
        Shape::Slice(ty) => {
            let element = |index: u64| {
                (
                    at(ty).part(index.wrapping_mul(walk.types[ty].size), ty),
                    Some(Segment::Index(index)),
                )
            };
            (0..memory.word_at(leaf.address, 1)?.min(MOST_ELEMENTS)).map(element).collect()
        }
        Shape::Interface { has_methods } => {
            let own = walk.dynamic_type(memory.word(leaf.address)?, has_methods)?;
            match walk.types[own].shape {
                Shape::Pointer(ty) => vec![(at(ty), None)],
                _ if walk.types[own].is_direct => Vec::new(),
                _ => vec![(at(own), None)],
            }
        }
        Shape::Map(group) => {
            let first =
                memory.word_at(pointer, maps::STORAGE).filter(|at| !walk.is_in_an_object(*at))?;
            let group = Group::of(&walk.types, group)?;
            let entries = group.entries(memory, Span::sized(first, group.size));
            entries
                .flat_map(|(key, value)| {
                    [(key, Some(Segment::Member("<key>"))), (value, Some(Segment::AnyElement))]
                })
                .collect()
        }
        _ => Vec::new(),
    })
}
