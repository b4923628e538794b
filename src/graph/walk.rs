//! Breadth-first reachability, without recursion.

use super::edges::{Edges, Marks};
use crate::base::bits::{Ones, WORD};
use crate::base::{BitSet, Result, machine, parallel};
use crate::heap::AllocId;

/// A level with at least this share of all ids repays a pass over a set of them.
const WIDE_LEVEL: usize = 256;
/// Each part of a wide level has a set of its own, so there are few.
const MOST_PARTS: usize = 8;

/// Marks in `seen` the seeds and all that they reach by edges of any kind, stopping at what was
/// seen before, and calls `visit` once for each newly marked block.
pub(super) fn spread(
    edges: &Edges,
    seen: &mut BitSet,
    seeds: impl IntoIterator<Item = u32>,
    visit: impl FnMut(AllocId),
) -> Result<()> {
    spread_by((edges, Marks::ALL), seen, seeds, visit)
}

/// As [`spread`], by the edges that have one of some marks.
pub(super) fn spread_by(
    (edges, marks): (&Edges, Marks),
    seen: &mut BitSet,
    seeds: impl IntoIterator<Item = u32>,
    mut visit: impl FnMut(AllocId),
) -> Result<()> {
    let mut level: Vec<u32> = seeds.into_iter().filter(|id| !seen.put(*id as usize)).collect();
    let mut next = Vec::new();
    while !level.is_empty() {
        level.iter().for_each(|id| visit(AllocId(*id)));
        if level.len() > WIDE_LEVEL.max(seen.len() / WIDE_LEVEL) {
            edges.context.check()?;
            // Read back from a set, the next level is in order, and so its rows are read in order.
            let mut found = targets_of((edges, marks), &level, seen.len());
            found.difference_with(seen);
            seen.union_with(&found);
            list(&found, &mut next);
        } else {
            for id in &level {
                let followed = edges.from(AllocId(*id)).iter().filter(|edge| marks.has(edge.mark));
                next.extend(followed.map(|edge| edge.block.0).filter(|id| !seen.put(*id as usize)));
            }
        }
        level.clear();
        std::mem::swap(&mut level, &mut next);
    }
    Ok(())
}

/// Threads each list a part of the set.
fn list(set: &BitSet, ids: &mut Vec<u32>) {
    let parts: Vec<_> = parallel::shares(set.as_slice()).collect();
    let counts =
        parallel::map(&parts, |words| words.iter().map(|it| it.count_ones() as usize).sum());
    ids.resize(counts.iter().sum(), 0);
    let (mut rest, mut first) = (&mut ids[..], 0);
    let tasks = parts.into_iter().zip(counts).map(|(words, count): (_, usize)| {
        first += words.len();
        (first - words.len(), words, rest.split_off_mut(..count).unwrap_or_default())
    });
    parallel::map(tasks, |(first, words, ids)| {
        let mut len = 0;
        for (number, word) in (first..).zip(words) {
            for bit in Ones(*word as u64) {
                (ids[len], len) = ((number * WORD + bit) as u32, len + 1);
            }
        }
    });
}

fn targets_of((edges, marks): (&Edges, Marks), sources: &[u32], ids: usize) -> BitSet {
    let parts =
        sources.chunks(sources.len().div_ceil(rayon::current_num_threads().min(MOST_PARTS)));
    let found = parallel::map(parts, |part| {
        let mut found = BitSet::with_capacity(ids);
        let words = found.as_mut_slice();
        machine::at_its_best(
            #[inline(always)]
            || {
                edges.from_each(
                    part,
                    #[inline(always)]
                    |_, row, kinds| {
                        let are_all_followed = marks.covers(kinds);
                        for (at, id) in row.ids.iter().enumerate() {
                            let bit = usize::from(are_all_followed || marks.has(row.edge(at).mark));
                            words[*id as usize / WORD] |= bit << (*id as usize % WORD);
                        }
                    },
                )
            },
        );
        found
    });
    found
        .into_iter()
        .reduce(|mut all, part| {
            all |= part;
            all
        })
        .unwrap_or_default()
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
            let (mut seen, mut visits) = (BitSet::with_capacity(lists.len()), 0);
            spread(&Edges::from_lists(&lists), &mut seen, [0], |_| visits += 1).unwrap();
            prop_assert_eq!((0..lists.len()).map(|n| seen[n]).collect::<Vec<_>>(), naive_reach(&lists, 0, None));
            prop_assert_eq!(visits, seen.count_ones(..));
        }
    }
}
