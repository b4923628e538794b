//! All writable memory, in parts that add up.

use std::collections::BTreeMap;

use super::Table;
use super::share::Share;
use super::size_census::SizeCensus;
use crate::allocators::{Allocator, Role};
use crate::base::{Order, Result, Span, Totals, parallel};
use crate::dump::Dump;
use crate::graph::{Ownership, Tier};
use crate::heap::{Shard, Usage};
use crate::notation::sizes;
use crate::objects::ProcessImage;
use crate::runtimes::undecoded::Runtime;

/// The anonymous writable bytes that the core describes but does not hold. Most were never
/// written, but `MADV_DONTDUMP` looks the same, unless the core records which pages were resident.
pub fn left_out(dump: &Dump) -> u64 {
    let mappings = dump.memory.mappings().iter();
    let anonymous =
        mappings.filter(|at| at.permissions.write && dump.file_at(at.span.start).is_none());
    let absent =
        anonymous.map(|at| Span::new(at.span.start.saturating_add(at.dumped), at.span.end));
    let measure = |span: Span| dump.residency.as_ref().map_or(span.len(), |it| it.bytes_in(span));
    absent.map(measure).fold(0, u64::saturating_add)
}

/// The writable bytes that were cut off with the end of the core.
fn truncated(dump: &Dump) -> u64 {
    let writable = dump.memory.mappings().iter().filter(|mapping| mapping.permissions.write);
    writable.map(|mapping| dump.memory.lost_part(mapping).len()).fold(0, u64::saturating_add)
}

/// The allocators' memory that is in no block.
pub struct AroundBlocks {
    pub overhead: Share,
    pub reserved: Share,
    /// What the blocks have beyond both, since gcore leaves out the untouched end of a heap.
    unmapped: Share,
}

/// The blocks of the heap.
#[derive(Clone, Debug)]
pub struct Blocks {
    pub live: Share,
    pub leaked: Share,
    pub garbage: Share,
    pub uncertain: Share,
    /// The part of `live` that runtimes hold which are not decoded.
    pub in_runtimes: Share,
    /// The part of `live` that only leaks own.
    pub held_by_leaks: Share,
    /// In the order of [`Allocator::ALL`].
    pub used_by: [Totals; Allocator::ALL.len()],
    pub free_in: [Share; Allocator::ALL.len()],
    /// Used and free blocks by [`sizes::SizeClass::index`].
    pub by_size: Vec<[Totals; 2]>,
}

impl Blocks {
    fn empty() -> Blocks {
        let (live, leaked, garbage, uncertain, in_runtimes, held_by_leaks, used_by, free_in) =
            Default::default();
        let by_size = vec![Default::default(); sizes::CLASSES];
        Blocks {
            live,
            leaked,
            garbage,
            uncertain,
            in_runtimes,
            held_by_leaks,
            used_by,
            free_in,
            by_size,
        }
    }

    fn new(image: &ProcessImage, ownership: &Ownership) -> Result<Blocks> {
        let of_shard =
            |shard| image.context().check().map(|()| Blocks::of_shard(&image.dump, shard));
        let measure = |tier| -> Share {
            ownership
                .blocks_in(tier)
                .map(|id| Share::of_used(&image.dump, image.heap.block(id).span))
                .sum()
        };
        let tiers =
            [Tier::Leaked, Tier::Garbage, Tier::Uncertain, Tier::Undecoded, Tier::HeldByLeaks];
        let (in_tiers, parts) = parallel::join(
            || tiers.map(measure),
            || parallel::try_map(image.heap.shards(), of_shard),
        );
        let mut blocks = parts?.into_iter().fold(Blocks::empty(), Blocks::merge);
        [
            blocks.leaked,
            blocks.garbage,
            blocks.uncertain,
            blocks.in_runtimes,
            blocks.held_by_leaks,
        ] = in_tiers;
        blocks.live = blocks.live.less(blocks.leaked + blocks.garbage + blocks.uncertain);
        Ok(blocks)
    }

