//! All writable memory, in parts that add up.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use rayon::prelude::*;

use super::{Row, Table, sizes};
use crate::allocators::{Allocator, Role};
use crate::base::{Result, Span, Totals, align_down, align_up, cancel};
use crate::dump::{Dump, Fault};
use crate::graph::{Ownership, Tier};
use crate::heap::{Shard, Usage};
use crate::objects::Scene;

/// Blocks or ranges, with the bytes of theirs that lie in pages of nothing but zeros.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub totals: Totals,
    pub untouched: u64,
}

impl Share {
    pub fn touched(self) -> u64 {
        self.totals.bytes.saturating_sub(self.untouched)
    }

    fn of(dump: &Dump, span: Span) -> Share {
        let untouched = if span.len() < dump.page_size() { 0 } else { untouched(dump, span) };
        Share { totals: Totals::one(span.len()), untouched }
    }
}

impl Add for Share {
    type Output = Share;

    fn add(self, other: Share) -> Share {
        let untouched = self.untouched.saturating_add(other.untouched);
        Share { totals: self.totals + other.totals, untouched }
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Share) {
        *self = *self + other;
    }
}

impl Sum for Share {
    fn sum<I: Iterator<Item = Share>>(shares: I) -> Share {
        shares.fold(Share::default(), Add::add)
    }
}

/// Whether a page holds only zeros.
pub fn is_blank(page: &[u8]) -> bool {
    static ZEROS: [u8; 0x10000] = [0; 0x10000];
    ZEROS.starts_with(page)
}

/// The bytes of the whole pages in `span` that were never written, or that hold only zeros.
pub fn untouched(dump: &Dump, span: Span) -> u64 {
    let page = dump.page_size();
    let span = Span::new(align_up(span.start, page), align_down(span.end, page));
    let pages = dump.memory.pieces(span).flat_map(|piece| piece.bytes.chunks(page as usize));
    let written: usize = pages.filter(|p| !is_blank(p)).map(<[u8]>::len).sum();
    // A file's pages and what truncation lost are absent for other reasons.
    let absent = dump.memory.mappings_in(span).map(|mapping| {
        let part = mapping.span.intersect(span);
        let is_lost = dump
            .memory
            .fault(part.end.saturating_sub(1))
            .is_some_and(|fault| fault == Fault::Truncated || dump.file_at(part.start).is_some());
        if is_lost { part.len() - dump.memory.view(part).span().len() } else { 0 }
    });
    span.len().saturating_sub(absent.sum::<u64>().saturating_add(written as u64))
}

/// The anonymous writable bytes that the core describes but does not hold. They count as untouched,
/// which most are, but `MADV_DONTDUMP` looks the same.
fn left_out(dump: &Dump) -> u64 {
    let mappings = dump.memory.mappings().iter();
    let anonymous =
        mappings.filter(|at| at.permissions.write && dump.file_at(at.span.start).is_none());
    anonymous.map(|at| at.span.len().saturating_sub(at.dumped)).fold(0, u64::saturating_add)
}

/// The blocks of the heap.
#[derive(Clone, Debug)]
pub struct Blocks {
    pub live: Share,
    pub leaked: Share,
    pub garbage: Share,
    /// In the order of [`Allocator::ALL`].
    pub used_by: [Totals; Allocator::ALL.len()],
    pub free_in: [Share; Allocator::ALL.len()],
    /// Used and free blocks by [`sizes::class_of`].
    pub by_size: Vec<[Totals; 2]>,
}

impl Blocks {
    fn empty() -> Blocks {
        let (live, leaked, garbage, used_by, free_in) = Default::default();
        let by_size = vec![Default::default(); sizes::CLASSES];
        Blocks { live, leaked, garbage, used_by, free_in, by_size }
    }

    fn new(scene: &Scene, ownership: &Ownership) -> Result<Blocks> {
        let shards = scene.heap.shards().into_par_iter();
        let parts = shards.try_fold(Blocks::empty, |blocks, shard| {
            cancel::check().map(|()| blocks.add_shard(&scene.dump, shard))
        });
        let mut blocks = parts.try_reduce(Blocks::empty, |a, b| Ok(a.merge(b)))?;
        let measure = |tier| -> Share {
            ownership
                .blocks_in(tier)
                .map(|id| Share::of(&scene.dump, scene.heap.block(id).span))
                .sum()
        };
        (blocks.leaked, blocks.garbage) = (measure(Tier::Leaked), measure(Tier::Garbage));
        let (live, dead) = (&mut blocks.live, blocks.leaked + blocks.garbage);
        live.totals.count -= dead.totals.count;
        live.totals.bytes -= dead.totals.bytes;
        live.untouched -= dead.untouched;
        Ok(blocks)
    }

    /// It takes all used blocks for live.
    fn add_shard(mut self, dump: &Dump, shard: Shard<'_>) -> Blocks {
        let page = dump.page_size();
        for placed in shard.runs {
            let (run, allocator) = (&placed.run, placed.allocator as usize);
            let mut shares = [false, true].map(|is_free| {
                let (count, bytes) = run.measure(|state| state.is_free() == is_free);
                Share { totals: Totals { count, bytes }, untouched: 0 }
            });
            for (index, state) in run.states.iter().enumerate() {
                let (span, side) = (run.block(index), usize::from(state.is_free()));
                self.by_size[sizes::class_of(span.len())][side] += Totals::one(span.len());
                if span.len() >= page {
                    shares[side].untouched += untouched(dump, span);
                }
            }
            let [used, free] = shares;
            self.live += used;
            self.used_by[allocator] += used.totals;
            self.free_in[allocator] += free;
        }
        self
    }

