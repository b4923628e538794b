//! Thread caches: for each size class a bin, which points into a stack of free blocks.
//!
//! The structures around the bins differ in every release and with every build option, so the bins
//! are recognised by themselves, near the places that jemalloc's lists of threads lead to.

use std::collections::BTreeSet;

use super::in_flight::AtHand;
use crate::allocators::radix::PageTable;
use crate::allocators::{Instance, Run, State, marking, radix};
use crate::base::{Addr, Result, Span};
use crate::dump::{Arch, Dump, Memory};

/// `tcache_ql` follows an arena's statistics, within this.
const ARENA_FRONT: u64 = 16 << 10;
/// A thread's data has its links within the first of these, and its bins within the others.
const LINKS_WITHIN: u64 = 2048;
const BINS_BEFORE: u64 = 2048;
const BINS_AFTER: u64 = 8192;
/// Static thread-local storage lies this close to the thread pointer.
const STATIC_TLS: u64 = 16 << 10;
const BIN: u64 = 24;
const SLOT: u64 = 8;
/// A cache has a row of at least so many bins; before 5.3 those of large classes form another.
const SMALL_BINS: usize = 8;
const SHORTEST_ROW: usize = 3;
const MOST_CACHED: u64 = 8191;

#[derive(Clone, Copy)]
struct Bin {
    field: Addr,
    /// The memory that holds the stacks of its cache, and the filled part of its own.
    host: Span,
    stack: Span,
}

impl Bin {
    /// The slots whose blocks may or may not be cached, because a thread is at work on the bin.
    fn unsettled(&self, before: Option<&Bin>, at_hand: &AtHand) -> Span {
        let Bin { field, host, stack } = *self;
        // Before 5.3 the field is the bin's last word.
        let bin = Span::new(field.saturating_sub(BIN - SLOT), field.saturating_add(SLOT));
        let above = |start: Addr| Span::new(start.saturating_add(1), stack.end.saturating_add(1));
        if stack.is_empty() {
            // A refill writes all of its slots before it takes them.
            let floor = before.filter(|it| it.host == host).map_or(host.start, |it| it.stack.end);
            let room =
                Span::new(floor.max(stack.end.saturating_sub(SLOT * MOST_CACHED)), stack.end);
            let is_filling = at_hand.points_into(bin) || at_hand.points_into(above(room.start));
            return if is_filling { room } else { Span::default() };
        }
        // A flush still lists the blocks that it has returned, which other threads may have taken.
        let is_flushing = at_hand.has_saved_in(bin)
            || at_hand.has_saved_in(stack)
            || at_hand.has_register_in(above(stack.start.saturating_add(SLOT)));
        // A free takes the next slot before it writes there.
        let is_pushing = at_hand.has_register_in(Span::sized(stack.start, 2 * SLOT));
        if is_flushing {
            stack
        } else {
            Span::sized(stack.start, if is_pushing { SLOT } else { 0 })
        }
    }
}

/// Marks cached blocks, and returns whether there is any cache. `instance.runs` are sorted.
pub fn mark(
    dump: &Dump,
    statics: &[(Addr, Addr)],
    (base, tree): (&[Span], &PageTable),
    at_hand: &AtHand,
    instance: &mut Instance,
) -> Result<bool> {
    let mut bins = Vec::new();
    for window in thread_data(dump, statics, base, &instance.runs)? {
        dump.context.check()?;
        bins.extend(find_bins(&dump.memory, window, base, &instance.runs));
        // A thread remembers leaves of the tree, each after the first address that it serves.
        let is_a_key = |(at, key): &(Addr, u64)| {
            tree.leaf_from(*key).is_some_and(|leaf| dump.memory.word_at(*at, 1) == Some(leaf))
        };
        let keys = radix::entries(&dump.memory, window).filter(is_a_key);
        instance.metadata.extend(keys.map(|(at, _)| Span::sized(at, SLOT)));
    }
    for index in 0..bins.len() {
        let unsettled = bins[index].unsettled(bins[..index].last(), at_hand);
        let blocks = dump.memory.words(unsettled).map(|(_, block)| Span::sized(block, 1));
        instance.in_flight.extend(blocks);
        bins[index].stack.start = bins[index].stack.start.max(unsettled.end);
    }
    for (_, block) in bins.iter().flat_map(|bin| dump.memory.words(bin.stack)) {
        // While a bin is flushed, it still lists blocks that are free again.
        if let Some(state) = marking::state_at(&mut instance.runs, block).filter(|s| !s.is_free()) {
            *state = State::Cached;
        }
    }
    let hosts: BTreeSet<Addr> = bins.iter().map(|bin| bin.host.start).collect();
    instance.bookkeeping.extend(hosts.into_iter().filter(|host| in_base(base, *host).is_none()));
    Ok(!bins.is_empty())
}

