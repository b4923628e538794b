//! Free memory, and what pins it.

use crate::allocators::Allocator;
use crate::analysis::Trim;
use crate::analysis::finding::{BlockKind, Pinned};
use crate::base::units::{commas, counted, percent, size};

pub(super) fn summary(free: u64, used: u64, trim: Option<Trim>) -> String {
    let share = percent(free, free.saturating_add(used));
    let mut text = format!("{} of the heap is free ({share}).", size(free));
    if let Some(Trim { written, untouched }) = trim {
        text += &format!(" malloc_trim(0) would give back {}.", size(written));
        text.extend(untouched.map(size).map(|bytes| {
            format!(
                " Another {bytes} of free pages seem to take no memory: they are untouched or \
                 trimmed already."
            )
        }));
    }
    text
}

/// `allocator` has most of it.
pub(super) fn mend(allocator: Allocator) -> &'static str {
    match allocator {
        Allocator::Go => {
            "It is no leak. Go gives idle pages back slowly; debug.FreeOSMemory() does so at once, and GOMEMLIMIT sooner."
        }
        _ => "It is no leak, and new blocks will fill it. To have less, lower the peak.",
    }
}

pub(super) fn pins(pinned: &Pinned) -> String {
    let Pinned { live, count, example, .. } = pinned;
    let kind = match &pinned.kind {
        BlockKind::Typed(name) => format!("type {name}"),
        BlockKind::Sized(class) => class.to_string(),
    };
    let which = if *count == live.count { String::new() } else { commas(*count) + " of them " };
    let (blocks, bytes) = (counted(live.count, "live block"), size(live.bytes));
    let live = format!("{blocks} ({bytes}), {which}of {kind}, as at {example:#x}");
    match pinned.allocator {
        Allocator::Pymalloc => format!(
            "An arena goes back only when it is empty, and {} hold just {live}.",
            counted(pinned.places, "arena")
        ),
        _ if pinned.is_at_ends => {
            format!("A heap shrinks only from its end, and there it has {live}.")
        }
        _ => format!("Nearly empty stretches of the heap hold just {live}."),
    }
}
