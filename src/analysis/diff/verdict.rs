//! Says what explains most of the growth in real memory.

use crate::allocators::Allocator;
use crate::analysis::copies::Copies;
use crate::analysis::digest::Digest;
use crate::analysis::footprint::Footprint;
use crate::analysis::retainers::Retainer;
use crate::analysis::share::Share;
use crate::base::{Change, Order, Totals};
use crate::graph::Tier;

/// Growth is worth a verdict from this size on, and from this part of the heap.
const SMALLEST_GROWTH: u64 = 64 << 10;
const SMALLEST_SHARE: u64 = 1000;
/// A cause is large from this part of the growth on.
pub(super) const LARGE_SHARE: i64 = 5;

/// So many times the live growth may be a collector's headroom.
const LARGEST_HEADROOM: i64 = 3;

/// Less growth is not worth a word where so much was used.
pub fn floor(used: u64) -> i64 {
    SMALLEST_GROWTH.max(used / SMALLEST_SHARE) as i64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Free,
    Used,
    Leaked,
    Garbage,
    Mappings,
    /// Pages that were shared since a fork became private.
    Copied,
    None,
    Unknown,
}

impl Verdict {
    fn of(tier: Tier) -> Verdict {
        match tier {
            Tier::Leaked | Tier::HeldByLeaks => Verdict::Leaked,
            Tier::Garbage => Verdict::Garbage,
            _ => Verdict::Used,
        }
    }

    /// Of `retainers`, those that this verdict would be about and that grew, by most first.
    pub(super) fn culprits(self, retainers: &[Retainer]) -> Vec<&Retainer> {
        let fits = |it: &&Retainer| it.real() > 0 && Verdict::of(it.tier) == self;
        let mut culprits: Vec<&Retainer> = retainers.iter().filter(fits).collect();
        culprits.order_by_key(|culprit| std::cmp::Reverse(culprit.real()));
        culprits
    }
}

/// The growth in real memory from one core to the next.
pub(super) struct Growth<'a> {
    pub before: &'a Footprint,
    pub after: &'a Footprint,
    pub copied: &'a Copies,
    /// Those that are worth a word, largest first.
    pub kinds: Vec<(Verdict, i64)>,
    /// Less is not worth a word.
    pub floor: i64,
    /// What the cores lack could be a large cause, or could hide one.
    pub is_obscured: bool,
    pub is_reliable: bool,
}

impl<'a> Growth<'a> {
    pub fn new(earlier: &'a Digest, later: &'a Digest, copied: &'a Copies) -> Growth<'a> {
        let (before, after) = (&earlier.footprint, &later.footprint);
        let is_reliable = earlier.soundness.is_reliable && later.soundness.is_reliable;
        let floor = floor(before.blocks.used().real());
        let mut growth = Growth {
            before,
            after,
            copied,
            kinds: Vec::new(),
            floor,
            is_obscured: false,
            is_reliable,
        };
        let mappings = growth.of(Footprint::outside_allocators);
        let undecoded = growth.of(|all| all.undecoded);
        let used = growth.of(|all| all.blocks.used());
        // Blocks that were merely freed are no growth: only what the allocators took anew counts.
        let taken = growth.of(Footprint::total).saturating_sub(mappings).saturating_sub(undecoded);
        let spare = growth.of(|all| all.blocks.free() + all.around_blocks().reserved);
        // Headers and tables go with the used blocks, as far as those can account for them.
        let tables =
            growth.of(|all| all.around_blocks().overhead).saturating_sub(used.max(0)).max(0);
        let held_by_leaks = growth.held_by_leaks();
        growth.kinds = vec![
            (Verdict::Leaked, growth.of(|all| all.blocks.leaked).saturating_add(held_by_leaks)),
            (Verdict::Garbage, growth.of(|all| all.blocks.garbage)),
            (
                Verdict::Used,
                growth
                    .of(|all| all.blocks.live + all.blocks.uncertain)
                    .saturating_sub(held_by_leaks),
            ),
            (Verdict::Free, spare.saturating_add(tables).min(taken)),
            (Verdict::Mappings, mappings),
            (Verdict::Copied, if copied.is_notable(1) { copied.bytes() as i64 } else { 0 }),
            (Verdict::Unknown, undecoded),
        ];
        growth.kinds.retain(|(_, bytes)| *bytes >= floor);
        growth.kinds.order_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        growth.is_obscured = growth.could_hide_in([earlier, later]);
        growth
    }

    /// With the bytes that it is about.
    pub fn verdict(&self) -> (Verdict, i64) {
        match self.kinds.first() {
            _ if self.is_obscured => (Verdict::Unknown, 0),
            Some((Verdict::Free | Verdict::Garbage, spare))
                if let Some(used) = self.behind_headroom(*spare) =>
            {
                used
            }
            largest => largest.copied().unwrap_or((Verdict::None, 0)),
        }
    }

    /// The collectors of Go and R let their heaps grow in proportion to what is live. So live growth is
    /// the cause of free memory and garbage that grow with it.
    fn behind_headroom(&self, spare: i64) -> Option<(Verdict, i64)> {
        let (verdict, live) =
            self.kinds.iter().copied().find(|(kind, _)| *kind == Verdict::Used)?;
        let paced = [Allocator::Go, Allocator::R].map(|own| {
            let at = own as usize;
            self.in_bytes(|all| {
                all.blocks.used_by[at].bytes.saturating_add(all.blocks.free_in[at].real())
            })
        });
        let is_paced = paced.into_iter().any(|bytes| bytes >= spare);
        (is_paced && live >= spare / LARGEST_HEADROOM).then_some((verdict, live))
    }

    /// What only leaks own counts as leaked, if they grew too.
    pub fn held_by_leaks(&self) -> i64 {
        let have_grown = self.of(|all| all.blocks.leaked) >= self.floor;
        if have_grown { self.of(|all| all.blocks.held_by_leaks).max(0) } else { 0 }
    }

    pub fn change(&self, figure: impl Fn(&Footprint) -> Totals) -> Change {
        figure(self.after) - figure(self.before)
    }

    pub fn of(&self, part: impl Fn(&Footprint) -> Share) -> i64 {
        self.in_bytes(|all| part(all).real())
    }

    pub fn in_bytes(&self, figure: impl Fn(&Footprint) -> u64) -> i64 {
        figure(self.after).wrapping_sub(figure(self.before)) as i64
    }

    pub fn total(&self) -> i64 {
        self.kinds.iter().map(|(_, bytes)| *bytes).fold(0, i64::saturating_add)
    }

    pub fn is_large(&self, bytes: i64) -> bool {
        bytes >= self.floor.max(self.total() / LARGE_SHARE)
    }

    fn could_hide_in(&self, cores: [&Digest; 2]) -> bool {
        let lost = self.before.truncated.max(self.after.truncated);
        // Without their roots, live blocks pass for leaks. The registers alone hold few.
        let has_lost_roots = |core: &&Digest| {
            let has_lost_only_notes = core.is_truncated && core.footprint.truncated == 0;
            !core.soundness.has_roots && !has_lost_only_notes
        };
        let leaked = self.of(|all| all.blocks.leaked).saturating_abs();
        self.is_large(lost.min(i64::MAX as u64) as i64)
            || (cores.iter().any(has_lost_roots) && self.is_large(leaked))
    }
}
