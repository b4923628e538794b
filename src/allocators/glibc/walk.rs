//! Walks a segment from chunk to chunk, past foreign memory, lost bytes and damage.

use super::chunk::{Chunks, PREV_INUSE};
use super::damage::{self, Damage};
use super::segment::{Ending, Segment};
use super::window::{self, Stretch, WINDOW};
use crate::allocators::{Run, State};
use crate::base::{Addr, Progress, Result, Span, align_down, parallel};

/// After a window with so many chunks, the next ones are walked in parallel from guessed starts.
const DENSE: usize = 2000;
const WINDOWS_AHEAD: u64 = 32;
/// A segment with more damage than this is given up.
const MOST_DAMAGE: usize = 1000;
/// A chunk that is being split or merged can show as damage so many chunks later, by old headers.
const MISLEADING_CHUNKS: usize = 32;

#[derive(Default)]
pub struct Walked {
    pub runs: Vec<Run>,
    /// What another caller of `sbrk` took from the middle of the segment.
    pub foreign: Vec<Span>,
    /// Where no chunks could be told apart, because the core lacks bytes or has too much damage.
    pub lost: Vec<Span>,
    pub damage: Vec<Damage>,
}

pub fn walk(segment: &Segment, progress: &Progress) -> Result<Walked> {
    let mut walker = Walker { segment, chunks: segment.chunks, out: Walked::default() };
    let (mut at, mut guessed) = (segment.first, Vec::new().into_iter().peekable());
    let (mut guessed_to, mut is_dense) = (0, false);
    loop {
        if is_dense && at >= guessed_to {
            let first = align_down(at, WINDOW);
            guessed_to = first.saturating_add(WINDOWS_AHEAD * WINDOW).min(segment.limit());
            guessed = walk_ahead(segment, Span::new(at, guessed_to))?.into_iter().peekable();
        }
        // A guess counts only if the walk arrives exactly at its start.
        while guessed.next_if(|stretch: &Stretch| stretch.start < at).is_some() {}
        let stretch = match guessed.next_if(|stretch| stretch.start == at) {
            Some(stretch) => Some(stretch),
            None => window::walk(segment, at)?,
        };
        is_dense = stretch.as_ref().is_some_and(|stretch| stretch.run.states.len() >= DENSE);
        let next = match stretch {
            Some(stretch) => {
                walker.out.runs.push(stretch.run);
                Some(stretch.next)
            }
            None => walker.step(at)?,
        };
        let Some(next) = next else { return Ok(walker.out) };
        progress.advance(next.saturating_sub(at))?;
        at = next;
    }
}

fn walk_ahead(segment: &Segment, span: Span) -> Result<Vec<Stretch>> {
    let windows: Vec<Addr> =
        (align_down(span.start, WINDOW)..span.end).step_by(WINDOW as usize).collect();
    let walk = |start: Addr| match start <= span.start {
        true => window::walk(segment, span.start),
        false => window::guess_and_walk(segment, start),
    };
    Ok(parallel::try_map(windows, walk)?.into_iter().flatten().collect())
}

struct Walker<'a> {
    segment: &'a Segment<'a>,
    chunks: Chunks<'a>,
    out: Walked,
}

