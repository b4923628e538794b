//! `Block`: the host's record of one block of a device.

use std::collections::BTreeMap;

use super::tables::{Pool, Tables, read_pool};
use crate::base::{Addr, Span};
use crate::dump::{Memory, View};
use crate::heap::Heap;

const DEVICE: u64 = 0;
const STREAM: u64 = 8;
/// Where its size may be. The other offsets count from there.
const SIZE_OFFSETS: std::ops::RangeInclusive<u64> = 48..=96;
const REQUESTED: u64 = 8;
const POOL: u64 = 16;
const POINTER: u64 = 24;
const IS_ALLOCATED: u64 = 32;
const IS_MAPPED: u64 = 33;
const PREVIOUS: u64 = 40;
const NEXT: u64 = 48;
const TAIL: u64 = 64;
const LONGEST: u64 = 256;

const ALIGNMENT: u64 = 256;
const ADDRESS_LIMIT: Addr = 1 << 57;
/// So many records vote for the layout.
const VOTERS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub address: Addr,
    pub device: u8,
    pub stream: Addr,
    pub span: Span,
    pub requested: u64,
    pub pool: Addr,
    pub is_small: bool,
    pub is_allocated: bool,
    pub is_mapped: bool,
    pub neighbours: [Addr; 2],
    /// The words that lead to its traceback and to its expandable segment.
    pub tail: Span,
}

impl Record {
    /// Those of one allocator, by their address on the host.
    pub fn read_all(
        memory: &Memory,
        heap: &Heap,
        allocator: Span,
        tables: &Tables,
    ) -> BTreeMap<Addr, Record> {
        let read = |address: Addr, size_offset: u64| {
            let block = heap.used_block_at(address)?;
            let is_own = |it: &Record| {
                let private = heap.block_at(it.pool).map(|pool| pool.span.start);
                allocator.contains(it.pool)
                    || private.is_some_and(|pool| tables.private_pools.contains_key(&pool))
            };
            let view = (block.span.start == address).then(|| memory.view(block.span))?;
            Record::read(memory, view, size_offset).filter(is_own)
        };
        let mut pending: Vec<Addr> = tables.pooled.iter().chain(&tables.active).copied().collect();
        let votes =
            |offset: &u64| pending.iter().filter_map(|at| read(*at, *offset)).take(VOTERS).count();
        let size_offset = SIZE_OFFSETS.step_by(8).max_by_key(votes).unwrap_or_default();
        let mut records = BTreeMap::new();
        while let Some(address) = pending.pop() {
            if !records.contains_key(&address)
                && let Some(record) = read(address, size_offset)
            {
                pending.extend(record.neighbours);
                records.insert(address, record);
            }
        }
        records
    }

    fn read(memory: &Memory, block: View<'_>, size_offset: u64) -> Option<Record> {
        let (base, end) = (block.start + size_offset, block.span().end);
        let (size, pointer) = (block.u64(base)?, block.u64(base + POINTER)?);
        let flag = |offset| block.u8(base + offset).filter(|it| *it <= 1).map(|it| it == 1);
        let is_sound = [size, pointer]
            .iter()
            .all(|it| (1..ADDRESS_LIMIT).contains(it) && it.is_multiple_of(ALIGNMENT));
        let pool = block.u64(base + POOL).filter(|_| is_sound && end - base <= LONGEST)?;
        let Pool { is_small, has_unmapped } = read_pool(memory, pool)?;
        Some(Record {
            address: block.start,
            device: block.u8(block.start + DEVICE)?,
            stream: block.u64(block.start + STREAM)?,
            span: Span::sized(pointer, size),
            requested: block.u64(base + REQUESTED)?,
            pool,
            is_small,
            is_allocated: flag(IS_ALLOCATED)?,
            is_mapped: !has_unmapped || flag(IS_MAPPED)?,
            neighbours: [block.u64(base + PREVIOUS)?, block.u64(base + NEXT)?],
            tail: Span::new((base + TAIL).min(end), end),
        })
    }
}
