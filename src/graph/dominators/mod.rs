//! Immediate dominators, from a breadth-first tree and the edges that are not in it.
//!
//! Most blocks have one owner, so the tree is nearly the answer. Lifting each other edge's target
//! to the common ancestor of its sources mends the rest in a few passes. That can take quadratic
//! time on deep graphs, so it has a budget, past which Lengauer and Tarjan's algorithm takes over.

mod cross_edges;
mod lengauer_tarjan;
mod lifting;
mod skeleton;

pub(super) use cross_edges::CrossEdges;
use lifting::{Lifted, lift};

use crate::base::{Column, Context, Result};

/// Node 0 is the top, and every other node has a higher number than its parent.
pub(super) fn immediate(
    context: &Context,
    parents: &[u32],
    cross: &CrossEdges,
) -> Result<Column<u32>> {
    let mut dominators = Column::copied_by_all(context, parents)?;
    match lift(context, &mut dominators, parents, cross)? {
        Lifted::All => {}
        Lifted::Partly => skeleton::finish(context, &mut dominators, parents, cross)?,
        Lifted::Hardly => {
            drop(dominators);
            dominators = lengauer_tarjan::immediate(context, parents, cross)?;
        }
    }
    Ok(dominators)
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
        fn both_algorithms_agree_with_the_definition(lists in graphs(50), done: u64) {
            let (lists, parents, cross) = breadth_first(&lists);
            let expected = naive(&lists);
            let (context, mut lifted) = (Context::default(), parents.clone().into());
            prop_assert_eq!(lift(&context, &mut lifted, &parents, &cross).unwrap(), Lifted::All);
            prop_assert_eq!(&lengauer_tarjan::immediate(&context, &parents, &cross).unwrap()[..], &expected[..]);
            prop_assert_eq!(&lifted[..], &expected[..]);
            // Lifting may have given up at any point.
            let mut partly: Vec<u32> = (0..parents.len()).map(|at| if done >> at & 1 == 1 { expected[at] } else { parents[at] }).collect();
            skeleton::finish(&context, &mut partly, &parents, &cross).unwrap();
            prop_assert_eq!(partly, expected);
        }
    }

    #[test]
    fn a_deep_chain_that_points_back_at_its_start_exhausts_the_budget() {
        let (parents, mut cross): (Vec<u32>, _) =
            ((0..200_000u32).map(|n| n.saturating_sub(1)).collect(), CrossEdges::default());
        let context = Context::default();
        (3..200_000).for_each(|source| cross.extend(&context, &[[source, 2]]).unwrap());
        assert_eq!(
            lift(&context, &mut parents.clone().into(), &parents, &cross).unwrap(),
            Lifted::Hardly
        );
        assert_eq!(immediate(&Context::default(), &parents, &cross).unwrap()[..], parents[..]);
    }
}
