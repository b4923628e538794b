//! Types that need no variable: those in headers, in interfaces, and of maps whose groups have headers.

use rustc_hash::FxHashMap;

use super::maps::{self, map_name};
use super::masks::{PointerMasks, contents};
use super::program::Program;
use super::roles::Role;
use super::types::{Entry, Shape};
use super::walk::{TYPE_IN_TABLE, Walk};
use crate::allocators::Allocator;
use crate::base::{Addr, Result, parallel};
use crate::heap::{Heap, Shard};
use crate::runtimes::go::Masks;

/// Smaller words are numbers.
const LOWEST_ADDRESS: Addr = 1 << 16;

/// The descriptor and the value of the interface whose second word is at `holder`, if it is one.
fn interface_at(program: &Program, heap: &Heap, holder: Addr, value: Addr) -> Option<(Addr, Addr)> {
    let first = program.memory().word(holder.checked_sub(8)?).filter(|it| *it >= LOWEST_ADDRESS)?;
    let is_type = |at: &Addr| program.module_of_type(*at).is_some();
    // A table of methods starts with the interface's own type, where a descriptor has its size.
    let start = program.word(Some(first).filter(|at| heap.find(*at).is_none())?, 0)?;
    let descriptor = if is_type(&start) { program.word(first, TYPE_IN_TABLE)? } else { first };
    is_type(&descriptor).then_some((descriptor, value))
}

impl Walk<'_> {
    /// `holders` are the roots that have no type.
    pub fn discover(&mut self, masks: &PointerMasks, holders: &[Addr]) -> Result<()> {
        let (program, heap) = (self.program, self.heap);
        if program.go.layout.masks == Masks::InSpans {
            self.find_maps()?;
            let runs = heap.runs().iter().filter(|it| it.allocator == Allocator::Go);
            for block in runs
                .filter(|it| contents(program, it.run.block(0)).1.is_some())
                .flat_map(|it| it.blocks())
            {
                self.open(block.span.start).and_then(|open| self.claim_by_header(open, false));
                self.run()?;
            }
        }
        self.run_to_the_end()?;
        let in_roots = holders
            .iter()
            .filter_map(|at| interface_at(program, heap, *at, program.memory().word(*at)?));
        let in_objects = parallel::try_map(heap.shards(), |shard| {
            program.dump.context.check().map(|()| self.interfaces_in(masks, shard))
        })?;
        for (descriptor, value) in in_roots.chain(in_objects.into_iter().flatten()) {
            self.types.described(program, descriptor).inspect(|ty| self.follow_boxed(*ty, value));
            self.run()?;
        }
        self.run_to_the_end()
    }

    fn interfaces_in(&self, masks: &PointerMasks, shard: Shard<'_>) -> Vec<(Addr, Addr)> {
        let mut found = Vec::new();
        for block in shard.blocks() {
            if let Some((Role::Unknown | Role::Closure(_), true)) =
                self.roles.of(self.labels.type_of(block.id))
            {
                // The collector takes the first word of an interface for no pointer.
                let mut last = block.span.start - 8;
                masks.each(self.program, block.span, |holder, value| {
                    if std::mem::replace(&mut last, holder) != holder - 8
                        && self.open(value).is_some()
                    {
                        found.extend(interface_at(self.program, self.heap, holder, value));
                    }
                });
            }
        }
        found
    }

    fn find_maps(&mut self) -> Result<()> {
        let (program, memory, mut known) =
            (self.program, self.program.memory(), FxHashMap::default());
        let runs = self
            .heap
            .runs()
            .iter()
            .filter(|it| it.allocator == Allocator::Go && it.run.size(0) == maps::HEADER_SIZE);
        for header in runs.flat_map(|it| it.blocks()).map(|block| block.span.start) {
            let storage = self
                .open(header)
                .filter(|it| it.has_pointers)
                .and_then(|_| memory.word_at(header, maps::STORAGE));
            let through_table =
                storage.and_then(|it| memory.word_at(memory.word(it)?, maps::GROUPS));
            for groups in [storage, through_table].into_iter().flatten() {
                let descriptor = self
                    .open(groups)
                    .filter(|it| it.contents.start == groups)
                    .and_then(|it| it.descriptor);
                let Some(group) = descriptor.and_then(|it| self.types.described(program, it))
                else {
                    continue;
                };
                let map = *known.entry(group).or_insert_with(|| {
                    let name = map_name(&self.types[group].name)?;
                    Some(self.types.add(Entry {
                        name,
                        size: 8,
                        shape: Shape::Map(group),
                        has_pointers: true,
                        is_direct: true,
                    }))
                });
                map.inspect(|map| self.follow_map(header, *map, group));
                self.run()?;
            }
        }
        Ok(())
    }
}
