//! The fast path of the walk: small, sound chunks, one window of addresses at a time.

use super::chunk::{FLAGS, PREV_INUSE};
use super::segment::Segment;
use crate::allocators::{Run, State};
use crate::base::{Addr, Result, Span, align_down, machine};

/// The extent of a run, which is the unit of parallel work in every later stage.
pub const WINDOW: u64 = 4 << 20;
/// A chunk of this size gets a run of its own.
const LARGE: u64 = 1 << 20;
/// How far into a window to look for a chunk to start from.
const GUESS_REACH: u64 = 16 << 10;

/// Consecutive chunks, from `start` up to `next`.
pub struct Stretch {
    pub start: Addr,
    pub next: Addr,
    pub run: Run,
}

/// Walks to the end of the window that holds `start`, or to a chunk that needs a closer look.
pub fn walk(segment: &Segment, start: Addr) -> Result<Option<Stretch>> {
    let chunks = segment.chunks;
    let stop = align_down(start, WINDOW).saturating_add(WINDOW) - start;
    let end = segment.limit().saturating_add(chunks.header());
    let bytes = chunks.memory.view(Span::new(start, end)).bytes;
    let hop = if chunks.word == 8 { hop::<8> } else { hop::<4> };
    let (bounds, states) = hop(bytes, stop as usize, segment.forbidden_bits());
    let Some(len) = bounds.last().copied().filter(|len| *len > 0) else { return Ok(None) };
    let run = Run::packed(chunks.context, chunks.block(start), bounds, chunks.word as u32, states)?;
    Ok(Some(Stretch { start, next: start + u64::from(len), run: run.in_arena(segment.arena) }))
}

/// Walks a window from what looks like its first chunk. The caller checks the guess.
pub fn guess_and_walk(segment: &Segment, window: Addr) -> Result<Option<Stretch>> {
    let start = segment.footholds(Span::sized(window, GUESS_REACH)).next();
    start.map_or(Ok(None), |start| walk(segment, start))
}

fn hop<const WORD: usize>(bytes: &[u8], stop: usize, forbidden: u64) -> (Vec<u32>, Vec<State>) {
    let header_at = |offset: usize| {
        let (footer, head) = bytes.get(offset..offset + 2 * WORD)?.split_at(WORD);
        let value = |field: &[u8]| {
            let mut wide = [0; 8];
            wide[..WORD].copy_from_slice(field);
            u64::from_le_bytes(wide)
        };
        Some((value(footer), value(head)))
    };
    let expected = stop.min(bytes.len()) / 64;
    let (mut bounds, mut states) = (Vec::with_capacity(expected + 1), Vec::with_capacity(expected));
    bounds.push(0);
    let (mut offset, mut head) = (0, header_at(0).map_or(0, |(_, head)| head));
    while offset < stop {
        let size = head & !FLAGS;
        machine::prefetch_beyond(&bytes[offset.min(bytes.len())..]);
        if head & forbidden != 0 || !(4 * WORD as u64..LARGE).contains(&size) {
            break;
        }
        let Some((footer, next_head)) = header_at(offset + size as usize) else { break };
        let is_free = next_head & PREV_INUSE == 0;
        // Multiplying keeps a branch on `is_free`, which cannot be predicted, out of the loop.
        if (footer ^ size) * u64::from(is_free) != 0 {
            break;
        }
        (offset, head) = (offset + size as usize, next_head);
        bounds.push(offset as u32);
        states.push(if is_free { State::Free } else { State::Used });
    }
    (bounds, states)
}