    /// It takes all used blocks for live.
    fn of_shard(dump: &Dump, shard: Shard<'_>) -> Blocks {
        let mut all = Blocks::empty();
        let (page, mut by_size) = (dump.page_size(), SizeCensus::new());
        for placed in shard.runs {
            let (run, allocator) = (&placed.run, placed.allocator as usize);
            let totals = run.totals();
            let mut shares = totals.map(Share::whole);
            match run.common_size().filter(|size| *size < page) {
                Some(size) => {
                    by_size.add(size, false, totals[0].count);
                    by_size.add(size, true, totals[1].count);
                }
                None => run.each(
                    #[inline(always)]
                    |_, span, state| {
                        by_size.add(span.len(), state.is_free(), 1);
                        if span.len() >= page {
                            let measure = if state.is_free() { Share::of } else { Share::of_used };
                            shares[usize::from(state.is_free())] +=
                                Share { totals: Totals::default(), ..measure(dump, span) };
                        }
                    },
                ),
            }
            let [used, free] = shares;
            all.live += used;
            all.used_by[allocator] += used.totals;
            all.free_in[allocator] += free;
        }
        Blocks { by_size: by_size.finish(), ..all }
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
        self.live + self.leaked + self.garbage + self.uncertain
    }

    pub fn free(&self) -> Share {
        self.free_in.into_iter().sum()
    }
}

/// A line of the tree of memory. If it has parts, they add up to it.
#[derive(Clone, Debug)]
pub struct Part {
    pub kind: PartKind,
    pub share: Share,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PartKind {
    Writable,
    Resident,
    Heap,
    Live,
    Leaked,
    Garbage,
    Uncertain,
    Free(Allocator),
    Overhead,
    Reserved,
    Undecoded,
    Stacks,
    Modules,
    /// The pages of modules that were written, and those that were not.
    ModuleData,
    Code,
    /// Mapped files that the process has no pages of its own in, and one of them by its path.
    Files,
    File(String),
    /// Marked `MADV_DONTDUMP`.
    Withheld,
    Mappings,
    /// The mappings of one use.
    Mapped(String),
    /// The mappings of so many further uses.
    MappedOtherwise(usize),
    /// So many further parts.
    More(usize),
}

impl Part {
    fn leaf((kind, share): (PartKind, Share)) -> Part {
        Part { kind, share, parts: Vec::new() }
    }

    fn sum(kind: PartKind, parts: impl IntoIterator<Item = Part>) -> Part {
        let parts: Vec<Part> = parts.into_iter().filter(|p| p.share.totals.bytes > 0).collect();
        Part { kind, share: parts.iter().map(|part| part.share).sum(), parts }
    }
}

/// The ranges of one use, outside allocators, stacks and modules.
#[derive(Clone, Debug)]
pub struct Mapped {
    pub name: String,
    pub share: Share,
    /// If they are its heap.
    pub runtime: Option<&'static Runtime>,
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
    pub undecoded: Share,
    pub stacks: Share,
    pub modules: Share,
    /// Those with the most real memory first.
    pub mappings: Vec<Mapped>,
    /// The runtimes in the process that are not decoded.
    pub runtimes: Vec<&'static Runtime>,
    /// See [`left_out`].
    pub left_out: u64,
    pub truncated: u64,
    /// The core records which pages were resident.
    pub has_residency: bool,
}

impl Footprint {
    pub fn new(image: &ProcessImage, ownership: &Ownership) -> Result<Footprint> {
        let ProcessImage { dump, ranges, .. } = image;
        let blocks = Blocks::new(image, ownership)?;
        let regions = ranges.regions.iter().filter(|region| region.permissions.write);
        let measured = parallel::try_map(regions.clone(), |region| {
            let share = match region.usage {
                Usage::Allocator { role: Role::Blocks, .. } => {
                    Share::whole(Totals::one(region.span.len()))
                }
                // It is no stack of its own.
                Usage::StackGuard(_) => Share::of(dump, region.span).resized(region.span.len()),
                _ => Share::of(dump, region.span),
            };
            image.context().check().map(|()| (region.usage, share))
        });
        let (managed, reserved, undecoded, stacks, modules) = Default::default();
        let (writable, mappings) = Default::default();
        let mut all = Footprint {
            writable,
            ranges: super::ranges::uses(image, regions),
            blocks,
            managed,
            reserved,
            undecoded,
            stacks,
            modules,
            mappings,
            runtimes: ranges.guests.iter().map(|guest| guest.runtime).collect(),
            left_out: left_out(dump),
            truncated: truncated(dump),
            has_residency: dump.residency.is_some(),
        };
        let mut others = BTreeMap::new();
        for (usage, share) in measured? {
            let label = ranges.label(dump, usage);
            all.writable += Totals::one(share.totals.bytes);
            *match usage {
                Usage::Allocator { role: Role::Reserve, .. } => &mut all.reserved,
                Usage::Allocator { role: Role::Undecoded, .. } => &mut all.undecoded,
                Usage::Allocator { .. } => &mut all.managed,
                Usage::Stack(_) | Usage::StackGuard(_) => &mut all.stacks,
                Usage::Module(_) | Usage::ModuleGap(_) => &mut all.modules,
                _ => {
                    let runtime = if let Usage::Runtime(it) = usage { Some(it) } else { None };
                    let empty = Mapped { name: label.clone(), share: Share::default(), runtime };
                    &mut others.entry(label).or_insert(empty).share
                }
            } += share;
        }
        all.mappings = others.into_values().collect();
        all.mappings.order_by_key(|mapped| std::cmp::Reverse(mapped.share.real()));
        Ok(all)
    }

