//! Immediate dominators, from a breadth-first tree and the edges that are not in it.
//!
//! Most blocks have one owner, so the tree is nearly the answer. Lifting each other edge's target
//! to the common ancestor of its sources mends the rest in a few passes. That can take quadratic
//! time on deep graphs, so it has a budget, past which Lengauer and Tarjan's algorithm takes over.

mod cross_edges;
mod lengauer_tarjan;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

pub(super) use cross_edges::CrossEdges;
use rayon::prelude::*;

use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{Column, Context, Result};

/// One thread looks for lifted nodes among so many at a time.
const NODES_AT_A_TIME: usize = 1 << 12;
/// So many pieces are shared out at a time, which keeps the lifts roughly in the order of the nodes.
const PIECES_AT_A_TIME: usize = 64;
// The budget of lifting. A graph that exceeds it is quicker done the other way.
const MOST_PASSES: usize = 16;
const STEPS_PER_EDGE: usize = 48;
const SPARE_STEPS: usize = 1 << 20;
const NO_LIFT: u32 = u32::MAX;

/// Node 0 is the top, and every other node has a higher number than its parent.
pub(super) fn immediate(
    context: &Context,
    parents: &[u32],
    cross: &CrossEdges,
) -> Result<Column<u32>> {
    match lift(context, parents, cross)? {
        Some(dominators) => Ok(dominators),
        None => lengauer_tarjan::immediate(context, parents, cross),
    }
}

/// `None` if the graph is too deep for this method.
///
/// A lift never passes the true dominator, however stale the tree that it was worked out on. So
/// threads can lift side by side, and the passes end at the same tree.
fn lift(context: &Context, parents: &[u32], cross: &CrossEdges) -> Result<Option<Column<u32>>> {
    let mut column = Column::copied_by_all(context, parents)?;
    let (dominators, crossing) = (column.shared(), cross.chunks().collect::<Vec<_>>());
    // A lift passes only nodes below where it ends. So an edge needs no second look if its target's
    // dominator is as high as the highest lift of the last pass went.
    let mut settled = 0;
    for pass in 0..MOST_PASSES {
        // Once a node has been lifted, the edge from its parent is an edge like any other.
        let pieces =
            crossing.len() + if pass == 0 { 0 } else { parents.len().div_ceil(NODES_AT_A_TIME) };
        let relax_piece = |walks: &mut Vec<Walk>, piece: usize| {
            match piece.checked_sub(crossing.len()) {
                None => start_across(dominators, crossing[piece], settled, walks),
                Some(piece) => start_from_parents(dominators, parents, piece, settled, walks),
            }
            relax(dominators, walks)
        };
        let (progress, mut highest) =
            (context.progress("finding dominators", pieces as u64), NO_LIFT);
        for first in (0..pieces).step_by(PIECES_AT_A_TIME) {
            let some = (first..pieces.min(first + PIECES_AT_A_TIME)).into_par_iter();
            let lifts = some.map_init(Vec::new, relax_piece).collect::<Vec<_>>();
            progress.advance(lifts.len() as u64)?;
            let Some(lifted) = lifts.into_iter().min().flatten() else { return Ok(None) };
            highest = highest.min(lifted);
        }
        if highest == NO_LIFT {
            return Ok(Some(column));
        }
        settled = highest;
    }
    Ok(None)
}

fn start_across(dominators: &[AtomicU32], edges: &[[u32; 2]], settled: u32, walks: &mut Vec<Walk>) {
    walks.resize(edges.len(), Walk::default());
    let mut len = 0;
    for (at, &[source, target]) in edges.iter().enumerate() {
        prefetch_item(dominators, edges.get(at + SCATTER_LEAD).map_or(0, |it| it[1] as usize));
        let before = dominators[target as usize].load(Relaxed);
        walks[len] = Walk::new(source, target, before);
        len += usize::from(before > settled);
    }
    walks.truncate(len);
}

fn start_from_parents(
    dominators: &[AtomicU32],
    parents: &[u32],
    piece: usize,
    settled: u32,
    walks: &mut Vec<Walk>,
) {
    walks.clear();
    for node in piece * NODES_AT_A_TIME..parents.len().min((piece + 1) * NODES_AT_A_TIME) {
        let before = dominators[node].load(Relaxed);
        if (before != parents[node]) & (before > settled) {
            walks.push(Walk::new(parents[node], node as u32, before));
        }
    }
}

