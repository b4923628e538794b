//! What would shrink the free memory, each with its evidence.

use super::pins::{Pins, runs_within};
use super::{ArenaUse, MMAP_THRESHOLD};
use crate::allocators::Allocator;
use crate::analysis::advice::Advice;
use crate::base::units::{counted, percent, size};
use crate::base::{Result, Span};
use crate::heap::PlacedRun;
use crate::objects::{Labels, ProcessImage};

/// Less than this is not worth a word.
const SMALLEST_NOTED: u64 = 1 << 20;
/// So many arenas suggest one for each thread.
const MANY_ARENAS: usize = 4;
const COMMAND: &str = "summarize fragmentation";

fn total<'a>(
    arenas: impl IntoIterator<Item = &'a ArenaUse<'a>>,
    part: impl Fn(&ArenaUse<'_>) -> u64,
) -> u64 {
    arenas.into_iter().map(part).fold(0, u64::saturating_add)
}

pub(super) fn summary(arenas: &[ArenaUse<'_>]) -> String {
    let (free, used) = (total(arenas, |a| a.free.bytes), total(arenas, |a| a.used.bytes));
    let share = percent(free, free.saturating_add(used));
    let mut text = format!("{} of the heap is free ({share}).", size(free));
    if arenas.iter().any(|arena| arena.allocator == Allocator::Glibc) {
        let (written, pages) = (total(arenas, |a| a.trimmable), total(arenas, |a| a.free_pages));
        text += &format!(" malloc_trim(0) would give back {}.", size(written));
        if pages - written >= SMALLEST_NOTED {
            text += &format!(
                " Another {} of free pages seem to take no memory: they are untouched or trimmed \
                 already.",
                size(pages - written)
            );
        }
    }
    text
}

pub(super) fn advise(
    image: &ProcessImage,
    labels: &Labels,
    all: &[ArenaUse<'_>],
) -> Result<Vec<Advice>> {
    let mut advice = Vec::new();
    for arenas in all.chunk_by(|a, b| a.allocator == b.allocator) {
        if total(arenas, |arena| arena.free.bytes) < SMALLEST_NOTED {
            continue;
        }
        advice.extend(pinned(image, labels, arenas)?);
        if arenas[0].allocator == Allocator::Glibc {
            advice.extend(
                [trim(arenas), threads(arenas), threshold(image, arenas)].into_iter().flatten(),
            );
        }
    }
    advice.retain(|advice| advice.bytes >= SMALLEST_NOTED);
    advice.sort_by_key(|advice| std::cmp::Reverse(advice.bytes));
    Ok(advice)
}

fn spans<'a>(usage: &ArenaUse<'a>) -> impl Iterator<Item = Span> + use<'a> {
    usage.arena.into_iter().flat_map(|arena| arena.spans.iter().copied())
}

