//! Version 2: finds segments at their alignment, and the arenas from which they were taken.

use std::collections::BTreeMap;

use super::segment::{Contents, LAYOUTS, SEGMENT, Segment, SegmentPageLayout};
use super::slices::divide;
use super::{idle, page};
use crate::allocators::{Allocator, Arena, Instance, State, marking, statics, undecoded};
use crate::base::{Addr, Order, Result, Span, align_up};
use crate::dump::Dump;

/// So many segments vote on the layout.
const VOTERS: usize = 16;
/// Where `mi_heap_t` has `thread_delayed_free`: from 2.1.4, and before. The other holds no block.
const DELAYED_FREE: [u64; 2] = [8, 2840];
/// The least that is mapped for a thread's heap and the `mi_tld_t` that follows it.
const THREAD_DATA: u64 = 8192;
/// Where `mi_arena_t` has `start`: before 2.1.2, and since.
const ARENA_START: [u64; 2] = [8, 32];
/// From `start` in `mi_arena_t` to the end of its largest bitmaps.
const ARENA_DESCRIPTOR: u64 = 4096;

/// Address space that mimalloc reserved in one piece.
struct Reservation {
    span: Span,
    /// The parts that were ever used.
    dirty: Vec<Span>,
}

pub fn decode(dump: &Dump) -> Result<Vec<Instance>> {
    let copies = find_segments(dump)?;
    if copies.is_empty() {
        return Ok(Vec::new());
    }
    let mut reserved: Vec<Vec<Reservation>> = copies.iter().map(|_| Vec::new()).collect();
    for reservation in find_reservations(dump) {
        let is_inside = |segment: &Segment| reservation.span.contains(segment.span.start);
        let owner = copies.iter().position(|segments| segments.iter().any(is_inside));
        reserved[owner.unwrap_or(0)].push(reservation);
    }
    copies.iter().zip(&reserved).map(|(copy, reserved)| decode_copy(dump, copy, reserved)).collect()
}

/// The segments of each copy of mimalloc, in address order.
fn find_segments(dump: &Dump) -> Result<Vec<Vec<Segment>>> {
    let mut copies = BTreeMap::<u64, Vec<Segment>>::new();
    let mut next = 0;
    for mapping in dump.memory.mappings().iter().filter(|mapping| mapping.permissions.write) {
        next = align_up(next.max(mapping.span.start), SEGMENT);
        while next < mapping.span.end && dump.memory.around(next).is_some() {
            dump.context.check()?;
            let segment = Segment::read(&dump.memory, next);
            // A damaged size must not hide the segments that follow.
            let is_mapped =
                |segment: &Segment| dump.memory.mapping_at(segment.span.end - 1).is_some();
            let end = segment.filter(is_mapped).map_or(next + 1, |segment| segment.span.end);
            if let Some(segment) = segment {
                copies.entry(segment.cookie).or_default().push(segment);
            }
            let Some(following) = end.checked_next_multiple_of(SEGMENT) else { break };
            next = following;
        }
    }
    let mut copies: Vec<_> = copies.into_values().collect();
    copies.order_by_key(|segments| segments[0].span);
    Ok(copies)
}

/// An `mi_arena_t` lies in static data or in a page of its own.
fn find_reservations(dump: &Dump) -> Vec<Reservation> {
    let mut found = Vec::new();
    for module in &dump.modules {
        for data in &module.data {
            let starts = dump.memory.words(*data).filter(|(_, at)| *at != 0 && at % SEGMENT == 0);
            found.extend(starts.filter_map(|(field, _)| read_reservation(dump, field)));
        }
        let pages = statics::pointers(dump, module, dump.page_size() - 1);
        let fields = pages.iter().flat_map(|(_, page)| ARENA_START.map(|offset| page + offset));
        found.extend(fields.filter_map(|field| read_reservation(dump, field)));
    }
    found.order_by_key(|reservation| reservation.span);
    found.dedup_by(|next, kept| next.span.overlaps(kept.span));
    found
}

/// `field` holds `start`, which `block_count` and `field_count` follow.
fn read_reservation(dump: &Dump, field: Addr) -> Option<Reservation> {
    let memory = &dump.memory;
    let start = memory.word(field).filter(|start| start.is_multiple_of(SEGMENT))?;
    let blocks = memory.word_at(field, 1).filter(|blocks| (1..1 << 16).contains(blocks))?;
    memory.word_at(field, 2).filter(|fields| *fields == blocks.div_ceil(64))?;
    memory.mapping_at(start)?;
    let descriptor = Span::sized(field, ARENA_DESCRIPTOR);
    let dirty =
        (3..32).find_map(|n| memory.word_at(field, n).filter(|at| descriptor.contains(*at)))?;
    let span = Span::sized(start, blocks * SEGMENT);
    Some(Reservation { span, dirty: idle::marked(memory, dirty, span, SEGMENT) })
}