impl Walker<'_> {
    /// Deals with a chunk that the fast path declined. Returns where to go on, unless at the end.
    fn step(&mut self, chunk: Addr) -> Result<Option<Addr>> {
        let (segment, chunks) = (self.segment, self.chunks);
        if segment.is_top(chunk) {
            self.push_top(chunk);
            return Ok(None);
        }
        if chunk >= segment.limit() {
            self.finish(chunk);
            return Ok(None);
        }
        if chunks.head(chunk).is_none() || self.out.damage.len() >= MOST_DAMAGE {
            let next = segment.resynchronise(chunk + 1).filter(|_| chunks.head(chunk).is_none());
            self.out.lost.push(Span::new(chunk, next.unwrap_or(segment.limit())));
            return Ok(next.or(Some(segment.limit())));
        }
        if let Some(end) = segment.fenceposts(chunk) {
            let next = segment.resynchronise(end).unwrap_or(segment.limit());
            self.out.foreign.push(Span::new(end, next));
            return Ok(Some(next));
        }
        let Some(next) = segment.after(chunk) else { return self.skip_damage(chunk).map(Some) };
        let state = match chunks.head(next) {
            None => State::Unknown,
            Some(head) if head & PREV_INUSE != 0 => State::Used,
            Some(_) if chunks.footer(next) == Some(next - chunk) => State::Free,
            Some(_) => return self.wrong_footer(chunk, next).map(Some),
        };
        self.push(chunk, next, state);
        Ok(Some(next))
    }

    /// The header at `next` says that `chunk` is free, but does not repeat its size.
    fn wrong_footer(&mut self, chunk: Addr, next: Addr) -> Result<Addr> {
        let is_free = self.chunks.is_in_bin(chunk);
        self.push(chunk, next, if is_free { State::Free } else { State::Used });
        if is_free && self.segment.holds_from(next) {
            let detail = "the size at the end of this free block is overwritten".into();
            let block = self.chunks.block(chunk);
            let damage = Damage::new(damage::FOOTER_WRITE, block, detail, self.arena());
            self.out.damage.push(damage.near(Span::new(block, next)));
            return Ok(next);
        }
        if next == self.segment.limit() { Ok(next) } else { self.skip_damage(next) }
    }

    /// Makes one block of unknown state from the damaged chunk to the next sound one.
    fn skip_damage(&mut self, chunk: Addr) -> Result<Addr> {
        let segment = self.segment;
        let misled = self.last_chunk().and_then(|last| Some((last, self.true_end(last, chunk)?)));
        let (victim, next) = match misled {
            Some(found) => {
                self.pop()?;
                found
            }
            None => (chunk, self.end_of_damaged(chunk)),
        };
        if let Some(last) = self.last_chunk().filter(|last| self.chunks.is_in_bin(*last))
            && self.chunks.footer(victim) == Some(victim - last)
            && let Some(state) = self.out.runs.last_mut().and_then(|run| run.states.last_mut())
        {
            *state = State::Free;
        }
        self.report_header(victim, next);
        self.push(victim, next.min(segment.span.end), State::Unknown);
        Ok(next)
    }

    fn end_of_damaged(&self, chunk: Addr) -> Addr {
        let segment = self.segment;
        let by_size = segment.after(chunk).filter(|next| segment.holds_from(*next));
        let by_search = || segment.resynchronise(chunk.saturating_add(self.chunks.smallest()));
        by_size.or_else(by_search).unwrap_or(segment.limit()).max(chunk + 1)
    }

    /// If the size of `last`, though possible, is what led the walk `astray`: where `last` ends.
    fn true_end(&self, last: Addr, astray: Addr) -> Option<Addr> {
        let (segment, chunks) = (self.segment, self.chunks);
        if segment.after(last) != Some(astray) {
            return None;
        }
        let end = segment.resynchronise(last + chunks.smallest()).unwrap_or(segment.limit());
        let only_low_byte_differs = (end - last) >> 8 == (astray - last) >> 8;
        // A fill that ran one byte too far leaves the same byte on both sides of the boundary.
        let boundary = chunks.memory.bytes(last + chunks.word - 4, 5)?;
        let is_filled = boundary.iter().all(|byte| *byte == boundary[0]);
        let has_footer = chunks.footer(end) == Some(end - last) && chunks.is_in_bin(last);
        let overshot = end < astray && (only_low_byte_differs || segment.is_crowded(end, astray));
        (end != astray && (overshot || has_footer || (is_filled && only_low_byte_differs)))
            .then_some(end)
    }

    /// The walk has reached the segment's limit, and found no sound top chunk there.
    fn finish(&mut self, chunk: Addr) {
        let (segment, head) = (self.segment, self.chunks.head(chunk));
        let is_damaged = match segment.ending {
            Ending::Top(top) => {
                self.report_top(top, head.is_some());
                return;
            }
            Ending::Fencepost(_) => self.chunks.size(chunk) > Some(self.chunks.smallest()),
            Ending::Unknown => false,
        };
        if is_damaged {
            self.report_header(chunk, segment.span.end);
        }
    }

    fn report_top(&mut self, top: Addr, is_damaged: bool) {
        if is_damaged {
            self.report_header(top, self.segment.span.end);
        }
        self.push_top(top);
    }

    fn report_header(&mut self, chunk: Addr, next: Addr) {
        let head = self.chunks.head(chunk).unwrap_or_default();
        let whose =
            if self.segment.ending == Ending::Top(chunk) { "the top chunk's" } else { "its" };
        let detail = format!("{whose} size field reads {head:#x}");
        let suspect = self.last_chunk().map(|last| self.chunks.block(last));
        let mut damage =
            Damage::new(damage::HEADER_OVERFLOW, self.chunks.block(chunk), detail, self.arena());
        let headers = self.chunks_so_far().take(MISLEADING_CHUNKS);
        damage.scenes.extend(headers.map(|header| Span::sized(header, 1)));
        self.out.damage.push(damage.suspecting(suspect).near(Span::new(chunk, next)));
    }

    fn arena(&self) -> Option<Addr> {
        Some(self.segment.arena)
    }

    fn last_chunk(&self) -> Option<Addr> {
        self.chunks_so_far().next()
    }

    /// From the last to the first.
    fn chunks_so_far(&self) -> impl Iterator<Item = Addr> {
        let runs = self.out.runs.iter().rev();
        let blocks = runs.flat_map(|run| (0..run.states.len()).rev().map(|index| run.block(index)));
        blocks.map(|block| self.chunks.chunk_of(block.start))
    }

    fn pop(&mut self) -> Result<()> {
        if let Some(run) = self.out.runs.pop().filter(|run| run.states.len() > 1) {
            self.out.runs.push(run.part(self.segment.chunks.context, 0..run.states.len() - 1)?);
        }
        Ok(())
    }

    /// A block also has the use of the first word of the next header.
    fn push(&mut self, chunk: Addr, next: Addr, state: State) {
        self.push_block(chunk, next.saturating_add(self.chunks.word), state);
    }

    fn push_top(&mut self, top: Addr) {
        self.push_block(top, self.segment.span.end, State::Free);
    }

    fn push_block(&mut self, chunk: Addr, end: Addr, state: State) {
        let block = Span::new(self.chunks.block(chunk), end);
        if !block.is_empty() {
            let run = Run::single(block.start, block.len(), state);
            self.out.runs.push(run.in_arena(self.segment.arena));
        }
    }
}
