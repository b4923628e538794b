//! Puts together, for each copy of glibc, its arenas and the memory that they hold.

use std::collections::BTreeMap;

use super::arena::{self, MallocState};
use super::chunk::Chunks;
use super::heaps::{self, HeapInfo};
use super::segment::Segment;
use super::{main_heap, params};
use crate::base::{Addr, Order, Result, Span};
use crate::dump::Dump;

/// Where the module is unknown: how far from the main arena glibc's other variables may lie.
const DATA_REACH: u64 = 64 << 10;

pub struct Survey<'a> {
    pub chunks: Chunks<'a>,
    /// In address order. The main one is absent if the core lacks it.
    pub arenas: Vec<MallocState>,
    pub segments: Vec<Segment<'a>>,
    /// The address space into which heaps may grow.
    pub reservations: Vec<Span>,
    /// The first address that the main arena got.
    pub sbrk_base: Option<Addr>,
}

pub fn run(dump: &Dump) -> Result<Vec<Survey<'_>>> {
    let memory = &dump.memory;
    let mains = arena::main_arenas(dump)?;
    if mains.is_empty() && dump.truncation.is_none() {
        return Ok(Vec::new());
    }
    let mut rings: Vec<Vec<MallocState>> = mains.iter().map(|main| main.ring(memory)).collect();
    rings.resize(rings.len().max(1), Vec::new());
    let heaps = heaps::find(memory, &rings.concat());
    let greatest_size = heaps::greatest_size(memory, &heaps);
    let reservation = |heap: &HeapInfo| heap.reservation(memory, greatest_size);
    let mut claimed: Vec<Span> = heaps.iter().flat_map(|h| [h.span, reservation(h)]).collect();

    // An arena that no ring reaches goes with the first copy.
    let mut arenas = BTreeMap::<Addr, (usize, Option<MallocState>)>::new();
    for (copy, ring) in rings.iter().enumerate() {
        arenas.extend(ring.iter().map(|state| (state.address(), (copy, Some(state.clone())))));
    }
    for heap in &heaps {
        let state = MallocState::in_heap(memory, heap.arena);
        if state.is_some() || memory.word(heap.arena).is_none() && dump.truncation.is_some() {
            arenas.entry(heap.arena).or_insert((0, state));
        }
    }

    let mut surveys = Vec::new();
    for copy in 0..rings.len() {
        let states = arenas.values().filter(|(owner, _)| *owner == copy);
        let states: Vec<MallocState> = states.filter_map(|(_, state)| state.clone()).collect();
        let alignments = states
            .first()
            .map_or(vec![16, 2 * memory.word_size()], |state| vec![state.layout.alignment]);
        let mut chunks = Chunks::new(dump, alignments[0]);
        claimed = Span::merge(claimed);
        let (mut segments, mut sbrk_base) = (Vec::new(), None);
        if let Some(main) = mains.get(copy) {
            sbrk_base = params::find(dump, main).and_then(|params| params.sbrk_base);
            segments = main_heap::find(dump, chunks, main, sbrk_base, &claimed)?;
        } else {
            let salvage =
                |alignment| main_heap::salvage(dump, Chunks::new(dump, alignment), &claimed);
            segments.extend(alignments.into_iter().find_map(salvage));
            chunks = segments.first().map_or(chunks, |segment| segment.chunks);
        }
        claimed.extend(segments.iter().map(|segment| segment.span));
        let mut reservations = Vec::new();
        for heap in &heaps {
            if let Some((_, state)) = arenas.get(&heap.arena).filter(|(owner, _)| *owner == copy) {
                segments.push(heap.segment(chunks, state.as_ref()));
                reservations.push(reservation(heap));
            }
        }
        segments.order_by_key(|segment| segment.span);
        segments.dedup_by(|next, kept| next.span.start < kept.span.end);
        surveys.push(Survey { chunks, arenas: states, segments, reservations, sbrk_base });
    }
    surveys.retain(|survey| {
        !survey.segments.is_empty() || survey.main().is_some_and(|m| m.top.is_some())
    });
    Ok(surveys)
}

impl Survey<'_> {
    pub fn main(&self) -> Option<&MallocState> {
        self.arenas.iter().find(|arena| arena.is_main)
    }

    /// Where glibc keeps its variables.
    pub fn libc_data(&self, dump: &Dump) -> Vec<Span> {
        let Some(main) = self.main().map(MallocState::address) else { return Vec::new() };
        let near = Span::sized(main.saturating_sub(DATA_REACH), 2 * DATA_REACH);
        dump.module_at(main).map_or(vec![near], |module| module.data.clone())
    }
}
