//! Thread caches: for each size class a bin, which points into a stack of free blocks.
//!
//! The structures around the bins differ in every release and with every build option, so the bins
//! are recognised by themselves, near the places that jemalloc's lists of threads lead to.

use std::collections::{BTreeMap, BTreeSet};

use crate::allocators::{Instance, Run, State, marking};
use crate::base::{Addr, Result, Span, cancel};
use crate::dump::{Dump, Memory};

/// `tcache_ql` follows an arena's statistics, within this.
const ARENA_FRONT: u64 = 16 << 10;
/// A thread's data has its links within the first of these, and its bins within the others.
const LINKS_WITHIN: u64 = 2048;
const BINS_BEFORE: u64 = 2048;
const BINS_AFTER: u64 = 8192;
/// Static thread-local storage lies this close to the thread pointer.
const STATIC_TLS: u64 = 16 << 10;
/// So many bins must share one block for their stacks.
const FEWEST_BINS: usize = 8;
const MOST_CACHED: u64 = 8191;

/// Marks cached blocks, and returns how many caches there are. `instance.runs` are sorted.
pub fn mark(
    dump: &Dump,
    statics: &[(Addr, Addr)],
    base: &[Span],
    instance: &mut Instance,
) -> Result<usize> {
    let memory = &dump.memory;
    let runs = &mut instance.runs;
    let in_base = |at: Addr| Span::search(base, at, |span| *span).map(|index| base[index]);
    let is_foreign =
        |at: &Addr| in_base(*at).is_none() && Span::search(runs, *at, Run::span).is_none();

    let arenas = statics.iter().map(|(_, at)| *at).filter(|at| in_base(*at).is_some());
    let arenas = Span::merge(arenas.map(|arena| Span::sized(arena, ARENA_FRONT)).collect());
    let heads = arenas.iter().flat_map(|arena| memory.words(*arena)).map(|(_, head)| head);
    let mut members = ring_members(memory, heads.filter(is_foreign))?;
    // Without statistics, arenas list no caches; from 5.2 a static list has all threads.
    if members.is_empty() {
        members = ring_members(memory, statics.iter().map(|(_, at)| *at).filter(is_foreign))?;
    }
    let near =
        |at: Addr, before, after| Span::new(at.saturating_sub(before), at.saturating_add(after));
    let threads = dump.threads.iter().filter_map(|thread| thread.thread_pointer);
    let windows = members.iter().map(|member| near(*member, BINS_BEFORE, BINS_AFTER));
    let windows = windows.chain(threads.map(|pointer| near(pointer, STATIC_TLS, STATIC_TLS)));

    // From 5.3.1 the stacks may lie in the base.
    let host = |at| {
        let run = &runs[Span::search(runs, at, Run::span)?];
        let index = run.search(at).filter(|index| run.states[*index] == State::Used)?;
        Some(run.block(index))
    };
    let mut caches = BTreeMap::<(Addr, Span), Vec<Span>>::new();
    for window in Span::merge(windows.collect()) {
        cancel::check()?;
        for (field, pointer) in memory.words(window).filter(|(_, at)| *at != 0 && at % 8 == 0) {
            let Some(host) = host(pointer - 8).or_else(|| in_base(pointer)) else { continue };
            let stack =
                stack_from_5_3(memory, field, pointer).or(stack_before_5_3(memory, field, pointer));
            if let Some(stack) = stack.filter(|stack| host.covers(*stack)) {
                caches.entry((window.start, host)).or_default().push(stack);
            }
        }
    }
    caches.retain(|_, stacks| stacks.len() >= FEWEST_BINS);
    for ((_, host), stacks) in &caches {
        instance.bookkeeping.extend(in_base(host.start).is_none().then_some(host.start));
        for (_, block) in stacks.iter().flat_map(|stack| memory.words(*stack)) {
            // While a bin is flushed, it still lists blocks that are free again.
            if let Some(state) = marking::state_at(runs, block).filter(|state| !state.is_free()) {
                *state = State::Cached;
            }
        }
    }
    Ok(caches.len())
}

/// The members of those circular lists that start at one of `heads`.
fn ring_members(memory: &Memory, heads: impl Iterator<Item = Addr>) -> Result<BTreeSet<Addr>> {
    let mut members = BTreeSet::new();
    for head in heads.filter(|head| head.is_multiple_of(8)).collect::<BTreeSet<_>>() {
        cancel::check()?;
        let next = |member: Addr, link: u64| {
            let next = memory.word(member.checked_add(link)?)?;
            (memory.word(next.checked_add(link + 8)?)? == member).then_some(next)
        };
        if members.contains(&head) || memory.around(head).is_none() {
            continue;
        }
        let Some(link) = (0..LINKS_WITHIN).step_by(8).find(|link| next(head, *link).is_some())
        else {
            continue;
        };
        let mut member = Some(head);
        while let Some(current) = member.filter(|current| members.insert(*current)) {
            member = next(current, link);
        }
    }
    Ok(members)
}

/// `stack_head`, a counter, and the low 16 bits of three more positions in the stack.
fn stack_from_5_3(memory: &Memory, field: Addr, head: Addr) -> Option<Span> {
    let positions = memory.word_at(field, 2)?;
    let [low_water, full, empty] = [0, 16, 32].map(|shift| (positions >> shift) as u16);
    let [cached, least, room] = [head as u16, low_water, full].map(|at| empty.wrapping_sub(at));
    // The fast path moves the head past the low-water mark for a moment.
    let is_bin =
        room != 0 && (low_water | full | empty) % 8 == 0 && cached <= room && least <= room;
    is_bin.then_some(Span::sized(head, cached.into()))
}

/// `low_water` and `ncached`, a counter, and then `avail`, which points just past the stack.
fn stack_before_5_3(memory: &Memory, field: Addr, end: Addr) -> Option<Span> {
    let counts = memory.word(field.checked_sub(16)?)?;
    let (low_water, cached) = (counts as i32, (counts >> 32) as i32);
    let range = -1..=MOST_CACHED as i32;
    let start = end.checked_sub(8 * cached.max(0) as u64)?;
    (range.contains(&low_water) && range.contains(&cached)).then_some(Span::new(start, end))
}