fn in_base(base: &[Span], address: Addr) -> Option<Span> {
    Span::search(base, address, |block| *block).map(|index| base[index])
}

/// The places that may hold bins.
fn thread_data(
    dump: &Dump,
    statics: &[(Addr, Addr)],
    base: &[Span],
    runs: &[Run],
) -> Result<Vec<Span>> {
    let memory = &dump.memory;
    let targets = || statics.iter().map(|(_, target)| *target);
    let is_foreign =
        |at: &Addr| in_base(base, *at).is_none() && Span::search(runs, *at, Run::span).is_none();
    let arenas = targets().filter(|at| in_base(base, *at).is_some());
    let arenas = Span::merge(arenas.map(|arena| Span::sized(arena, ARENA_FRONT)).collect());
    let heads =
        arenas.iter().flat_map(|arena| radix::entries(memory, *arena)).map(|(_, head)| head);
    // A cache that the program made by itself lies in a block.
    let mut members = ring_members(dump, heads.filter(|at| in_base(base, *at).is_none()))?;
    // Without statistics, arenas list no caches; from 5.2 a static list has all threads.
    let has_list = !members.is_empty();
    if !has_list {
        members = ring_members(dump, targets().filter(is_foreign))?;
    }
    let near =
        |at: Addr, before, after| Span::new(at.saturating_sub(before), at.saturating_add(after));
    let threads = || dump.threads.iter().filter_map(|thread| thread.thread_pointer);
    let listed = members.iter().map(|member| near(*member, BINS_BEFORE, BINS_AFTER));
    let mut windows: Vec<Span> =
        listed.chain(threads().map(|at| near(at, STATIC_TLS, STATIC_TLS))).collect();
    // 5.4 has no such list, and the storage of a library that `dlopen` loaded may be anywhere.
    if !has_list {
        let tables = Span::merge(threads().filter_map(|at| storage_table(dump, at)).collect());
        let storage = memory.words_in(&tables).filter(|(_, at)| memory.around(*at).is_some());
        windows.extend(storage.map(|(_, at)| Span::sized(at, STATIC_TLS)));
    }
    Ok(Span::merge(windows))
}

/// glibc's `dtv`, which points to the thread's storage for each module. Its length comes before it.
fn storage_table(dump: &Dump, thread_pointer: Addr) -> Option<Span> {
    const ENTRY: u64 = 16;
    const MOST_MODULES: u64 = 4096;
    let table = dump.memory.word_at(thread_pointer, (dump.arch == Arch::X86_64).into())?;
    let len = dump.memory.word(table.checked_sub(ENTRY)?).filter(|len| *len <= MOST_MODULES)?;
    Some(Span::sized(table.checked_add(ENTRY)?, len * ENTRY))
}

/// Only rows of bins count, since a thread's stack has stale copies of their pointers.
fn find_bins(memory: &Memory, window: Span, base: &[Span], runs: &[Run]) -> Vec<Bin> {
    let used_block = |at| {
        let run = &runs[Span::search(runs, at, Run::span)?];
        run.find(at).filter(|index| run.states[*index] == State::Used).map(|at| run.block(at))
    };
    let follows = |before: &Bin, after: &Bin| {
        after.field - before.field == BIN
            && before.host == after.host
            && before.stack.end <= after.stack.start
    };
    let in_rows = |read: fn(&Memory, Addr, Addr) -> Option<Span>| {
        let bin = |(field, pointer): (Addr, Addr)| {
            // From 5.3.1 the stacks may lie in the base.
            let host = used_block(pointer.checked_sub(8)?).or_else(|| in_base(base, pointer))?;
            let stack = read(memory, field, pointer).filter(|stack| host.covers(*stack))?;
            Some(Bin { field, host, stack })
        };
        let bins: Vec<Bin> = radix::entries(memory, window).filter_map(bin).collect();
        let rows = || bins.chunk_by(follows).filter(|row| row.len() >= SHORTEST_ROW);
        let hosts: BTreeSet<Span> =
            rows().filter(|row| row.len() >= SMALL_BINS).map(|row| row[0].host).collect();
        rows().filter(|row| hosts.contains(&row[0].host)).flatten().copied().collect::<Vec<_>>()
    };
    let bins = in_rows(stack_from_5_3);
    if bins.is_empty() { in_rows(stack_before_5_3) } else { bins }
}

/// The members of those circular lists that start at one of `heads`.
fn ring_members(dump: &Dump, heads: impl Iterator<Item = Addr>) -> Result<BTreeSet<Addr>> {
    let (memory, mut members) = (&dump.memory, BTreeSet::new());
    for head in heads.filter(|head| head.is_multiple_of(8)).collect::<BTreeSet<_>>() {
        dump.context.check()?;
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
