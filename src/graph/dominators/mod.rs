//! Immediate dominators, from a breadth-first tree and the edges that are not in it.
//!
//! Most blocks have one owner, so the tree is nearly the answer. Lifting each other edge's target
//! to the common ancestor of its sources mends the rest in a few passes. That can take quadratic
//! time on deep graphs, so it has a budget, past which Lengauer and Tarjan's algorithm takes over.

mod cross_edges;
mod lengauer_tarjan;

use cross_edges::CHUNK;
pub(super) use cross_edges::CrossEdges;
use rayon::prelude::*;

use crate::base::{Column, Context, Result};

const PIECE: usize = 1 << 12;
// The budget of lifting. A graph that exceeds it is quicker done the other way.
const MOST_PASSES: usize = 16;
const STEPS_PER_EDGE: usize = 48;
const SPARE_STEPS: usize = 1 << 20;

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
fn lift(context: &Context, parents: &[u32], cross: &CrossEdges) -> Result<Option<Column<u32>>> {
    let mut dominators = Column::zeroed(context, parents.len())?;
    dominators.copy_from_slice(parents);
    for _ in 0..MOST_PASSES {
        let progress = context.progress("finding dominators", cross.len() as u64);
        let mut changed = false;
        for chunk in cross.chunks() {
            let Some(lifted) = relax(&mut dominators, chunk) else { return Ok(None) };
            changed |= lifted;
            progress.advance(chunk.len() as u64)?;
        }
        // Once a node has been lifted, the edge from its parent is an edge like any other.
        for (first, chunk) in (0..).step_by(CHUNK).zip(parents.chunks(CHUNK)) {
            let nodes = (first..).zip(chunk).zip(&dominators[first as usize..]);
            let edges: Vec<_> = nodes
                .filter(|((_, parent), above)| parent != above)
                .map(|((node, parent), _)| [*parent, node])
                .collect();
            let Some(lifted) = relax(&mut dominators, &edges) else { return Ok(None) };
            changed |= lifted;
        }
        if !changed {
            return Ok(Some(dominators));
        }
    }
    Ok(None)
}

/// Lifts each target until its dominator is above the source too, and says whether any moved.
///
/// A lift never passes the true dominator, however stale the tree that it was worked out on. So
/// threads can work lifts out side by side, and the passes end at the same tree.
fn relax(dominators: &mut [u32], edges: &[[u32; 2]]) -> Option<bool> {
    let lifts: Vec<_> =
        edges.par_chunks(PIECE).map(|piece| lifts(dominators, piece)).collect::<Option<_>>()?;
    for &[target, above] in lifts.iter().flatten() {
        dominators[target as usize] = dominators[target as usize].min(above);
    }
    Some(lifts.iter().any(|piece| !piece.is_empty()))
}

/// Pairs of a target and its new dominator, or `None` if finding them takes too many steps.
fn lifts(dominators: &[u32], edges: &[[u32; 2]]) -> Option<Vec<[u32; 2]>> {
    let mut budget = STEPS_PER_EDGE * edges.len() + dominators.len().min(SPARE_STEPS);
    // All walks take one step at a time, so that their cache misses overlap.
    let start = |&[source, target]: &[u32; 2]| {
        let before = dominators[target as usize];
        Walk { high: before.min(source), low: before.max(source), before, target }
    };
    let (mut all, mut lifts): (Vec<Walk>, _) = (edges.iter().map(start).collect(), Vec::new());
    let mut walks = &mut all[..];
    while !walks.is_empty() {
        budget = budget.checked_sub(walks.len())?;
        let mut going_on = 0;
        for at in 0..walks.len() {
            let walk = walks[at];
            let is_done = (walk.high == walk.low) | (walk.high == 0);
            if is_done & (walk.high != walk.before) {
                lifts.push([walk.target, walk.high]);
            }
            walks[going_on] = walk;
            going_on += usize::from(!is_done);
        }
        walks = &mut walks[..going_on];
        for walk in walks.iter_mut() {
            let above = dominators[walk.low as usize];
            (walk.high, walk.low) = (walk.high.min(above), walk.high.max(above));
        }
    }
    Some(lifts)
}

/// Two nodes on their way up to their common ancestor. The higher one has the lower number.
#[derive(Clone, Copy)]
struct Walk {
    high: u32,
    low: u32,
    before: u32,
    target: u32,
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
                    cross.push(&context, source, number as u32).unwrap();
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
        (3..200_000).for_each(|source| cross.push(&context, source, 2).unwrap());
        assert!(lift(&Context::default(), &parents, &cross).unwrap().is_none());
        assert_eq!(immediate(&Context::default(), &parents, &cross).unwrap()[..], parents[..]);
    }
}
