//! Lifts the target of each edge until its dominator is above the source too.
//!
//! A lift never passes the true dominator, however stale the tree that it was worked out on. So
//! threads can lift side by side, and the passes end at the same tree.

use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use rayon::prelude::*;

use super::CrossEdges;
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{Column, Context, Result};

/// A piece of work is some cross edges, or the edges to so many nodes from their parents.
const NODES_IN_A_PIECE: usize = 1 << 12;
/// So many are shared out at a time, which keeps the lifts roughly in the order of the nodes.
pub const PIECES_AT_A_TIME: usize = 64;
/// The budget, for each node and each cross edge. A graph that exceeds it is quicker done the other way.
const STEPS_FOR_EACH: usize = 24;
/// One piece has this many for each edge, so that a deep graph shows early.
const STEPS_FOR_AN_EDGE: usize = 48;
/// And this many, once that has shown.
const STEPS_IN_HASTE: usize = 8;
const SPARE_STEPS: usize = 1 << 20;
/// What a piece costs before its first step.
const STEPS_OF_A_PIECE: usize = NODES_IN_A_PIECE / 4;
/// If no more than this share of the pieces lift anything, they alone are gone through until they rest.
const SHARE_TANGLED: usize = 4;
/// So many nodes, which dominate most others, note whether a lift passes them.
const UPPER_NODES: usize = 1 << 16;

/// Lifting in haste goes on while the targets of this share of the edges come to the top.
const SHARE_AT_THE_TOP: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Lifted {
    All,
    /// The graph is too deep for this method, but many targets have come to the top.
    Partly,
    Hardly,
}

/// `column` starts as a copy of `parents`.
pub fn lift(
    context: &Context,
    column: &mut Column<u32>,
    parents: &[u32],
    cross: &CrossEdges,
) -> Result<Lifted> {
    let upper = parents.len().min(UPPER_NODES);
    let mut lifter = Lifter {
        dominators: column.shared(),
        parents,
        crossing: cross.chunks().collect(),
        steps_left: (STEPS_FOR_EACH * (parents.len() + cross.len()) + SPARE_STEPS).into(),
        is_too_deep: false.into(),
        has_lifted: parents.chunks(NODES_IN_A_PIECE).map(|_| false.into()).collect(),
        is_passed: (0..upper).map(|_| false.into()).collect(),
        is_settled: (0..=upper).map(|node| node == 0).collect(),
    };
    // The edge from a parent matters only once a node has been lifted.
    let all = lifter.crossing.len() + parents.len().div_ceil(NODES_IN_A_PIECE);
    let (mut pieces, mut is_whole) = ((0..lifter.crossing.len()).collect::<Vec<_>>(), true);
    loop {
        let restless = lifter.pass(context, &pieces)?;
        if *lifter.is_too_deep.get_mut() {
            let has_paid = lifter.has_many_at_the_top(0..lifter.crossing.len());
            return Ok(if has_paid { Lifted::Partly } else { Lifted::Hardly });
        } else if is_whole && restless.is_empty() {
            return Ok(Lifted::All);
        }
        is_whole = restless.is_empty() || restless.len() > all / SHARE_TANGLED;
        pieces = if is_whole { (0..all).collect() } else { restless };
        if is_whole {
            let both = lifter.is_settled.iter_mut().zip(&mut lifter.is_passed);
            both.for_each(|(is_settled, is_passed)| {
                *is_settled = !std::mem::take(is_passed.get_mut())
            });
        }
    }
}

struct Lifter<'a> {
    dominators: &'a [AtomicU32],
    parents: &'a [u32],
    crossing: Vec<&'a [[u32; 2]]>,
    steps_left: AtomicUsize,
    is_too_deep: AtomicBool,
    /// For each piece of nodes.
    has_lifted: Vec<AtomicBool>,
    /// For the upper nodes, since this whole pass began.
    is_passed: Vec<AtomicBool>,
    /// No lift passed it from the start of the last whole pass to that of this. So it is still above all
    /// that it was above, and the edges to what it dominates need no second look. The last entry is false.
    is_settled: Vec<bool>,
}

/// The two ends of an edge on their way up to their common ancestor.
#[derive(Clone, Copy, Default)]
struct Walk {
    from_source: u32,
    from_target: u32,
    /// The target's dominator so far.
    before: u32,
    target: u32,
}