fn choose_layout(dump: &Dump, segments: &[Segment]) -> Option<&'static SegmentPageLayout> {
    let voters = || segments.iter().filter(|segment| segment.is_live).take(VOTERS);
    let tally = |layout| {
        let contents: Vec<Contents> = voters().map(|s| s.contents(&dump.memory, layout)).collect();
        let votes: usize = contents.iter().map(Contents::votes).sum();
        let all: usize = contents.iter().map(|c| c.pages.len() + c.unsound.len()).sum();
        (all == 0 || 2 * votes > all).then_some((votes, layout))
    };
    LAYOUTS.iter().rev().filter_map(tally).max_by_key(|(votes, _)| *votes).map(|(_, layout)| layout)
}

fn decode_copy(dump: &Dump, segments: &[Segment], reserved: &[Reservation]) -> Result<Instance> {
    let memory = &dump.memory;
    let spans: Vec<Span> = segments.iter().map(|segment| segment.span).collect();
    let whole = Span::merge(reserved.iter().map(|r| r.span).chain(spans.clone()).collect());
    let give_up = |problem| Ok(undecoded::instance(Allocator::Mimalloc, problem, whole.clone()));
    let Some(layout) = choose_layout(dump, segments) else {
        return give_up("its segments are of version 2, but their pages fit no known layout");
    };
    let contents: Vec<Contents> = segments.iter().map(|s| s.contents(memory, layout)).collect();
    let pages: Vec<_> = contents.iter().flat_map(|contents| &contents.pages).copied().collect();
    let Some((runs, caveats)) = page::decode_all(dump, &pages)? else {
        return give_up("its free lists are encrypted, as in a secure or debug build");
    };
    let mut instance = Instance { runs, caveats, ..Instance::new(Allocator::Mimalloc) };
    instance.facts.push(format!(
        "The mimalloc whose first segment is at {:#x} has pages laid out as in {}.",
        spans[0].start, layout.name
    ));
    let heaps = contents.iter().flat_map(|contents| &contents.heaps);
    let mut metadata = read_heaps(dump, heaps.copied().collect(), &mut instance);
    let (mut occupied, mut unsound) = (Vec::new(), Vec::new());
    let mut retain = |span, arena| {
        let retained = idle::retained(memory, span, arena);
        occupied.extend(retained.iter().map(|run| run.span()));
        instance.runs.extend(retained);
    };
    for (segment, contents) in segments.iter().zip(&contents) {
        contents.idle.iter().for_each(|span| retain(*span, segment.span.start));
        metadata.push(segment.header());
        unsound.extend(&contents.unsound);
    }
    let dirty = reserved.iter().flat_map(|reservation| &reservation.dirty);
    dirty.flat_map(|dirty| dirty.subtract(&spans)).for_each(|span| retain(span, 0));
    occupied.extend(contents.iter().flat_map(|contents| &contents.occupied));
    instance.caveats.extend(page::unsound(unsound.len()));
    instance.arenas = spans.iter().map(|span| Arena::of(span.start, vec![*span])).collect();
    divide(&mut instance, &whole, occupied, metadata, unsound);
    Ok(instance)
}

/// Frees the blocks that other threads handed to each heap. Returns what is mapped for the heaps.
fn read_heaps(dump: &Dump, mut heaps: Vec<Addr>, instance: &mut Instance) -> Vec<Span> {
    heaps.sort_unstable();
    heaps.dedup();
    let mut mapped = Vec::new();
    for heap in heaps.into_iter().filter(|heap| *heap != 0) {
        for head in DELAYED_FREE.iter().filter_map(|at| dump.memory.word(heap.checked_add(*at)?)) {
            // Damage shows in the pages' own lists; here it cannot be told from the wrong offset.
            marking::mark_list(&dump.memory, &mut instance.runs, heap, head, State::Free).ok();
        }
        let data = Span::sized(heap, THREAD_DATA);
        if marking::state_at(&mut instance.runs, heap).is_some() {
            instance.bookkeeping.push(heap);
        } else if heap.is_multiple_of(dump.page_size())
            && dump.memory.word(heap).is_some_and(|tld| Span::sized(heap, 4096).contains(tld))
        {
            mapped.push(data);
        }
    }
    mapped
}
