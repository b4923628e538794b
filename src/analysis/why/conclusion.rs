//! The sentences that head the screen: where most of the memory is, and whether any is leaked.

use crate::analysis::footprint::Footprint;
use crate::base::Soundness;
use crate::base::units::{percent, size};

/// A part is named from this share of the memory on.
const LARGE_SHARE: u64 = 5;
/// Every process has a few small mappings.
const SMALLEST_MAPPED: u64 = 1 << 20;

pub(super) fn conclude(footprint: &Footprint, soundness: Soundness) -> String {
    let (blocks, heaps, all) = (&footprint.blocks, footprint.runtime_heaps(), footprint.total());
    let names: Vec<&str> = footprint.runtimes.iter().map(|runtime| runtime.name).collect();
    let runtimes = names.join(" and ");
    let theirs = format!("belongs to {runtimes}");
    let leaked = match soundness.has_roots {
        true => "is leaked: nothing refers to it",
        false => "is not reached from the roots that are left",
    };
    let mut parts = [
        (blocks.live.less(blocks.in_runtimes), "is live: the program still refers to it"),
        (blocks.leaked, leaked),
        (blocks.garbage, "is garbage that waits for the collector"),
        (blocks.uncertain, "is uncertain: a thread may have been moving or freeing it"),
        (blocks.free(), "is free, and kept by the allocator for reuse"),
        (heaps + blocks.in_runtimes, &theirs),
        (footprint.undecoded, "lies in a heap that could not be decoded"),
        (footprint.outside_allocators().less(heaps), "lies outside any allocator"),
    ]
    .map(|(share, what)| (share.real(), what));
    parts.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    let large = parts.iter().filter(|(bytes, _)| *bytes >= all.real() / LARGE_SHARE).count();
    let parts = &parts[..large.max(1)];
    let told = parts.iter().map(|(bytes, what)| format!("{} {what}", percent(*bytes, all.real())));
    let measure = if footprint.has_residency { "resident" } else { "touched" };
    let account =
        format!("Of the {} {measure}, {}.", size(all.real()), told.collect::<Vec<_>>().join("; "));

    let mapped = footprint.mapped();
    let leaks = match blocks.leaked.totals.bytes {
        _ if !soundness.has_roots => Some("The core is incomplete, so this is unreliable.".into()),
        _ if !soundness.is_complete => {
            Some("A heap is not decoded, so leaks may be missed.".into())
        }
        _ if !soundness.is_reliable => Some("The heap is damaged, so this is unreliable.".into()),
        _ if parts.iter().any(|(_, what)| *what == leaked) => None,
        0 if !names.is_empty() => None,
        0 if (blocks.used() + blocks.free()).totals.count == 0 => {
            Some("The program never called malloc.".into())
        }
        0 if mapped.real() >= SMALLEST_MAPPED.max(all.real() / LARGE_SHARE) => {
            Some("No block is leaked; a leak outside the allocators cannot be seen.".into())
        }
        0 if blocks.uncertain.totals.count > 0 => Some("Nothing is surely leaked.".into()),
        0 => Some("Nothing is leaked.".into()),
        bytes => Some(format!("{} is leaked.", size(bytes))),
    };
    let unseen = (!names.is_empty()).then(|| format!("Leaks inside {runtimes} cannot be seen."));
    let zeros = (all.doubtful > 0 && all.doubtful >= all.real() / LARGE_SHARE).then(|| {
        format!("{} of it holds only zeros, and may not be resident.", size(all.doubtful))
    });
    [Some(account), zeros, leaks, unseen].into_iter().flatten().collect::<Vec<_>>().join(" ")
}
