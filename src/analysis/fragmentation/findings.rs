//! What would shrink the free memory, each with its evidence.

use super::arenas::{ArenaUse, MMAP_THRESHOLD};
use super::pins::{Pins, runs_within};
use crate::allocators::Allocator;
use crate::analysis::finding::{Finding, Matter, RaisedThreshold};
use crate::analysis::{Remark, Trim};
use crate::base::{Order, Result, Span};
use crate::heap::PlacedRun;
use crate::objects::{Labels, Objects, ProcessImage};

/// Less than this is not worth a word.
const SMALLEST_NOTED: u64 = 1 << 20;
/// So many arenas suggest one for each thread.
const MANY_ARENAS: usize = 4;
/// An arena with more free memory than glibc trims to by default.
const SPACIOUS: u64 = 2 * MMAP_THRESHOLD;
/// The default leaves no larger top: what it trims to, and its padding.
const LARGEST_DEFAULT_TOP: u64 = 3 * MMAP_THRESHOLD;
/// Trimming is advised if it returns this share of the free memory.
const SHARE_TRIMMABLE: u64 = 10;
/// The arenas are blamed if their free memory is this share of what is in use.
const SHARE_IN_ARENAS: u64 = 4;
/// The threshold is blamed if this share of the free memory lies in wide gaps.
const SHARE_IN_WIDE_GAPS: u64 = 2;
/// Pins are sought where the written free memory is this share of the used, and of the free.
const SHARE_WRITTEN: u64 = 3;
/// Pins at the ends of heaps are blamed if they keep this share of what scattered ones do.
const SHARE_AT_ENDS: u64 = 2;

fn total<'a>(
    arenas: impl IntoIterator<Item = &'a ArenaUse<'a>>,
    part: impl Fn(&ArenaUse<'_>) -> u64,
) -> u64 {
    arenas.into_iter().map(part).fold(0, u64::saturating_add)
}

pub(super) fn summary(arenas: &[ArenaUse<'_>]) -> Remark {
    let (written, pages) = (total(arenas, |a| a.trimmable), total(arenas, |a| a.free_pages));
    let trim =
        Trim { written, untouched: Some(pages - written).filter(|it| *it >= SMALLEST_NOTED) };
    Remark::FreeMemory {
        free: total(arenas, |a| a.free.bytes),
        used: total(arenas, |a| a.used.bytes),
        trim: arenas.iter().any(|arena| arena.allocator == Allocator::Glibc).then_some(trim),
    }
}

pub(super) fn of(
    image: &ProcessImage,
    objects: &Objects,
    all: &[ArenaUse<'_>],
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for arenas in all.chunk_by(|a, b| a.allocator == b.allocator) {
        if total(arenas, |arena| arena.free.bytes) < SMALLEST_NOTED {
            continue;
        }
        findings.extend(pinned(image, &objects.labels, arenas)?);
        if arenas[0].allocator == Allocator::Glibc {
            let own = [trim(objects, arenas), threads(arenas), threshold(image, arenas)];
            findings.extend(own.into_iter().flatten());
        }
    }
    findings.retain(|finding| finding.bytes >= SMALLEST_NOTED);
    findings.order_by_key(|finding| std::cmp::Reverse(finding.bytes));
    Ok(findings)
}

fn spans<'a>(usage: &ArenaUse<'a>) -> impl Iterator<Item = Span> + use<'a> {
    usage.arena.into_iter().flat_map(|arena| arena.spans.iter().copied())
}

fn trim(objects: &Objects, arenas: &[ArenaUse<'_>]) -> Option<Finding> {
    let (bytes, free) = (total(arenas, |a| a.trimmable), total(arenas, |a| a.free.bytes));
    (bytes >= free / SHARE_TRIMMABLE)
        .then(|| Finding { bytes, about: Matter::Trimmable(objects.languages()) })
}

fn threads(arenas: &[ArenaUse<'_>]) -> Option<Finding> {
    let spacious = || arenas.iter().filter(|arena| arena.free.bytes > SPACIOUS);
    let count = spacious().count();
    // One arena would still keep about as much as the largest does.
    let free = total(spacious(), |arena| arena.free.bytes);
    let bytes = free - spacious().map(|arena| arena.free.bytes).max()?;
    let is_ample = free >= total(arenas, |arena| arena.used.bytes) / SHARE_IN_ARENAS;
    (count >= MANY_ARENAS && is_ample)
        .then_some(Finding { bytes, about: Matter::Arenas { count, free } })
}

/// glibc raises its threshold when a mapped block is freed. That shows as large blocks in an
/// arena, or as a top that is larger than the default allows.
fn threshold(image: &ProcessImage, arenas: &[ArenaUse<'_>]) -> Option<Finding> {
    let bytes = total(arenas, |arena| arena.in_wide_gaps);
    if bytes < total(arenas, |arena| arena.free.bytes) / SHARE_IN_WIDE_GAPS {
        return None;
    }
    let runs = arenas.iter().flat_map(spans).flat_map(|span| runs_within(&image.heap, span));
    let blocks = runs.flat_map(PlacedRun::blocks);
    let large = blocks.filter(|b| !b.state.is_free() && b.span.len() >= MMAP_THRESHOLD).count();
    let main = arenas.iter().find(|usage| usage.arena.is_some_and(|arena| arena.is_main));
    let top = main.map_or(0, |main| main.top);
    let sign = match large {
        0 if top <= LARGEST_DEFAULT_TOP => return None,
        0 => RaisedThreshold::LargeTop(top),
        _ => RaisedThreshold::LargeBlocks(large as u64),
    };
    let about = Matter::MmapThreshold { free: bytes, sign };
    Some(Finding { bytes: bytes.min(total(arenas, |arena| arena.trimmable)), about })
}

fn pinned(
    image: &ProcessImage,
    labels: &Labels,
    arenas: &[ArenaUse<'_>],
) -> Result<Option<Finding>> {
    let (mut ends, mut scattered) = (Pins::default(), Pins::default());
    let allocator = arenas[0].allocator;
    // Pages that were trimmed or never touched cost nothing.
    let written = |it: &ArenaUse<'_>| it.free.bytes.saturating_sub(it.free_pages - it.trimmable);
    for usage in
        arenas.iter().filter(|it| written(it) >= it.used.bytes.max(it.free.bytes) / SHARE_WRITTEN)
    {
        for span in spans(usage) {
            image.context().check()?;
            if allocator == Allocator::Glibc {
                ends.add_end_of(&image.heap, labels, allocator, span);
            }
            scattered.add_sparse_parts_of(&image.heap, labels, allocator, span);
        }
    }
    let at_ends = ends.pinned.bytes >= scattered.pinned.bytes / SHARE_AT_ENDS;
    let pins = if at_ends { ends } else { scattered };
    let summary = pins.summary(labels, allocator, at_ends);
    Ok(summary.map(|it| Finding { bytes: pins.pinned.bytes, about: Matter::Pinned(it) }))
}