fn trim(arenas: &[ArenaUse<'_>]) -> Option<Advice> {
    let (bytes, free) = (total(arenas, |a| a.trimmable), total(arenas, |a| a.free.bytes));
    (bytes >= free / 10).then(|| Advice {
        kind: "trimmable",
        bytes,
        title: format!("{} of free pages could go back to the system.", size(bytes)),
        evidence: "By itself, glibc gives back only the end of a heap.".into(),
        mend: "Call malloc_trim(0) after a peak; from Python, ctypes.CDLL(None).malloc_trim(0)."
            .into(),
        command: COMMAND.into(),
    })
}

fn threads(arenas: &[ArenaUse<'_>]) -> Option<Advice> {
    let spacious = || arenas.iter().filter(|arena| arena.free.bytes > 2 * MMAP_THRESHOLD);
    let count = spacious().count();
    // One arena would still keep about as much as the largest does.
    let free = total(spacious(), |arena| arena.free.bytes);
    let bytes = free - spacious().map(|arena| arena.free.bytes).max()?;
    let is_ample = free >= total(arenas, |arena| arena.used.bytes) / 4;
    (count >= MANY_ARENAS && is_ample).then(|| Advice {
        kind: "arenas",
        bytes,
        title: format!("{} of free memory is split among {count} glibc arenas.", size(free)),
        evidence: "A thread reuses only its own arena's free memory.".into(),
        mend: "MALLOC_ARENA_MAX=2 makes threads share it, at some cost in lock contention.".into(),
        command: COMMAND.into(),
    })
}

/// glibc raises its threshold when a mapped block is freed. That shows as large blocks in an
/// arena, or as a top that is larger than the default allows.
fn threshold(image: &ProcessImage, arenas: &[ArenaUse<'_>]) -> Option<Advice> {
    let bytes = total(arenas, |arena| arena.in_wide_gaps);
    if bytes < total(arenas, |arena| arena.free.bytes) / 2 {
        return None;
    }
    let runs = arenas.iter().flat_map(spans).flat_map(|span| runs_within(&image.heap, span));
    let blocks = runs.flat_map(PlacedRun::blocks);
    let large = blocks.filter(|b| !b.state.is_free() && b.span.len() >= MMAP_THRESHOLD).count();
    let main = arenas.iter().find(|usage| usage.arena.is_some_and(|arena| arena.is_main));
    let top = main.map_or(0, |main| main.top);
    let evidence = match large {
        0 if top <= 3 * MMAP_THRESHOLD => return None,
        0 => format!(
            "The main arena ends in {} of free space, which it would otherwise trim.",
            size(top)
        ),
        _ => format!("The arenas hold {} of 128 KiB or more.", counted(large as u64, "live block")),
    };
    Some(Advice {
        kind: "mmap threshold",
        bytes: bytes.min(total(arenas, |arena| arena.trimmable)),
        title: format!(
            "{} is free in wide gaps, and glibc has raised its mmap threshold.",
            size(bytes)
        ),
        evidence,
        mend: "MALLOC_MMAP_THRESHOLD_=131072 fixes it, so that each large block goes back to the \
               system when it is freed."
            .into(),
        command: "list free /minsize 20000".into(),
    })
}

fn pinned(
    image: &ProcessImage,
    labels: &Labels,
    arenas: &[ArenaUse<'_>],
) -> Result<Option<Advice>> {
    let (mut ends, mut scattered) = (Pins::default(), Pins::default());
    let allocator = arenas[0].allocator;
    // Pages that were trimmed or never touched cost nothing.
    let written = |it: &ArenaUse<'_>| it.free.bytes.saturating_sub(it.free_pages - it.trimmable);
    for usage in arenas.iter().filter(|it| written(it) >= it.used.bytes.max(it.free.bytes) / 3) {
        for span in spans(usage) {
            image.context().check()?;
            if allocator == Allocator::Glibc {
                ends.add_end_of(&image.heap, labels, span);
            }
            scattered.add_sparse_parts_of(&image.heap, labels, span);
        }
    }
    let at_ends = ends.pinned.bytes >= scattered.pinned.bytes / 2;
    let pins = if at_ends { ends } else { scattered };
    let Some((live, example)) = pins.describe(labels) else { return Ok(None) };
    let (places, free) = (pins.pinned.count, size(pins.pinned.bytes));
    let evidence = match allocator {
        Allocator::Pymalloc => format!(
            "An arena goes back only when it is empty, and {} hold just {live}.",
            counted(places, "arena")
        ),
        _ if at_ends => format!("A heap shrinks only from its end, and there it has {live}."),
        _ => format!("Nearly empty stretches of the heap hold just {live}."),
    };
    Ok(Some(Advice {
        kind: "pinned",
        bytes: pins.pinned.bytes,
        title: format!("A few live blocks pin {free} of free memory in {}.", allocator.name()),
        evidence,
        mend:
            "Make long-lived objects before or after a burst, not during it, or run the burst in \
               a child process."
                .into(),
        command: format!("path {example:x}"),
    }))
}