    fn merge(mut self, other: Blocks) -> Blocks {
        self.live += other.live;
        self.used_by.iter_mut().zip(other.used_by).for_each(|(sum, part)| *sum += part);
        self.free_in.iter_mut().zip(other.free_in).for_each(|(sum, part)| *sum += part);
        let sizes = self.by_size.as_flattened_mut().iter_mut().zip(other.by_size.as_flattened());
        sizes.for_each(|(sum, part)| *sum += *part);
        self
    }

    pub fn used(&self) -> Share {
        self.live + self.leaked + self.garbage
    }

    pub fn free(&self) -> Share {
        self.free_in.into_iter().sum()
    }
}

/// A line of the tree of memory. If it has parts, they add up to it.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub share: Share,
    pub parts: Vec<Part>,
}

impl Part {
    pub const MAPPINGS: &str = "other mappings";

    fn leaf(name: impl Into<String>, share: Share) -> Part {
        Part { name: name.into(), share, parts: Vec::new() }
    }

    fn sum(name: &str, parts: impl IntoIterator<Item = Part>) -> Part {
        let parts: Vec<Part> = parts.into_iter().filter(|p| p.share.totals.bytes > 0).collect();
        Part { name: name.into(), share: parts.iter().map(|part| part.share).sum(), parts }
    }
}

#[derive(Clone, Debug)]
pub struct Footprint {
    pub writable: Totals,
    /// The writable ranges by use.
    pub ranges: Table,
    pub blocks: Blocks,
    /// The allocators' ranges: those of blocks and tables, those held in reserve, and the unread.
    managed: Share,
    reserved: Share,
    undecoded: Share,
    pub stacks: Share,
    pub modules: Share,
    /// All other ranges by use, those with the most touched bytes first.
    pub mappings: Vec<(String, Share)>,
    /// Of the untouched bytes, those that are not in the core at all.
    pub left_out: u64,
}

impl Footprint {
    pub fn new(scene: &Scene, ownership: &Ownership) -> Result<Footprint> {
        let Scene { dump, ranges, .. } = scene;
        let blocks = Blocks::new(scene, ownership)?;
        let regions = ranges.regions.par_iter().filter(|region| region.permissions.write);
        let measured = regions.map(|region| {
            let share = match region.usage {
                Usage::Allocator { role: Role::Blocks, .. } => {
                    Share { totals: Totals::one(region.span.len()), untouched: 0 }
                }
                _ => Share::of(dump, region.span),
            };
            cancel::check().map(|()| (region.usage, share))
        });
        let (managed, reserved, undecoded, stacks, modules) = Default::default();
        let (writable, table, mappings) = Default::default();
        let mut all = Footprint {
            writable,
            ranges: table,
            blocks,
            managed,
            reserved,
            undecoded,
            stacks,
            modules,
            mappings,
            left_out: left_out(dump),
        };
        let (mut uses, mut others) = (BTreeMap::<_, Totals>::new(), BTreeMap::<_, Share>::new());
        for (usage, share) in measured.collect::<Result<Vec<_>>>()? {
            let label = ranges.label(dump, usage);
            all.writable += share.totals;
            *uses.entry(label.clone()).or_default() += share.totals;
            *match usage {
                Usage::Allocator { role: Role::Reserve, .. } => &mut all.reserved,
                Usage::Allocator { role: Role::Undecoded, .. } => &mut all.undecoded,
                Usage::Allocator { .. } => &mut all.managed,
                Usage::Stack(_) | Usage::StackGuard(_) => &mut all.stacks,
                Usage::Module(_) | Usage::ModuleGap(_) => &mut all.modules,
                _ => others.entry(label).or_default(),
            } += share;
        }
        all.ranges = Table::new("use", uses.into_iter().map(|(name, sum)| Row::new(name, sum)));
        all.mappings = others.into_iter().collect();
        all.mappings.sort_by_key(|(_, share)| std::cmp::Reverse(share.touched()));
        Ok(all)
    }

    /// Everything that no allocator manages.
    pub fn outside_allocators(&self) -> Share {
        self.stacks + self.modules + self.mappings.iter().map(|(_, share)| *share).sum()
    }

    pub fn tree(&self) -> Part {
        let blocks = &self.blocks;
        let in_blocks = (blocks.used() + blocks.free()).totals.bytes;
        let uncounted = |bytes, untouched: u64| Share {
            totals: Totals { count: 0, bytes },
            untouched: untouched.min(bytes),
        };
        // Some allocators have free blocks in their reserves.
        let spill = in_blocks.saturating_sub(self.managed.totals.bytes);
        let reserved = self.reserved.totals.bytes.saturating_sub(spill);
        let overhead = self.managed.totals.bytes.saturating_sub(in_blocks);
        let used = [("live", blocks.live), ("leaked", blocks.leaked), ("garbage", blocks.garbage)];
        let free = Allocator::ALL.iter().zip(blocks.free_in);
        let free =
            free.map(|(owner, share)| Part::leaf(format!("free in {}", owner.name()), share));
        let rest = [
            ("overhead", uncounted(overhead, self.managed.untouched)),
            ("reserved", uncounted(reserved, self.reserved.untouched)),
            ("not decoded", self.undecoded),
        ];
        let leaf = |(name, share): (&str, Share)| Part::leaf(name, share);
        let heap = used.map(leaf).into_iter().chain(free).chain(rest.map(leaf));
        let mappings = self.mappings.iter().map(|(name, share)| Part::leaf(name, *share));
        let parts = [
            Part::sum("heap", heap),
            Part::leaf("stacks", self.stacks),
            Part::leaf("modules", self.modules),
            Part::sum(Part::MAPPINGS, mappings),
        ];
        Part::sum("writable memory", parts)
    }
}
