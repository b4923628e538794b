//! Types that need no variable: those in headers, interfaces and channels, and those of bytes.

use rustc_hash::FxHashMap;

use super::maps::{self, map_name};
use super::masks::{PointerMasks, contents};
use super::program::Program;
use super::roles::Role;
use super::types::{Entry, Shape, Types, kind};
use super::walk::{CHANNEL_BUFFER, CHANNEL_ROOM, TYPE_IN_TABLE, Walk};
use crate::allocators::Allocator;
use crate::base::{Addr, Result, Span, parallel};
use crate::declared::Ty;
use crate::heap::{Heap, Shard};
use crate::objects::Evidence;
use crate::runtimes::go::Masks;

/// Smaller words are numbers.
const LOWEST_ADDRESS: Addr = 1 << 16;

const CHANNEL_SIZES: [u64; 2] = [96, 112];
const CHANNEL_ELEMENT_SIZE: u64 = 24;
/// The index of the word with the type of its elements: up to 1.22, and after.
const CHANNEL_TYPES: [u64; 2] = [4, 5];

/// The number after a pointer to fewer could be anything.
const FEWEST_BYTES: u64 = 32;

/// What the words around a pointer of no known type look like.
enum Sighting {
    Interface {
        descriptor: Addr,
        value: Addr,
    },
    /// A string or a slice, whose length is the size of its block.
    Bytes {
        start: Addr,
        is_slice: bool,
    },
}

/// The descriptor in the interface whose second word is at `holder`, if it is one.
fn type_before(program: &Program, heap: &Heap, holder: Addr) -> Option<Addr> {
    let first = program.memory().word(holder.checked_sub(8)?).filter(|it| *it >= LOWEST_ADDRESS)?;
    let is_type = |at: &Addr| program.module_of_type(*at).is_some();
    // A table of methods starts with the interface's own type, where a descriptor has its size.
    let start = program.word(Some(first).filter(|at| heap.find(*at).is_none())?, 0)?;
    let descriptor = if is_type(&start) { program.word(first, TYPE_IN_TABLE)? } else { first };
    is_type(&descriptor).then_some(descriptor)
}

impl Walk<'_> {
    /// `holders` are the roots that have no type.
    pub fn discover(&mut self, masks: &PointerMasks, holders: &[Addr]) -> Result<()> {
        let (program, heap) = (self.program, self.heap);
        self.find_containers(holders)?;
        if program.go.layout.masks == Masks::InSpans {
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
        let in_roots =
            holders.iter().filter_map(|at| self.sighting(*at, program.memory().word(*at)?, true));
        let in_roots: Vec<Sighting> = in_roots.collect();
        let in_objects = parallel::try_map(heap.shards(), |shard| {
            program.dump.context.check().map(|()| self.sightings_in(masks, shard))
        })?;
        let found: Vec<Sighting> =
            in_roots.into_iter().chain(in_objects.into_iter().flatten()).collect();
        for sighting in &found {
            if let Sighting::Interface { descriptor, value } = *sighting {
                self.types
                    .described(program, descriptor)
                    .inspect(|ty| self.follow_boxed(*ty, value));
                self.run()?;
            }
        }
        self.run_to_the_end()?;
        let byte = self.types.add(Entry {
            name: "uint8".into(),
            size: 1,
            shape: Shape::Scalar(kind::BYTE),
            ..Entry::default()
        });
        self.roles.evidence = Evidence::Shape;
        for sighting in found {
            if let Sighting::Bytes { start, is_slice } = sighting {
                self.open(start).inspect(|open| {
                    self.claim(*open, if is_slice { Role::Array(byte) } else { Role::Text })
                });
            }
        }
        Ok(())
    }

    /// `follows_a_number` is false if the word before `holder` is a pointer, which an interface's first
    /// word is not to the collector.
    fn sighting(&self, holder: Addr, pointer: Addr, follows_a_number: bool) -> Option<Sighting> {
        let open = self.open(pointer)?;
        let descriptor =
            follows_a_number.then(|| type_before(self.program, self.heap, holder)).flatten();
        let bytes = || {
            let word = |index| self.program.memory().word_at(holder, index);
            let is_whole = !open.has_pointers
                && open.contents.start == pointer
                && open.contents.len() >= FEWEST_BYTES;
            let is_slice = word(1) <= word(2) && open.fits(word(2)?);
            (is_whole && (is_slice || open.fits(word(1)?)))
                .then_some(Sighting::Bytes { start: pointer, is_slice })
        };
        descriptor
            .map(|descriptor| Sighting::Interface { descriptor, value: pointer })
            .or_else(bytes)
    }

    fn sightings_in(&self, masks: &PointerMasks, shard: Shard<'_>) -> Vec<Sighting> {
        let mut found = Vec::new();
        for block in shard.blocks() {
            if let Some((Role::Unknown | Role::Closure(_), true)) =
                self.roles.of(self.labels.type_of(block.id))
            {
                let mut last = block.span.start.wrapping_sub(8);
                masks.each(self.program, block.span, |holder, value| {
                    found.extend(self.sighting(
                        holder,
                        value,
                        std::mem::replace(&mut last, holder) != holder.wrapping_sub(8),
                    ));
                });
            }
        }
        found
    }

    /// The headers of maps and of channels with pointers each have a size of their own.
    fn find_containers(&mut self, holders: &[Addr]) -> Result<()> {
        let mut known = FxHashMap::default();
        let mut container = |types: &mut Types, part: Ty, is_map: bool| {
            *known.entry((part, is_map)).or_insert_with(|| {
                let (name, shape) = match is_map {
                    true => (map_name(&types[part].name), Shape::Map(part)),
                    false => (format!("chan {}", types[part].name), Shape::Channel(part)),
                };
                types.add(Entry { name, size: 8, shape, has_pointers: true, is_direct: true })
            })
        };
        let runs = self.heap.runs().iter().filter(|it| {
            it.allocator == Allocator::Go
                && (it.run.size(0) == maps::HEADER_SIZE || CHANNEL_SIZES.contains(&it.run.size(0)))
        });
        let in_frames = holders
            .iter()
            .map(|at| Span::sized(at.wrapping_sub(8 * maps::STORAGE), maps::HEADER_SIZE));
        for header in in_frames.chain(runs.flat_map(|it| it.blocks()).map(|block| block.span)) {
            let (at, is_map) = (header.start, header.len() == maps::HEADER_SIZE);
            if !self.open(at).map_or(!self.is_in_an_object(at), |it| it.has_pointers) {
                continue;
            }
            if let Some(part) =
                if is_map { self.group_by_header(at) } else { self.element_of_channel(at) }
            {
                let ty = container(&mut self.types, part, is_map);
                self.follow(ty, at, None, None);
                self.run()?;
            }
        }
        Ok(())
    }

    fn element_of_channel(&mut self, header: Addr) -> Option<Ty> {
        let (program, memory) = (self.program, self.program.memory());
        let mut words = CHANNEL_TYPES.into_iter().filter_map(|index| memory.word_at(header, index));
        let ty = self
            .types
            .described(program, words.find(|it| program.module_of_type(*it).is_some())?)?;
        let has_size = u64::from(memory.u16(header + CHANNEL_ELEMENT_SIZE)?) == self.types[ty].size;
        let has_buffer = self.heap.find(memory.word_at(header, CHANNEL_BUFFER)?).is_some();
        (has_size && has_buffer && memory.word(header) <= memory.word_at(header, CHANNEL_ROOM))
            .then_some(ty)
    }
}
