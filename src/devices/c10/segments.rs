//! Puts the records of one device together as segments.

use std::collections::BTreeMap;

use super::record::Record;
use super::tables::Tables;
use crate::base::{Addr, Order, Span};
use crate::devices::{Device, DeviceBlock, DeviceState, Segment, Statistics};
use crate::dump::Dump;
use crate::heap::Heap;

/// The pages of an expandable segment, unless it says otherwise.
const SMALL_PAGE: u64 = 2 << 20;
const LARGE_PAGE: u64 = 20 << 20;
const LARGEST_EXPANDABLE_RECORD: u64 = 256;

/// The traceback is one of the first words of a record's tail. After its vtable comes a vector.
const TRACEBACK_WORDS: usize = 2;
const FRAME_SIZE: u64 = 16;

/// `None` if there are no records, or if they overlap.
pub(super) fn assemble(
    dump: &Dump,
    heap: &Heap,
    records: &BTreeMap<Addr, Record>,
    tables: &Tables,
    statistics: Statistics,
) -> Option<Device> {
    let mut sorted: Vec<&Record> = records.values().collect();
    sorted.order_by_key(|record| record.span.start);
    let number = sorted.first()?.device;
    let is_sound =
        |pair: &[&Record]| pair[0].span.end <= pair[1].span.start && pair[1].device == number;
    if !sorted.windows(2).all(is_sound) {
        return None;
    }
    let (mut segments, mut blocks) = (Vec::new(), Vec::new());
    let are_linked = |one: &&Record, next: &&Record| {
        one.neighbours[1] == next.address && one.span.end == next.span.start
    };
    for chain in sorted.chunk_by(are_linked) {
        // An expandable segment has more addresses than the device has memory.
        let is_expandable = chain.iter().any(|record| !record.is_mapped);
        let first = chain[0];
        let pages = is_expandable.then(|| (first.span.start, page_size(dump, heap, first)));
        let pool =
            heap.block_at(first.pool).and_then(|it| tables.private_pools.get(&it.span.start));
        for mapped in chain.split(|record| !record.is_mapped).filter(|it| !it.is_empty()) {
            segments.push(Segment {
                span: Span::new(mapped[0].span.start, mapped[mapped.len() - 1].span.end),
                blocks: blocks.len()..blocks.len() + mapped.len(),
                stream: first.stream,
                is_small: first.is_small,
                pool: pool.copied(),
                pages,
            });
            blocks.extend(mapped.iter().map(|record| block(dump, heap, record, tables)));
        }
    }
    Some(Device { number, name: format!("cuda:{number}"), segments, blocks, statistics })
}

fn block(dump: &Dump, heap: &Heap, record: &Record, tables: &Tables) -> DeviceBlock {
    let state = match record.is_allocated {
        true => DeviceState::Allocated,
        false if tables.pooled.contains(&record.address) => DeviceState::Free,
        false => DeviceState::Awaiting,
    };
    let frames = |(_, traceback): (Addr, Addr)| {
        let word = |index| dump.memory.word_at(traceback, index);
        dump.module_at(word(0)?)?;
        let (start, end) = (word(1)?, word(2)?);
        let vector = heap.block_at(start).filter(|it| !it.state.is_free() && start <= end)?.span;
        Some(Span::new(start, end))
            .filter(|it| vector.covers(*it) && it.len().is_multiple_of(FRAME_SIZE))
    };
    let frames = dump.memory.words(record.tail).take(TRACEBACK_WORDS).find_map(frames);
    DeviceBlock {
        span: record.span,
        requested: record.requested,
        state,
        record: record.address,
        frames: frames.unwrap_or_default(),
    }
}

/// An `ExpandableSegment` has its address, and then the size and the number of its pages in either order.
fn page_size(dump: &Dump, heap: &Heap, first: &Record) -> u64 {
    let told = |(_, pointer): (Addr, Addr)| {
        let segment =
            heap.block_at(pointer).filter(|it| it.span.len() <= LARGEST_EXPANDABLE_RECORD)?;
        let after =
            dump.memory.words(segment.span).skip_while(|(_, word)| *word != first.span.start);
        after
            .skip(1)
            .take(2)
            .map(|(_, word)| word)
            .find(|it| *it > 0 && it.is_multiple_of(SMALL_PAGE))
    };
    let usual = if first.is_small { SMALL_PAGE } else { LARGE_PAGE };
    dump.memory.words(first.tail).find_map(told).unwrap_or(usual)
}
