//! Picks the blocks whose clues speak for a branch, in proportion to their size.

use super::holdings::Holdings;
use super::policy::{MOST_NODES_SEARCHED, WITNESSES};
use super::sample::{Member, Sampler, mass, thin};
use crate::analysis::leads::{ClueGatherer, Clues};
use crate::graph::Node;

/// So many of a witness's holders are asked too.
const HOLDERS: usize = 4;
/// Of more children than this, some speak for all, beside those that are large.
const CROWD: usize = 4096;

pub(super) fn clues_below(holdings: &Holdings<'_>, members: &[Member]) -> Clues {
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
