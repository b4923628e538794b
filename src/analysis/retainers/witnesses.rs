//! Picks the blocks whose clues speak for a branch, in proportion to their size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::holdings::Holdings;
use super::policy::{self, MOST_NODES_SEARCHED, WITNESSES};
use super::sample::{Member, Sampler, mass, thin};
use super::tree::Branch;
use crate::analysis::leads::{ClueGatherer, Clues};
use crate::base::{Order, Result, parallel};
use crate::graph::Node;

/// So many of a witness's holders are asked too.
const HOLDERS: usize = 4;
/// Of more children than this, some speak for all, beside those that are large.
const CROWD: usize = 4096;

/// Gives the large branches their clues. `samples` has the members of each.
pub(super) fn add_clues(
    holdings: &Holdings<'_>,
    branches: &mut [Branch],
    samples: &[Vec<Member>],
) -> Result<()> {
    let held: Vec<u64> = branches.iter().map(|branch| branch.size.held.bytes).collect();
    let is_wanted =
        |at: &usize| branches[*at].tier.is_live() && policy::is_worth_a_lead(held[*at], held[0]);
    // A branch takes over the clues of a part that is nearly all of it, and costs nothing.
    let part = |at: usize| {
        let largest = branches[at].children.first().copied().filter(is_wanted);
        largest.filter(|part| policy::is_nearly_all(held[*part] as i64, held[at] as i64))
    };
    let mut wanted: Vec<usize> = (1..branches.len()).filter(is_wanted).collect();
    wanted.order_by_key(|at| Reverse(held[*at]));
    let innermost = |at| std::iter::successors(Some(at), |at| part(*at)).last().unwrap_or(at);
    let wanted: Vec<_> = wanted.into_iter().map(|at| (at, innermost(at))).collect();
    let mut sources = BTreeSet::new();
    for (_, source) in &wanted {
        sources.extend((sources.len() < policy::MOST_LEADS).then_some(*source));
    }
    let gathered = parallel::try_map(sources, |source| {
        holdings.holders.paths.image.context().check()?;
        Ok((source, clues_below(holdings, &samples[source])))
    });
    let gathered = BTreeMap::from_iter(gathered?);
    for (at, source) in wanted {
        branches[at].clues = gathered.get(&source).cloned().unwrap_or_default();
    }
    Ok(())
}

fn clues_below(holdings: &Holdings<'_>, members: &[Member]) -> Clues {
    let (paths, edges) = (holdings.holders.paths, &holdings.holders.graph.edges);
    let mut gatherer = ClueGatherer::new(paths.image, paths.objects, edges);
    for (node, bytes) in witnesses(holdings, members) {
        let above = std::iter::successors(Some(node), |at| Some(paths.ownership.parent(*at)));
        let line: Vec<_> =
            above.map_while(|at| paths.ownership.block(at)).take(1 + HOLDERS).collect();
        gatherer.add_live(&line, bytes);
    }
    gatherer.finish()
}

/// Each with the bytes that it stands for. In a long chain, the links that the search ends at stand
/// for the rest.
fn witnesses(holdings: &Holdings<'_>, members: &[Member]) -> Vec<(Node, f64)> {
    let paths = holdings.holders.paths;
    let own_bytes =
        |node| paths.ownership.block(node).map_or(0, |id| paths.image.heap.block(id).span.len());
    let (mut wave, mut passed, mut searched) = (members.to_vec(), Vec::new(), 0);
    while !wave.is_empty() && searched < MOST_NODES_SEARCHED {
        wave = thin(wave, WITNESSES);
        let mut next = Sampler::new(mass(&wave) / WITNESSES as f64);
        for member in &wave {
            passed.push(Member { bytes: own_bytes(member.node), ..*member });
            let children = holdings.children(member.node);
            let skip = 1 + children.size_hint().1.unwrap_or(0) / CROWD;
            for (number, child) in children.enumerate() {
                match holdings.member(child, member.weight) {
                    large if skip > 1 && large.bytes > member.bytes / CROWD as u64 => {
                        next.offer(large)
                    }
                    one if number % skip == 0 => {
                        next.offer(Member { weight: one.weight * skip as f64, ..one })
                    }
                    _ => {}
                }
            }
        }
        searched += wave.len();
        wave = next.finish();
    }
    let scale = mass(members) / mass(&passed).max(1.0);
    thin(passed, WITNESSES).into_iter().map(|it| (it.node, it.mass() * scale)).collect()
}
