//! Lists, trees and chained tables as one structure: each node stands beside the first, not below it.

use super::holdings::Holdings;
use super::policy::LINKED_NODES_FOR_A_SAMPLE;
use super::sample::{Member, Sampler, mass};
use crate::graph::Node;

impl Holdings<'_> {
    /// Whether `child` is the next node of the structure that `parent` is a node of.
    #[inline]
    pub(super) fn is_link(&self, parent: Node, child: Node) -> bool {
        let paths = self.holders.paths;
        let ids = paths.ownership.block(parent).zip(paths.ownership.block(child));
        ids.is_some_and(|(parent, child)| paths.is_link(parent, child))
    }

    pub(super) fn is_linked(&self, node: Node) -> bool {
        let paths = self.holders.paths;
        paths.ownership.block(node).is_some_and(|id| paths.objects.labels.info(id).is_linked)
    }

    /// About `quota` of `heads` and of the nodes that they link to, each with what it alone holds.
    pub(super) fn unlink(&self, heads: Vec<Member>, quota: usize) -> Vec<Member> {
        let (linked, mut others): (Vec<_>, Vec<_>) =
            heads.into_iter().partition(|it| self.is_linked(it.node));
        let all = mass(&linked);
        let (mut sampler, mut pending, mut few) =
            (Sampler::new(all / quota as f64), linked, Vec::new());
        for visited in 0..quota * LINKED_NODES_FOR_A_SAMPLE {
            let Some(mut member) = pending.pop() else { break };
            for next in self.children(member.node).filter(|it| self.is_link(member.node, *it)) {
                let next = self.member(next, member.weight);
                member.bytes = member.bytes.saturating_sub(next.bytes);
                pending.push(next);
            }
            sampler.offer(member);
            few.extend((visited <= quota).then_some(member));
        }
        let mut sample = if few.len() <= quota { few } else { sampler.finish() };
        // The nodes that were reached speak for the rest.
        let scale = if pending.is_empty() { 1.0 } else { all / mass(&sample).max(1.0) };
        sample.iter_mut().for_each(|member| member.weight *= scale);
        others.append(&mut sample);
        others
    }
}