/// Lifts each target until its dominator is above the source too. Gives the highest node that one was
/// lifted to, or `None` if it takes too many steps.
fn relax(dominators: &[AtomicU32], mut walks: &mut [Walk]) -> Option<u32> {
    let mut budget = STEPS_PER_EDGE * walks.len() + dominators.len().min(SPARE_STEPS);
    let (mut lifts, mut lifted, mut highest) = (vec![[0; 2]; walks.len() + 1], 0, NO_LIFT);
    // All walks take one step at a time, so that their cache misses overlap.
    while !walks.is_empty() {
        budget = budget.checked_sub(walks.len())?;
        let mut going_on = 0;
        for at in 0..walks.len() {
            let walk = walks[at];
            let is_done = (walk.high == walk.low) | (walk.high == 0);
            (lifts[lifted], walks[going_on]) = ([walk.target, walk.high], walk);
            lifted += usize::from(is_done & (walk.high != walk.before));
            going_on += usize::from(!is_done);
        }
        walks = &mut walks[..going_on];
        for at in 0..walks.len() {
            prefetch_item(dominators, walks.get(at + SCATTER_LEAD).map_or(0, |it| it.low as usize));
            let walk = &mut walks[at];
            let above = dominators[walk.low as usize].load(Relaxed);
            (walk.high, walk.low) = (walk.high.min(above), walk.high.max(above));
        }
    }
    for &[target, above] in &lifts[..lifted] {
        if dominators[target as usize].load(Relaxed) > above {
            dominators[target as usize].fetch_min(above, Relaxed);
        }
        highest = highest.min(above);
    }
    Some(highest)
}

/// Two nodes on their way up to their common ancestor. The higher one has the lower number.
#[derive(Clone, Copy, Default)]
struct Walk {
    high: u32,
    low: u32,
    before: u32,
    target: u32,
}

impl Walk {
    #[inline(always)]
    fn new(source: u32, target: u32, before: u32) -> Walk {
        Walk { high: before.min(source), low: before.max(source), before, target }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::walk::tests::{config, graphs, naive_reach};
    use proptest::prelude::*;

    /// The part of the graph that node 0 reaches, numbered breadth first.
    fn breadth_first(lists: &[Vec<u32>]) -> (Vec<Vec<u32>>, Vec<u32>, CrossEdges) {
        let (mut order, mut parents, mut cross) = (vec![0], vec![0], CrossEdges::default());
        let (mut renumbered, context) = (Vec::<Vec<u32>>::new(), Context::default());
        while let Some(&old) = order.get(renumbered.len()) {
            let (source, mut targets) = (renumbered.len() as u32, Vec::new());
            for target in lists[old as usize].iter().filter(|target| **target != 0) {
                let known = order.iter().position(|other| other == target);
                targets.push(known.unwrap_or(order.len()) as u32);
                if let Some(number) = known {
                    cross.extend(&context, &[[source, number as u32]]).unwrap();
                } else {
                    order.push(*target);
                    parents.push(source);
                }
            }
            renumbered.push(targets);
        }
        (renumbered, parents, cross)
    }

    /// Of the nodes whose removal cuts a node off, the nearest has the highest number.
    fn naive(lists: &[Vec<u32>]) -> Vec<u32> {
        let without: Vec<_> =
            (0..lists.len()).map(|cut| naive_reach(lists, 0, Some(cut))).collect();
        (0..lists.len())
            .map(|n| (0..n).rfind(|cut| !without[*cut][n]).unwrap_or(0) as u32)
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, ..config() })]

        #[test]
        fn both_algorithms_agree_with_the_definition(lists in graphs(50)) {
            let (lists, parents, cross) = breadth_first(&lists);
            let expected = naive(&lists);
            prop_assert_eq!(&lift(&Context::default(), &parents, &cross).unwrap().unwrap()[..], &expected[..]);
            prop_assert_eq!(&lengauer_tarjan::immediate(&Context::default(), &parents, &cross).unwrap()[..], &expected[..]);
        }
    }

    #[test]
    fn a_deep_chain_that_points_back_at_its_start_exhausts_the_budget() {
        let (parents, mut cross): (Vec<u32>, _) =
            ((0..200_000u32).map(|n| n.saturating_sub(1)).collect(), CrossEdges::default());
        let context = Context::default();
        (3..200_000).for_each(|source| cross.extend(&context, &[[source, 2]]).unwrap());
        assert!(lift(&Context::default(), &parents, &cross).unwrap().is_none());
        assert_eq!(immediate(&Context::default(), &parents, &cross).unwrap()[..], parents[..]);
    }
}
