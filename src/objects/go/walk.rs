//! Carries types along pointers, from variables, headers and interfaces. It changes no edge.
//!
//! A value claims a block only if the block has just the size class that Go would have chosen for it.
//! Other pointers may lead into the middle of something, so they wait until no better one is left.

use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::Function;
use super::maps::{self, Group};
use super::masks::contents;
use super::open::Open;
use super::program::Program;
use super::roles::{Role, Roles};
use super::types::{Shape, Types};
use crate::base::{Addr, Result, Span};
use crate::declared::{Ty, Typed};
use crate::heap::{AllocId, Heap};
use crate::objects::Labels;

/// The length of a slice is kept if its block has this size.
const SMALLEST_MEASURED: u64 = 256;
/// Indexes of words in a channel, which starts with the number of its elements.
pub const CHANNEL_ROOM: u64 = 1;
pub const CHANNEL_BUFFER: u64 = 2;
/// An interface with methods points at a table, which has the type of its value here.
pub const TYPE_IN_TABLE: u64 = 8;
const CHECK_EVERY: usize = 1 << 16;

pub struct Walk<'a> {
    pub program: &'a Program,
    pub heap: &'a Heap,
    pub labels: &'a mut Labels,
    pub types: Types,
    pub roles: Roles,
    /// That of the first slice that showed each larger array.
    pub lengths: FxHashMap<AllocId, u64>,
    /// Values side by side, whose pointers are still to be followed.
    pending: Vec<(Typed, u64)>,
    /// The same, for those that claimed nothing.
    waiting: Vec<(Typed, u64)>,
    /// Blocks without pointers that something shows a part of.
    partly_shown: Vec<(Addr, Role)>,
    passed: FxHashSet<Typed>,
    /// By the first word of an interface, and by the code of a closure.
    dynamic: FxHashMap<Addr, Option<Ty>>,
    closures: FxHashMap<Addr, Option<Ty>>,
}