impl Lifter<'_> {
    /// The pieces that lifted anything.
    fn pass(&self, context: &Context, pieces: &[usize]) -> Result<Vec<usize>> {
        let progress = context.progress("finding dominators", pieces.len() as u64);
        let relax = |walks: &mut Vec<Walk>, piece: &usize| {
            self.spend(STEPS_OF_A_PIECE);
            match piece.checked_sub(self.crossing.len()) {
                None => self.start_across(self.crossing[*piece], walks),
                Some(piece) => self.start_from_parents(piece * NODES_IN_A_PIECE, walks),
            }
            self.relax(walks).then_some(*piece)
        };
        let mut restless = Vec::new();
        for some in pieces.chunks(PIECES_AT_A_TIME) {
            let outcomes: Vec<_> = some.par_iter().map_init(Vec::new, relax).collect();
            restless.extend(outcomes.into_iter().flatten());
            progress.advance(some.len() as u64)?;
            if self.is_too_deep.load(Relaxed) && !self.has_many_at_the_top(some.iter().copied()) {
                break;
            }
        }
        Ok(restless)
    }

    /// By the first few cross edges of each piece.
    fn has_many_at_the_top(&self, pieces: impl Iterator<Item = usize>) -> bool {
        const SAMPLE: usize = 64;
        let edges = pieces
            .filter_map(|piece| self.crossing.get(piece))
            .flat_map(|it| it.iter().take(SAMPLE));
        let (mut all, mut at_the_top) = (0, 0);
        for [_, target] in edges {
            all += 1;
            at_the_top += usize::from(self.dominators[*target as usize].load(Relaxed) == 0);
        }
        at_the_top > all / SHARE_AT_THE_TOP
    }

    fn spend(&self, steps: usize) {
        if self.steps_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(steps)).is_err() {
            self.is_too_deep.store(true, Relaxed);
        }
    }

    #[inline(always)]
    fn needs_a_look(&self, dominator: u32) -> bool {
        !self.is_settled[(dominator as usize).min(self.is_settled.len() - 1)]
    }

    fn start_across(&self, edges: &[[u32; 2]], walks: &mut Vec<Walk>) {
        walks.resize(edges.len(), Walk::default());
        let (dominators, mut len) = (self.dominators, 0);
        for (at, &[source, target]) in edges.iter().enumerate() {
            prefetch_item(dominators, edges.get(at + SCATTER_LEAD).map_or(0, |it| it[1] as usize));
            let before = dominators[target as usize].load(Relaxed);
            walks[len] = Walk { from_source: source, from_target: before, before, target };
            prefetch_item(dominators, before as usize);
            len += usize::from(self.needs_a_look(before) & (source != before));
        }
        walks.truncate(len);
    }

    fn start_from_parents(&self, first: usize, walks: &mut Vec<Walk>) {
        walks.clear();
        if !self.has_lifted[first / NODES_IN_A_PIECE].load(Relaxed) {
            return;
        }
        let pairs = self.parents[first..].iter().zip(&self.dominators[first..]);
        for (node, (&parent, dominator)) in (first as u32..).zip(pairs.take(NODES_IN_A_PIECE)) {
            let before = dominator.load(Relaxed);
            if (before != parent) & self.needs_a_look(before) {
                walks.push(Walk { from_source: parent, from_target: before, before, target: node });
            }
        }
    }

    /// Whether any target moved.
    fn relax(&self, mut walks: &mut [Walk]) -> bool {
        let most_steps = match self.is_too_deep.load(Relaxed) {
            true => STEPS_IN_HASTE * walks.len(),
            false => STEPS_FOR_AN_EDGE * walks.len() + self.parents.len().min(SPARE_STEPS),
        };
        let (dominators, is_passed) = (self.dominators, &self.is_passed[..]);
        let (mut lifts, mut lifted, mut steps) = (vec![[0; 2]; walks.len() + 1], 0, 0);
        // All walks take one step at a time, so that their cache misses overlap.
        while !walks.is_empty() {
            steps += walks.len();
            if steps > most_steps {
                self.is_too_deep.store(true, Relaxed);
                break;
            }
            let mut going_on = 0;
            for at in 0..walks.len() {
                let Walk { from_source, from_target, before, target } = walks[at];
                // The lower end has the higher number.
                let lifts_it = from_target > from_source;
                let passed = select_unpredictable(lifts_it, from_target as usize, usize::MAX);
                if let Some(is_passed) = is_passed.get(passed).filter(|it| !it.load(Relaxed)) {
                    is_passed.store(true, Relaxed);
                }
                let above = dominators[from_source.max(from_target) as usize].load(Relaxed);
                let from_source = select_unpredictable(lifts_it, from_source, above);
                let from_target = select_unpredictable(lifts_it, above, from_target);
                prefetch_item(dominators, from_source.max(from_target) as usize);
                let is_done = (from_source == from_target) | (from_target == 0);
                lifts[lifted] = [target, from_target];
                walks[going_on] = Walk { from_source, from_target, before, target };
                lifted += usize::from(is_done & (from_target != before));
                going_on += usize::from(!is_done);
            }
            walks = &mut walks[..going_on];
        }
        for &[target, above] in &lifts[..lifted] {
            if dominators[target as usize].load(Relaxed) > above {
                dominators[target as usize].fetch_min(above, Relaxed);
                let has_lifted = &self.has_lifted[target as usize / NODES_IN_A_PIECE];
                if !has_lifted.load(Relaxed) {
                    has_lifted.store(true, Relaxed);
                }
            }
        }
        self.spend(steps);
        lifted > 0
    }
}
