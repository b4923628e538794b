//! What heads the screen: where most of the memory is, and whether any is leaked.

use crate::analysis::footprint::{Footprint, PartKind};
use crate::analysis::resident::ResidentPart;
use crate::base::{Order, Soundness};
use crate::runtimes::undecoded::Runtime;

/// A part is named from this share of the memory on.
const LARGE_SHARE: u64 = 5;
/// Every process has a few small mappings.
const SMALLEST_MAPPED: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Conclusion {
    pub real: u64,
    /// The core records which pages were resident.
    pub has_residency: bool,
    /// If `real` is all of RSS and swap: the swap.
    pub swap: Option<u64>,
    /// The large parts of `real`, largest first. There is at least one.
    pub parts: Vec<(Whereabouts, u64)>,
    /// The bytes of `real` that hold only zeros, if they are a large part.
    pub zeros: Option<u64>,
    /// `None` where `parts` or `runtimes` say it all.
    pub leaks: Option<LeakState>,
    /// Those that are not decoded.
    pub runtimes: Vec<&'static Runtime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Live,
    Leaked,
    /// As leaked, in a core that has lost roots.
    Unreached,
    HeldByLeaks,
    Garbage,
    Uncertain,
    Free,
    InRuntimes,
    Undecoded,
    OutsideAllocators,
    /// Code and mapped files.
    Files,
    Withheld,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeakState {
    RootsLost,
    HeapUndecoded,
    HeapDamaged,
    NoMalloc,
    /// Much memory is outside the allocators, where no leak can be seen.
    NoneInBlocks,
    NoneSure,
    None,
    Some(u64),
}

pub(super) fn conclude(
    footprint: &Footprint,
    resident: Option<&ResidentPart>,
    soundness: Soundness,
) -> Conclusion {
    let (blocks, heaps, all) = (&footprint.blocks, footprint.runtime_heaps(), footprint.total());
    let real = resident.map_or(all.real(), |it| it.resident.held());
    let is_large = |bytes: u64| bytes >= real / LARGE_SHARE;
    let leaked = if soundness.has_roots { Whereabouts::Leaked } else { Whereabouts::Unreached };
    let parts = [
        (Whereabouts::Live, blocks.live.less(blocks.in_runtimes + blocks.held_by_leaks)),
        (Whereabouts::HeldByLeaks, blocks.held_by_leaks),
        (leaked, blocks.leaked),
        (Whereabouts::Garbage, blocks.garbage),
        (Whereabouts::Uncertain, blocks.uncertain),
        (Whereabouts::Free, blocks.free()),
        (Whereabouts::InRuntimes, heaps + blocks.in_runtimes),
        (Whereabouts::Undecoded, footprint.undecoded),
        (Whereabouts::OutsideAllocators, footprint.outside_allocators().less(heaps)),
    ];
    let mut parts = parts.map(|(what, share)| (what, share.real())).to_vec();
    if let Some(resident) = resident {
        as_the_kernel_counts(&mut parts, footprint, resident);
    }
    parts.order_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    parts.truncate(parts.iter().filter(|(_, bytes)| is_large(*bytes)).count().max(1));

    let mapped = footprint.mapped().real();
    let leaks = match blocks.leaked.totals.bytes {
        _ if !soundness.has_roots => Some(LeakState::RootsLost),
        _ if !soundness.is_complete => Some(LeakState::HeapUndecoded),
        _ if !soundness.is_reliable => Some(LeakState::HeapDamaged),
        _ if parts.iter().any(|(what, _)| *what == leaked) => None,
        0 if !footprint.runtimes.is_empty() => None,
        0 if (blocks.used() + blocks.free()).totals.count == 0 => Some(LeakState::NoMalloc),
        0 if mapped >= SMALLEST_MAPPED && is_large(mapped) => Some(LeakState::NoneInBlocks),
        0 if blocks.uncertain.totals.count > 0 => Some(LeakState::NoneSure),
        0 => Some(LeakState::None),
        bytes => Some(LeakState::Some(bytes)),
    };
    Conclusion {
        real,
        swap: resident.map(|it| it.resident.swap),
        has_residency: footprint.has_residency,
        parts,
        zeros: Some(all.doubtful).filter(|bytes| *bytes > 0 && is_large(*bytes)),
        leaks,
        runtimes: footprint.runtimes.clone(),
    }
}

/// So that the shares are those of the tree.
fn as_the_kernel_counts(
    parts: &mut Vec<(Whereabouts, u64)>,
    footprint: &Footprint,
    all: &ResidentPart,
) {
    use PartKind::*;
    let (blocks, heaps) = (&footprint.blocks, footprint.runtime_heaps());
    parts.extend([(Whereabouts::Files, 0), (Whereabouts::Withheld, 0)]);
    for (what, bytes) in parts {
        *bytes = match what {
            Whereabouts::Live => all
                .held_in(&|it| *it == Live)
                .saturating_sub((blocks.in_runtimes + blocks.held_by_leaks).real()),
            Whereabouts::Leaked | Whereabouts::Unreached => all.held_in(&|it| *it == Leaked),
            Whereabouts::Garbage => all.held_in(&|it| *it == Garbage),
            Whereabouts::Uncertain => all.held_in(&|it| *it == Uncertain),
            Whereabouts::Free => all.held_in(&|it| matches!(it, Free(_))),
            Whereabouts::Undecoded => all.held_in(&|it| *it == Undecoded),
            Whereabouts::OutsideAllocators => all
                .held_in(&|it| matches!(it, Stacks | ModuleData | Mappings))
                .saturating_sub(heaps.real()),
            Whereabouts::Files => all.held_in(&|it| matches!(it, Code | Files)),
            Whereabouts::Withheld => all.held_in(&|it| *it == Withheld),
            Whereabouts::HeldByLeaks | Whereabouts::InRuntimes => *bytes,
        };
    }
}
