//! The structures of CPython's `obmalloc.c`. They have not changed since 2.5; only sizes have.

use crate::base::{Addr, Span, align_up};
use crate::dump::{Memory, View};

/// The largest block, and the smallest pool.
pub const LARGEST_BLOCK: u64 = 512;
pub const SMALLEST_POOL: u64 = 4096;
const LARGEST_POOL: u64 = 64 << 10;
const POOLS_PER_ARENA: std::ops::RangeInclusive<u64> = 15..=1024;

/// `struct pool_header`.
#[derive(Clone, Copy, Debug)]
pub struct PoolHeader {
    pub used: u64,
    pub free_block: Addr,
    pub next: Addr,
    pub previous: Addr,
    pub arena_index: u64,
    pub size_class: u64,
    /// The offset of the first block that was never handed out, and that of the last that fits.
    pub next_offset: u64,
    pub max_next_offset: u64,
}

impl PoolHeader {
    fn size(word: u64) -> u64 {
        4 * word + 16
    }

    pub fn read(view: View<'_>, pool: Addr) -> Option<PoolHeader> {
        let word = view.word_size;
        view.slice(pool, PoolHeader::size(word))?;
        let link = |index: u64| view.word(pool + index * word);
        let number = |index: u64| view.u32(pool + 4 * word + 4 * index).map(u64::from);
        Some(PoolHeader {
            used: view.u32(pool)?.into(),
            free_block: link(1)?,
            next: link(2)?,
            previous: link(3)?,
            arena_index: number(0)?,
            size_class: number(1)?,
            next_offset: number(2)?,
            max_next_offset: number(3)?,
        })
    }
}

/// The sizes that a build chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub pool_size: u64,
    pub alignment: u64,
    /// Where a pool's first block starts.
    pub overhead: u64,
}

impl Geometry {
    /// A header holds its block size twice, which gives both sizes away.
    pub fn of(header: &PoolHeader, word: u64) -> Option<Geometry> {
        let pool_size = header.max_next_offset.next_power_of_two();
        let geometry = |alignment| Geometry {
            pool_size,
            alignment,
            overhead: align_up(PoolHeader::size(word), alignment),
        };
        let fits = |geometry: &Geometry| geometry.block_size(header).is_some();
        let found = [8, 16].map(geometry).into_iter().find(fits);
        found.filter(|_| (SMALLEST_POOL..=LARGEST_POOL).contains(&pool_size))
    }

    pub fn block_size(&self, header: &PoolHeader) -> Option<u64> {
        let size = (header.size_class + 1) * self.alignment;
        (size <= LARGEST_BLOCK && size + header.max_next_offset == self.pool_size).then_some(size)
    }

    pub fn size_classes(&self) -> u64 {
        LARGEST_BLOCK / self.alignment
    }
}

/// `struct arena_object`.
#[derive(Clone, Copy, Debug)]
pub struct ArenaObject {
    /// 0 while the entry has no arena.
    pub address: Addr,
    /// The first pool that was never used.
    pub uncarved: Addr,
    pub total_pools: u64,
    pub free_pools: Addr,
}

impl ArenaObject {
    pub fn address(array: Addr, index: u64, word: u64) -> Addr {
        array.saturating_add(index.saturating_mul(5 * word + 8))
    }

    pub fn read(memory: &Memory, array: Addr, index: u64) -> Option<ArenaObject> {
        let word = memory.word_size();
        let at = ArenaObject::address(array, index, word);
        let view = memory.around(at)?;
        view.slice(at, 3 * word + 8)?;
        Some(ArenaObject {
            address: view.word(at)?,
            uncarved: view.word(at + word)?,
            total_pools: view.u32(at + 2 * word + 4)?.into(),
            free_pools: view.word(at + 2 * word + 8)?,
        })
    }

    /// Whether it has an arena, or had one once.
    pub fn was_used(&self) -> bool {
        // An arena that is not aligned to a pool loses one.
        POOLS_PER_ARENA.contains(&self.total_pools)
            && self.total_pools.next_power_of_two() - self.total_pools <= 1
    }

    /// The memory of its pools, unless the entry makes no sense.
    pub fn pools(&self, geometry: &Geometry) -> Option<Span> {
        let start = align_up(self.address, geometry.pool_size);
        let end = start.checked_add(self.total_pools * geometry.pool_size)?;
        let is_sound = self.address != 0
            && self.was_used()
            && (start..=end).contains(&self.uncarved)
            && self.uncarved.is_multiple_of(geometry.pool_size);
        is_sound.then_some(Span::new(start, end))
    }

    /// All that was mapped or allocated for it.
    pub fn span(&self, geometry: &Geometry) -> Span {
        Span::sized(self.address, self.total_pools.next_power_of_two() * geometry.pool_size)
    }
}