impl<'a> Walk<'a> {
    pub fn new(
        program: &'a Program,
        heap: &'a Heap,
        labels: &'a mut Labels,
        roles: Roles,
    ) -> Walk<'a> {
        let (lengths, pending, waiting, partly_shown, passed, dynamic, closures) =
            Default::default();
        let types = Types::new();
        Walk {
            program,
            heap,
            labels,
            types,
            roles,
            lengths,
            pending,
            waiting,
            partly_shown,
            passed,
            dynamic,
            closures,
        }
    }

    #[inline(always)]
    pub fn open(&self, pointer: Addr) -> Option<Open> {
        let block = self.heap.block_at(pointer)?;
        let (Role::Unknown, has_pointers) = self.roles.of(self.labels.type_of(block.id))? else {
            return None;
        };
        let (contents, descriptor) =
            if has_pointers { contents(self.program, block.span) } else { (block.span, None) };
        Some(Open { block, has_pointers, contents, descriptor })
    }

    #[inline]
    pub fn claim(&mut self, open: Open, role: Role) {
        let label = self.roles.label(self.labels, &self.types, role, open.has_pointers);
        self.labels.set(open.block.id, label);
        let (ty, most) = match role {
            _ if !open.has_pointers => return,
            Role::One(ty) | Role::Closure(ty) => (ty, 1),
            Role::Array(ty) | Role::Buffer(ty) => (ty, u64::MAX),
            _ => return,
        };
        let count = most.min(open.contents.len() / self.types[ty].size.max(1));
        self.pending.push((Typed { address: open.contents.start, ty }, count));
    }

    /// By the type in its header, if it has one.
    pub fn claim_by_header(&mut self, open: Open, is_array: bool) -> Option<()> {
        let ty = self.types.described(self.program, open.descriptor?)?;
        match Group::of(&self.types, ty).filter(|_| maps::is_group(&self.types[ty].name)) {
            Some(group) => self.add_entries(group, ty, open.contents),
            None if is_array || !open.fits(self.types[ty].size) => {
                self.claim(open, Role::Array(ty))
            }
            None => self.claim(open, Role::One(ty)),
        }
        Some(())
    }

    /// Follows the surer pointers as far as they lead.
    pub fn run(&mut self) -> Result<()> {
        let (memory, mut leaves, mut done) = (self.program.memory(), Vec::new(), 0);
        while let Some((first, count)) = self.pending.pop() {
            let size = self.types[first.ty].size.max(1);
            let view = memory.view(Span::sized(first.address, size.saturating_mul(count)));
            let count = view.span().len() / size;
            // A part at a time, so that little is pending.
            let now = count.min(1024);
            self.pending
                .extend((now < count).then(|| (first.part(now * size, first.ty), count - now)));
            (0..now).for_each(|at| {
                self.types.leaves(first.part(at * size, first.ty), &mut |it| leaves.push(it))
            });
            for leaf in leaves.drain(..) {
                let word = |index: u64| view.u64(leaf.address.wrapping_add(8 * index));
                self.follow(leaf.ty, word(0).unwrap_or(0), word(1), word(2));
            }
            done += 1;
            if done % CHECK_EVERY == 0 {
                self.program.dump.context.check()?;
            }
        }
        Ok(())
    }

    /// Then the others.
    pub fn run_to_the_end(&mut self) -> Result<()> {
        self.run()?;
        while let Some((value, count)) = self.waiting.pop() {
            let is_typed =
                self.open(value.address).is_none() && self.is_in_an_object(value.address);
            if !is_typed && self.passed.insert(value) {
                self.pending.push((value, count));
                self.run()?;
            }
        }
        for (address, role) in std::mem::take(&mut self.partly_shown) {
            self.open(address).inspect(|open| self.claim(*open, role));
        }
        Ok(())
    }

    /// Rather than in a stack or among the variables.
    pub fn is_in_an_object(&self, address: Addr) -> bool {
        let role = self.heap.find(address).map(|id| self.roles.of(self.labels.type_of(id)));
        role.map_or(!self.program.is_variable(address), |role| {
            !matches!(role, Some((Role::Stack, _)))
        })
    }

    /// A value with a pointer, by its words. Those of a local may not all be known.
    #[inline]
    pub fn follow(&mut self, ty: Ty, first: Addr, second: Option<u64>, third: Option<u64>) {
        match self.types[ty].shape {
            _ if first == 0 => {}
            Shape::Pointer(target) => self.follow_pointer(first, target),
            Shape::Slice(element) => {
                self.follow_slice(Typed { address: first, ty: element }, second, third)
            }
            Shape::String => match self.open(first).filter(|open| !open.has_pointers) {
                Some(open) if second.is_some_and(|len| open.fits(len)) => {
                    self.claim(open, Role::Text)
                }
                Some(_) => self.partly_shown.push((first, Role::Text)),
                None => {}
            },
            Shape::Interface { has_methods } => {
                let own = self.dynamic_type(first, has_methods);
                own.zip(second).inspect(|(own, data)| self.follow_boxed(*own, *data));
            }
            Shape::Map(group) => self.follow_map(first, ty, group),
            Shape::Channel(element) => self.follow_channel(first, ty, element),
            Shape::Function => self.follow_closure(first),
            _ => {}
        }
    }

    pub fn dynamic_type(&mut self, word: Addr, has_methods: bool) -> Option<Ty> {
        *self.dynamic.entry(word).or_insert_with(|| {
            let descriptor =
                if has_methods { self.program.word(word, TYPE_IN_TABLE)? } else { word };
            self.types.described(self.program, descriptor)
        })
    }

    /// The second word of an interface.
    pub fn follow_boxed(&mut self, ty: Ty, data: Addr) {
        let mut only = None;
        match self.types[ty].is_direct && self.types[ty].size == 8 {
            true => self.types.leaves(Typed { address: 0, ty }, &mut |leaf| only = Some(leaf.ty)),
            false => self.follow_pointer(data, ty),
        }
        only.inspect(|leaf| self.follow(*leaf, data, None, None));
    }

    #[inline(always)]
    fn follow_pointer(&mut self, pointer: Addr, ty: Ty) {
        let (size, has_pointers) = (self.types[ty].size, self.types[ty].has_pointers);
        match self.open(pointer).filter(|_| size > 0) {
            Some(open)
                if open.descriptor.is_some() && self.claim_by_header(open, false).is_some() => {}
            Some(open)
                if open.has_pointers == has_pointers
                    && open.fits(size)
                    && (pointer == open.contents.start || open.is_shared()) =>
            {
                self.claim(open, Role::One(ty))
            }
            open => self.wait(open, Typed { address: pointer, ty }, 1),
        }
    }

    fn follow_slice(&mut self, first: Typed, len: Option<u64>, room: Option<u64>) {
        let (size, has_pointers) = (self.types[first.ty].size, self.types[first.ty].has_pointers);
        let open = self.open(first.address).filter(|_| size > 0 && room != Some(0));
        let Some(open) = open.filter(|it| it.contents.contains(first.address)) else {
            return self.wait(None, first, len.unwrap_or(0));
        };
        let skipped = first.address - open.contents.start;
        let fills =
            room.is_none_or(|room| open.fits(room.saturating_mul(size).saturating_add(skipped)));
        if self.claim_by_header(open, true).is_some() {
        } else if open.has_pointers == has_pointers && skipped.is_multiple_of(size) && fills {
            self.claim(open, Role::Array(first.ty));
        } else if !open.has_pointers && !has_pointers {
            return self.partly_shown.push((first.address, Role::Array(first.ty)));
        } else {
            return self.wait(Some(open), first, len.unwrap_or(0));
        }
        self.lengths.extend(
            len.filter(|_| open.contents.len() >= SMALLEST_MEASURED)
                .map(|len| (open.block.id, len)),
        );
    }

    #[inline]
    fn wait(&mut self, open: Option<Open>, first: Typed, count: u64) {
        let entry = &self.types[first.ty];
        let bounds = match open {
            _ if !entry.has_pointers => return,
            Some(open) => open.contents,
            None if self.is_in_an_object(first.address) => return,
            None => Span::new(first.address, Addr::MAX),
        };
        let room = bounds.end.saturating_sub(first.address) / entry.size.max(1);
        self.waiting.extend((count.min(room) > 0).then_some((first, count.min(room))));
    }

    /// The type of a map's groups, if those have it in their header.
    pub fn group_by_header(&mut self, header: Addr) -> Option<Ty> {
        let memory = self.program.memory();
        let storage = memory.word_at(header, maps::STORAGE)?;
        let through_table =
            memory.word(storage).and_then(|table| memory.word_at(table, maps::GROUPS));
        [storage].into_iter().chain(through_table).find_map(|groups| {
            let descriptor =
                self.open(groups).filter(|it| it.contents.start == groups)?.descriptor?;
            let ty = self.types.described(self.program, descriptor)?;
            maps::is_group(&self.types[ty].name).then_some(ty)
        })
    }

    fn follow_map(&mut self, header: Addr, ty: Ty, of_group: Ty) {
        let Some(group) = Group::of(&self.types, of_group) else { return };
        match self.open(header) {
            Some(open) if open.block.span == Span::sized(header, maps::HEADER_SIZE) => {
                self.claim(open, Role::Map(ty))
            }
            None if !self.is_in_an_object(header)
                && self.passed.insert(Typed { address: header, ty }) => {}
            _ => return,
        }
        let storage = group.storage(self.program.memory(), header);
        // A header outside the heap may be no map's at all.
        let first =
            storage.groups.first().and_then(|groups| Some((*groups, self.open(groups.start)?)));
        if first.is_some_and(|(groups, open)| !maps::fills(groups, open.contents)) {
            return;
        }
        for table in storage.tables {
            self.open(table).inspect(|open| self.claim(*open, Role::MapTable(of_group)));
        }
        storage.groups.into_iter().for_each(|groups| self.add_entries(group, of_group, groups));
    }

    fn add_entries(&mut self, group: Group, ty: Ty, mut groups: Span) {
        match self.open(groups.start) {
            Some(open) => {
                self.claim(open, Role::Entries(ty));
                // Spare buckets for overflow follow the others.
                groups = open.contents;
            }
            None if self.is_in_an_object(groups.start) => return,
            None => {}
        }
        for (key, value) in group.entries(self.program.memory(), groups) {
            let parts = [key, value].into_iter().filter(|it| self.types[it.ty].has_pointers);
            self.pending.extend(parts.map(|it| (it, 1)));
        }
    }

    fn follow_channel(&mut self, header: Addr, ty: Ty, element: Ty) {
        let Some(open) = self.open(header).filter(|open| open.contents.start == header) else {
            return;
        };
        self.claim(open, Role::Channel(ty));
        let buffer =
            self.program.memory().word_at(header, CHANNEL_BUFFER).and_then(|at| self.open(at));
        buffer.inspect(|buffer| self.claim(*buffer, Role::Buffer(element)));
    }

    fn follow_closure(&mut self, address: Addr) {
        let (program, Some(open)) = (self.program, self.open(address)) else { return };
        let code = program.memory().word(address).unwrap_or(0);
        let ty = *self.closures.entry(code).or_insert_with(|| {
            let name = Function::at(program, code).filter(|it| it.entry == code)?.name()?;
            let info = program.symbols.debug_info(program.go.all_spans);
            let captured =
                info.map(|(info, bias)| info.with(|dwarf| dwarf.captured(code.wrapping_sub(bias))));
            Some(self.types.add_struct(
                program,
                format!("closure {name}"),
                captured.unwrap_or_default(),
            ))
        });
        ty.filter(|_| open.contents.start == address)
            .inspect(|ty| self.claim(open, Role::Closure(*ty)));
    }
}