    /// Everything that no allocator manages.
    pub fn outside_allocators(&self) -> Share {
        self.stacks + self.modules + self.mapped()
    }

    /// What is outside allocators, and neither a stack nor a module.
    pub fn mapped(&self) -> Share {
        self.mappings.iter().map(|mapped| mapped.share).sum()
    }

    /// The ranges that runtimes keep for heaps of their own.
    pub fn runtime_heaps(&self) -> Share {
        self.mappings.iter().filter(|it| it.runtime.is_some()).map(|it| it.share).sum()
    }

    /// All writable memory.
    pub fn total(&self) -> Share {
        self.tree().share
    }

    pub fn around_blocks(&self) -> AroundBlocks {
        let in_blocks = (self.blocks.used() + self.blocks.free()).totals.bytes;
        let (managed, reserved) = (self.managed.totals.bytes, self.reserved.totals.bytes);
        // Some allocators have free blocks in their reserves, which then hold its written pages.
        let spill = in_blocks.saturating_sub(managed);
        let unmapped = spill.saturating_sub(reserved);
        let blank = Share { untouched: unmapped, absent: unmapped, ..Share::default() };
        AroundBlocks {
            overhead: self.managed.resized(managed.saturating_sub(in_blocks)),
            reserved: self.reserved.resized(reserved.saturating_sub(spill)),
            unmapped: blank.resized(unmapped),
        }
    }

    pub fn tree(&self) -> Part {
        let blocks = &self.blocks;
        let AroundBlocks { overhead, reserved, unmapped } = self.around_blocks();
        let used = [
            (PartKind::Live, blocks.live),
            (PartKind::Leaked, blocks.leaked),
            (PartKind::Garbage, blocks.garbage),
            (PartKind::Uncertain, blocks.uncertain),
        ];
        let free = Allocator::ALL.into_iter().zip(blocks.free_in).map(|(owner, share)| {
            (
                PartKind::Free(owner),
                if owner == Allocator::Glibc { share.less(unmapped) } else { share },
            )
        });
        let rest = [
            (PartKind::Overhead, overhead),
            (PartKind::Reserved, reserved),
            (PartKind::Undecoded, self.undecoded),
        ];
        let mappings = self.mappings.iter().map(|it| (PartKind::Mapped(it.name.clone()), it.share));
        let parts = [
            Part::sum(PartKind::Heap, used.into_iter().chain(free).chain(rest).map(Part::leaf)),
            Part::leaf((PartKind::Stacks, self.stacks)),
            Part::leaf((PartKind::Modules, self.modules)),
            Part::sum(PartKind::Mappings, mappings.map(Part::leaf)),
        ];
        Part::sum(PartKind::Writable, parts)
    }
}
