//! Immediate dominators, from a breadth-first tree and the edges that are not in it.
//!
//! Most blocks have one owner, so the tree is nearly the answer. Lifting each other edge's target
//! to the common ancestor of its sources mends the rest in a few passes. That can take quadratic
//! time on deep graphs, so it has a budget, past which Lengauer and Tarjan's algorithm takes over.

mod lengauer_tarjan;

use rayon::prelude::*;

use crate::base::progress::Progress;
use crate::base::{Column, Result};

const CHUNK: usize = 1 << 18;
/// The steps that lifting may take for each node and edge. Slower graphs are better off without it.
const STEPS_PER_ITEM: u64 = 48;

/// Pairs of source and target, in the order of their sources.
#[derive(Default)]
pub(super) struct CrossEdges {
    full: Vec<Column<[u32; 2]>>,
    last: Vec<[u32; 2]>,
}

impl CrossEdges {
    #[inline]
    pub fn push(&mut self, source: u32, target: u32) -> Result<()> {
        self.last.push([source, target]);
        if self.last.len() == CHUNK {
            self.full.push(Column::from_vec(std::mem::replace(
                &mut self.last,
                Vec::with_capacity(CHUNK),
            ))?);
        }
        Ok(())
    }

    pub fn renumber_targets(&mut self, numbers: &[u32]) {
        let chunks =
            self.full.par_iter_mut().map(|chunk| &mut chunk[..]).chain([&mut self.last[..]]);
        chunks.for_each(|chunk| {
            chunk.iter_mut().for_each(|[_, target]| *target = numbers[*target as usize])
        });
    }

    fn chunks(&self) -> impl Iterator<Item = &[[u32; 2]]> {
        self.full.iter().map(|chunk| &chunk[..]).chain([&self.last[..]])
    }

    fn len(&self) -> usize {
        self.chunks().map(<[_]>::len).sum()
    }
}

/// Node 0 is the top, and every other node has a higher number than its parent.
pub(super) fn immediate(parents: &[u32], cross: &CrossEdges) -> Result<Column<u32>> {
    match lift(parents, cross, STEPS_PER_ITEM * (parents.len() + cross.len()) as u64)? {
        Some(dominators) => Ok(dominators),
        None => lengauer_tarjan::immediate(parents, cross),
    }
}

fn lift(parents: &[u32], cross: &CrossEdges, budget: u64) -> Result<Option<Column<u32>>> {
    let mut column = Column::zeroed(parents.len())?;
    column.copy_from_slice(parents);
    let mut lifter = Lifter { dominators: &mut column, budget, changed: true };
    while std::mem::take(&mut lifter.changed) {
        let progress = Progress::start("finding dominators", cross.len() as u64);
        for chunk in cross.chunks() {
            if !chunk.iter().all(|&[source, target]| lifter.relax(source, target)) {
                return Ok(None);
            }
            progress.advance(chunk.len() as u64)?;
        }
        // Once a node has been lifted, the edge from its parent is an edge like any other.
        for (node, &parent) in (0..).zip(parents) {
            if lifter.dominators[node as usize] != parent && !lifter.relax(parent, node) {
                return Ok(None);
            }
        }
    }
    Ok(Some(column))
}

struct Lifter<'a> {
    dominators: &'a mut [u32],
    budget: u64,
    changed: bool,
}

impl Lifter<'_> {
    /// Lifts `target` until its dominator is above `source` too. False once the budget is spent.
    #[inline]
    fn relax(&mut self, source: u32, target: u32) -> bool {
        let before = self.dominators[target as usize];
        let (mut high, mut low, mut steps) = (before.min(source), before.max(source), 1);
        while high != low && high != 0 {
            let above = self.dominators[low as usize];
            (high, low) = (high.min(above), high.max(above));
            steps += 1;
        }
        if high != before {
            self.dominators[target as usize] = high;
            self.changed = true;
        }
        self.budget = self.budget.saturating_sub(steps);
        self.budget > 0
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
        let mut renumbered: Vec<Vec<u32>> = Vec::new();
        while let Some(&old) = order.get(renumbered.len()) {
            let (source, mut targets) = (renumbered.len() as u32, Vec::new());
            for target in lists[old as usize].iter().filter(|target| **target != 0) {
                let known = order.iter().position(|other| other == target);
                targets.push(known.unwrap_or(order.len()) as u32);
                if let Some(number) = known {
                    cross.push(source, number as u32).unwrap();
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
            prop_assert_eq!(&lift(&parents, &cross, u64::MAX).unwrap().unwrap()[..], &expected[..]);
            prop_assert_eq!(&lengauer_tarjan::immediate(&parents, &cross).unwrap()[..], &expected[..]);
        }
    }

    #[test]
    fn a_deep_chain_that_points_back_at_its_start_exhausts_the_budget() {
        let (parents, mut cross): (Vec<u32>, _) =
            ((0..200_000u32).map(|n| n.saturating_sub(1)).collect(), CrossEdges::default());
        (3..200_000).for_each(|source| cross.push(source, 2).unwrap());
        assert!(lift(&parents, &cross, STEPS_PER_ITEM * 400_000).unwrap().is_none());
        assert_eq!(immediate(&parents, &cross).unwrap()[..], parents[..]);
    }
}
