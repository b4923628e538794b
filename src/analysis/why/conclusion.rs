//! What heads the screen: where most of the memory is, and whether any is leaked.

use crate::analysis::footprint::Footprint;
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

pub(super) fn conclude(footprint: &Footprint, soundness: Soundness) -> Conclusion {
    let (blocks, heaps, all) = (&footprint.blocks, footprint.runtime_heaps(), footprint.total());
    let is_large = |bytes: u64| bytes >= all.real() / LARGE_SHARE;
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
        real: all.real(),
        has_residency: footprint.has_residency,
        parts,
        zeros: Some(all.doubtful).filter(|bytes| *bytes > 0 && is_large(*bytes)),
        leaks,
        runtimes: footprint.runtimes.clone(),
    }
}
