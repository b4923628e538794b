//! The used and the free memory of each arena.

use std::collections::BTreeMap;

use crate::allocators::{Allocator, Arena, Run, State};
use crate::analysis::ArenaName;
use crate::analysis::share::Share;
use crate::base::{Addr, Result, Span, Totals, align_down, align_up, parallel};
use crate::dump::Dump;
use crate::heap::PlacedRun;
use crate::objects::ProcessImage;

/// The default size from which glibc maps a block by itself.
pub(super) const MMAP_THRESHOLD: u64 = 128 << 10;
/// `malloc_trim` spares a free chunk's links: two pairs of pointers.
const LINK_WORDS: u64 = 4;
const SHARDS_AT_A_TIME: usize = 256;

pub struct ArenaUse<'a> {
    pub allocator: Allocator,
    /// `None` stands for all of an allocator's blocks that are in no arena.
    pub arena: Option<&'a Arena>,
    pub used: Totals,
    pub free: Totals,
    /// The written pages that `malloc_trim` would give back.
    pub trimmable: u64,
    /// The whole free pages that it would ask the kernel to drop, written or not.
    pub free_pages: u64,
    /// The free bytes at the growing end.
    pub top: u64,
    /// The free bytes in gaps of at least the mmap threshold.
    pub in_wide_gaps: u64,
}

impl ArenaUse<'_> {
    pub fn name(&self) -> ArenaName {
        match self.arena {
            Some(arena) if arena.is_main => ArenaName::Main(self.allocator),
            Some(arena) => ArenaName::At(self.allocator, arena.address),
            None => ArenaName::Outside(self.allocator),
        }
    }

    /// `gap` is a stretch of free chunks, which `malloc_trim` first merges into one.
    fn add_gap(&mut self, dump: &Dump, gap: Span) {
        let (page, word) = (dump.page_size(), dump.memory.word_size());
        let Some(arena) = self.arena else { return };
        let is_top = arena.top.is_some_and(|top| gap.contains(top.saturating_add(2 * word)));
        if gap.len() >= MMAP_THRESHOLD {
            self.in_wide_gaps = self.in_wide_gaps.saturating_add(gap.len());
        }
        if is_top {
            self.top = gap.len();
        }
        // Only the main arena's top is trimmed. A chunk's last word is its neighbour's.
        if gap.len() >= page && (arena.is_main || !is_top) {
            let start = align_up(gap.start.saturating_add(LINK_WORDS * word), page);
            let pages = Span::new(start, align_down(gap.end - if is_top { 0 } else { word }, page));
            self.free_pages = self.free_pages.saturating_add(pages.len());
            self.trimmable = self.trimmable.saturating_add(Share::of(dump, pages).real());
        }
    }
}

pub(super) fn measure<'a>(image: &'a ProcessImage) -> Result<Vec<ArenaUse<'a>>> {
    let ProcessImage { dump, heap, .. } = image;
    let empty = |allocator, arena| {
        let (used, free, trimmable, free_pages, top, in_wide_gaps) = Default::default();
        let usage =
            ArenaUse { allocator, arena, used, free, trimmable, free_pages, top, in_wide_gaps };
        (usage, Span::default())
    };
    // Each with the gap that its last run ended in.
    let mut arenas = BTreeMap::<(Allocator, Addr), (ArenaUse<'_>, Span)>::new();
    for instance in &heap.instances {
        let entry = |arena| empty(instance.allocator, Some(arena));
        arenas.extend(instance.arenas.iter().map(|a| ((instance.allocator, a.address), entry(a))));
    }
    let (word, page) = (dump.memory.word_size(), dump.page_size());
    for shards in heap.shards().chunks(SHARDS_AT_A_TIME) {
        image.context().check()?;
        let measure = |placed: &'a PlacedRun| {
            let gaps = (placed.allocator == Allocator::Glibc).then(|| gaps(&placed.run, page));
            (placed, placed.run.totals(), gaps.unwrap_or_default())
        };
        let measured = parallel::map(shards, |it| it.runs.iter().map(measure).collect::<Vec<_>>());
        for (placed, [used, free], gaps) in measured.into_iter().flatten() {
            let allocator = placed.allocator;
            let key = Some((allocator, placed.run.arena)).filter(|key| arenas.contains_key(key));
            let entry = arenas.entry(key.unwrap_or((allocator, 0)));
            let (usage, gap) = entry.or_insert_with(|| empty(allocator, None));
            (usage.used, usage.free) = (usage.used + used, usage.free + free);
            for span in gaps {
                if span.start.wrapping_sub(gap.end) > word {
                    usage.add_gap(dump, *gap);
                    gap.start = span.start;
                }
                gap.end = span.end;
            }
        }
    }
    arenas.values_mut().for_each(|(usage, gap)| usage.add_gap(dump, *gap));
    Ok(arenas.into_values().map(|(usage, _)| usage).collect())
}

/// The stretches of free chunks that have a page, or that may go on in the next run or the last. A
/// block in a thread's cache merges with nothing.
fn gaps(run: &Run, page: u64) -> Vec<Span> {
    let (whole, states, mut gaps) = (run.span(), &run.states[..], Vec::new());
    // Any that has a page has the start of one.
    let mut probe = whole.start;
    while probe < whole.end {
        let mut next = probe + 1;
        if let Some(index) = run.find(probe).filter(|index| states[*index] == State::Free) {
            let is_free = |state: &&State| **state == State::Free;
            let first = index - states[..index].iter().rev().take_while(is_free).count();
            let last = index + states[index + 1..].iter().take_while(is_free).count();
            let gap = Span::new(run.block(first).start, run.block(last).end);
            if gap.len() >= page || first == 0 || last + 1 == states.len() {
                gaps.push(gap);
            }
            next = gap.end;
        }
        probe = align_up(next, page).min(whole.end - 1).max(next);
    }
    gaps
}
