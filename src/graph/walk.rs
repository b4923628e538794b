//! Breadth-first reachability, without recursion.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::edges::{Edges, Marks};
use crate::base::bits::WORD;
use crate::base::{BitSet, Result, Totals, machine, parallel};
use crate::heap::AllocId;

/// A level with at least this share of all ids repays a pass over a set of them.
const WIDE_LEVEL: usize = 256;
/// Each part of a wide level has a set of its own, so there are few.
const MOST_PARTS: usize = 8;
const WORDS_AT_A_TIME: usize = 1 << 10;

/// Marks in `seen` the seeds and all that they reach by edges of any kind, stopping at what was
/// seen before.
pub(super) fn spread(
    edges: &Edges,
    seen: &mut BitSet,
    seeds: impl IntoIterator<Item = u32>,
) -> Result<()> {
    spread_by((edges, Marks::ALL), seen, seeds, None)
}

/// As [`spread`], and gives the sum of the weights of the newly marked blocks.
pub(super) fn spread_and_weigh(
    edges: &Edges,
    seen: &mut BitSet,
    seeds: impl IntoIterator<Item = u32>,
    weight: impl Fn(AllocId) -> Totals,
) -> Result<Totals> {
    let mut totals = Totals::default();
    spread_by((edges, Marks::ALL), seen, seeds, Some(&mut |id| totals += weight(AllocId::at(id))))?;
    Ok(totals)
}

/// As [`spread`], by the edges that have one of some marks. `visit` gets each newly marked id.
pub(super) fn spread_by(
    (edges, marks): (&Edges, Marks),
    seen: &mut BitSet,
    seeds: impl IntoIterator<Item = u32>,
    mut visit: Option<&mut dyn FnMut(usize)>,
) -> Result<()> {
    let mut level: Vec<u32> = seeds.into_iter().filter(|id| !seen.put(*id as usize)).collect();
    let (mut next, wide) = (Vec::new(), WIDE_LEVEL.max(seen.len() / WIDE_LEVEL));
    while !level.is_empty() {
        if level.len() > wide {
            // A level that is a set has its rows read in order.
            let mut set = BitSet::with_capacity(seen.len());
            set.extend(level.drain(..).map(|id| id as usize));
            while machine::at_its_best(
                #[inline(always)]
                || count(&set),
            ) > wide
            {
                edges.context.check()?;
                visit.iter_mut().for_each(|visit| set.ones().for_each(visit));
                set = targets_of((edges, marks), &set);
                set.difference_with(seen);
                seen.union_with(&set);
            }
            level.extend(set.ones().map(|id| id as u32));
        }
        for id in level.drain(..) {
            if let Some(visit) = &mut visit {
                visit(id as usize);
            }
            let row = edges.from(AllocId(id));
            for (at, target) in row.ids.iter().enumerate() {
                if marks.has(row.edge(at).mark) && !seen.put(*target as usize) {
                    next.push(*target);
                }
            }
        }
        std::mem::swap(&mut level, &mut next);
    }
    Ok(())
}

#[inline(always)]
fn count(set: &BitSet) -> usize {
    let mut count = 0;
    for word in set.as_slice() {
        count += word.count_ones() as usize;
    }
    count
}

fn targets_of((edges, marks): (&Edges, Marks), sources: &BitSet) -> BitSet {
    let next = AtomicUsize::new(0);
    let found = parallel::map(0..rayon::current_num_threads().min(MOST_PARTS), |_| {
        let mut found = BitSet::with_capacity(sources.len());
        let words = found.as_mut_slice();
        loop {
            let first = next.fetch_add(WORDS_AT_A_TIME, Ordering::Relaxed);
            let rest = sources.as_slice().get(first..).unwrap_or_default();
            let Some(some) = rest.chunks(WORDS_AT_A_TIME).next() else { return found };
            machine::at_its_best(
                #[inline(always)]
                || {
                    edges.of_set(
                        (first, some),
                        #[inline(always)]
                        |_, row, kinds| {
                            let are_all_followed = marks.covers(kinds);
                            for (at, id) in row.ids.iter().enumerate() {
                                let bit =
                                    usize::from(are_all_followed || marks.has(row.edge(at).mark));
                                words[*id as usize / WORD] |= bit << (*id as usize % WORD);
                            }
                        },
                    )
                },
            );
        }
    });
    let unite = |mut all: BitSet, part| {
        all |= part;
        all
    };
    found.into_iter().reduce(unite).unwrap_or_default()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Adjacency lists of a random graph.
    pub fn graphs(max_nodes: u32) -> impl Strategy<Value = Vec<Vec<u32>>> {
        (1..max_nodes, 2..5usize).prop_flat_map(|(nodes, degree)| {
            prop::collection::vec(prop::collection::vec(0..nodes, 0..degree), nodes as usize)
        })
    }

    /// What `start` reaches without passing `blocked`, by repeating until nothing changes.
    pub fn naive_reach(lists: &[Vec<u32>], start: usize, blocked: Option<usize>) -> Vec<bool> {
        let mut reached: Vec<bool> =
            (0..lists.len()).map(|n| n == start && Some(n) != blocked).collect();
        loop {
            let before = reached.clone();
            for (_, targets) in lists.iter().enumerate().filter(|(source, _)| before[*source]) {
                targets
                    .iter()
                    .for_each(|to| reached[*to as usize] |= Some(*to as usize) != blocked);
            }
            if reached == before {
                return reached;
            }
        }
    }

    pub fn config() -> ProptestConfig {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() }
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn spreading_agrees_with_a_naive_search(lists in graphs(2500)) {
            let mut seen = BitSet::with_capacity(lists.len());
            let visits = spread_and_weigh(&Edges::from_lists(&lists), &mut seen, [0], |_| Totals::one(1)).unwrap().count as usize;
            prop_assert_eq!((0..lists.len()).map(|n| seen[n]).collect::<Vec<_>>(), naive_reach(&lists, 0, None));
            prop_assert_eq!(visits, seen.count_ones(..));
        }
    }
}
