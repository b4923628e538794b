//! Marks blocks as free, from the lists and caches in which allocators keep them.

use super::{Run, State};
use crate::base::{Addr, Corruption, Order, Span};
use crate::dump::Memory;

pub const BROKEN_LINK: &str = "write after free";
pub const DOUBLE_FREE: &str = "double free";

/// The state of the block that starts at `address`, among sorted, disjoint runs.
pub fn state_at(runs: &mut [Run], address: Addr) -> Option<&mut State> {
    let run = &mut runs[Span::search(runs, address, Run::span)?];
    let index = run.find(address).filter(|index| run.block(*index).start == address)?;
    Some(&mut run.states[index])
}

/// Gives `state` to the blocks of a list that is linked through their first words, and counts them.
/// `owner` is the structure that holds `head`.
pub fn mark_list(
    memory: &Memory,
    runs: &mut [Run],
    owner: Addr,
    head: Addr,
    state: State,
) -> Result<u64, Corruption> {
    let (mut holder, mut block, mut count) = (owner, head, 0);
    while block != 0 {
        let Some(slot) = state_at(runs, block) else {
            let detail = format!("a free list goes from here to {block:#x}, which is no block");
            let kind = if count == 0 { "broken free list" } else { BROKEN_LINK };
            return Err(Corruption { address: holder, kind, detail, suspect: None });
        };
        if slot.is_free() {
            return Err(double_free(block));
        }
        *slot = state;
        count += 1;
        (holder, block) = (block, memory.word(block).unwrap_or(0));
    }
    Ok(count)
}

pub fn double_free(address: Addr) -> Corruption {
    let detail = "this block is listed as free twice".into();
    Corruption { address, kind: DOUBLE_FREE, detail, suspect: None }
}

/// After a list broke, any block that is not known to be free may have been on it.
pub fn doubt(states: &mut [State]) {
    states.iter_mut().filter(|state| !state.is_free()).for_each(|state| *state = State::Unknown);
}

/// Sorts runs by address, and drops those that overlap an earlier one, as only damage makes them.
pub fn sort_runs(runs: &mut Vec<Run>) {
    runs.retain(|run| !run.span().is_empty());
    runs.order_by_key(Run::span);
    runs.dedup_by(|next, kept| next.span().start < kept.span().end);
}
