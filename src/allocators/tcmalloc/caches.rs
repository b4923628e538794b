//! The free blocks that have left their spans: in thread caches, and in transit between threads.

use std::collections::BTreeSet;

use crate::allocators::{Instance, Run, State, marking};
use crate::base::{Addr, Caveat, Span};
use crate::dump::{Memory, Module};

/// A `ThreadCache` starts with a `FreeList` for each class, and has its links after the last.
const FREE_LIST: u64 = 32;
const OBJECT_SIZE: u64 = 24;
const LARGEST_THREAD_CACHE: u64 = 128 * FREE_LIST + 128;

/// `CentralFreeList`, with its padding.
const CENTRAL_LIST: u64 = 1216;
const SIZE_CLASS: u64 = 8;
const SLOTS: u64 = 128;
const USED_SLOTS: u64 = 1152;
const MOST_SLOTS: u32 = 64;
const LONGEST_BATCH: usize = 1 << 15;

/// Marks the blocks of every thread cache that static `pointers` lead to, and returns the caches.
pub fn mark_threads(
    memory: &Memory,
    pointers: &[(Addr, Addr)],
    sizes: &[u64],
    instance: &mut Instance,
) -> Vec<Span> {
    let list = |cache: Addr, class: usize| cache.saturating_add(class as u64 * FREE_LIST);
    let is_cache = |cache: &Addr| {
        let size = |class| memory.u32(list(*cache, class).saturating_add(OBJECT_SIZE));
        (1..sizes.len()).all(|class| size(class).map(u64::from) == Some(sizes[class]))
    };
    let mut pending: Vec<Addr> = pointers.iter().map(|(_, at)| *at).filter(is_cache).collect();
    let mut caches = BTreeSet::new();
    while let Some(cache) = pending.pop() {
        if caches.insert(cache) {
            let links =
                Span::new(list(cache, sizes.len()), cache.saturating_add(LARGEST_THREAD_CACHE));
            pending.extend(memory.words(links).map(|(_, link)| link).filter(is_cache));
        }
    }
    for (cache, class) in caches.iter().flat_map(|at| (1..sizes.len()).map(move |n| (*at, n))) {
        let head = memory.word(list(cache, class)).unwrap_or(0);
        if let Err(damage) =
            marking::mark_list(memory, &mut instance.runs, cache, head, State::Cached)
        {
            instance.caveats.push(Caveat::Corruption(damage));
        }
    }
    caches.into_iter().map(|cache| Span::new(cache, list(cache, sizes.len()))).collect()
}

/// The static array of central lists, each of which knows its own class.
pub fn find_central(memory: &Memory, module: &Module, classes: u64) -> Option<Span> {
    let ones = memory.words_in(&module.data).filter(|(_, n)| *n == 1);
    let arrays = ones.filter_map(|(field, _)| field.checked_sub(CENTRAL_LIST + SIZE_CLASS));
    arrays.map(|array| Span::sized(array, classes * CENTRAL_LIST)).find(|array| {
        let class_at =
            |class| memory.word(array.start.checked_add(class * CENTRAL_LIST + SIZE_CLASS)?);
        (2..classes).all(|class| class_at(class) == Some(class))
    })
}

/// Frees the batches in the central lists' transfer slots.
pub fn mark_central(memory: &Memory, central: Span, runs: &mut [Run]) {
    for list in (central.start..central.end).step_by(CENTRAL_LIST as usize) {
        let used = memory.u32(list.saturating_add(USED_SLOTS)).unwrap_or(0).min(MOST_SLOTS);
        for slot in 0..u64::from(used) {
            let end = |n| memory.word_at(list.saturating_add(SLOTS), 2 * slot + n).unwrap_or(0);
            for block in batch(memory, runs, end(0), end(1)).unwrap_or_default() {
                marking::state_at(runs, block).into_iter().for_each(|state| *state = State::Free);
            }
        }
    }
}

/// A slot is counted before it is filled, so only a batch that reaches its tail is believed.
fn batch(memory: &Memory, runs: &mut [Run], head: Addr, tail: Addr) -> Option<Vec<Addr>> {
    let mut blocks = vec![head];
    let mut block = head;
    while block != tail {
        marking::state_at(runs, block).filter(|_| blocks.len() < LONGEST_BATCH)?;
        block = memory.word(block)?;
        blocks.push(block);
    }
    Some(blocks)
}
