//! The live blocks that nothing reaches, and the blocks that head them.

use super::marking::Marker;
use super::walk::{spread, spread_and_weigh};
use super::{Edges, Graph, Uncertain, doubts};
use crate::base::{BitSet, Result, Totals};
use crate::heap::{AllocId, Heap};
use crate::objects::{Objects, ProcessImage};

pub struct Leaks {
    pub leaked: BitSet,
    /// What nothing reaches either, but may be in use.
    pub uncertain: Vec<Uncertain>,
}

/// A leaked block that no other leak reaches, or one block of such a cycle, with all it holds.
#[derive(Clone, Copy, Debug)]
pub struct LeakGroup {
    pub head: AllocId,
    pub totals: Totals,
}

impl Leaks {
    pub fn new(image: &ProcessImage, objects: &Objects, graph: &Graph) -> Result<Leaks> {
        let mut reached = graph.anchored(|_| true)?;
        let unrooted = graph.outside(&reached);
        let reach = Marker { heap: &image.heap, graph, unrooted: Some(&unrooted) };
        // What a collector will free is no leak, nor what it was told to keep.
        for (_, collector) in objects.offering(|it| it.collector).filter(|_| !unrooted.is_clear()) {
            let report = collector.garbage(&objects.labels, &unrooted, &reach)?;
            let ids = report.objects.iter().chain(&report.frozen);
            spread(&graph.edges, &mut reached, ids.map(|id| id.0))?;
        }
        Leaks::beyond(image, objects, graph, reached)
    }

    /// `reached` is all that roots and garbage lead to.
    pub(super) fn beyond(
        image: &ProcessImage,
        objects: &Objects,
        graph: &Graph,
        mut reached: BitSet,
    ) -> Result<Leaks> {
        let uncertain = doubts::find(image, objects, graph, &mut reached)?;
        Ok(Leaks { leaked: graph.outside(&reached), uncertain })
    }

    /// The leaks that no other leak points at.
    pub fn unreferenced(&self, edges: &Edges) -> BitSet {
        let mut unreferenced = self.leaked.clone();
        for edge in self.leaked.ones().flat_map(|id| edges.from(AllocId::at(id)).iter()) {
            unreferenced.remove(edge.block().index());
        }
        unreferenced
    }

    /// In address order. A block that two heads reach counts towards one of them.
    pub fn groups(&self, edges: &Edges, heap: &Heap) -> Result<Vec<LeakGroup>> {
        self.group_by(edges, |id| Totals::one(heap.block(id).span.len()))
    }

    /// Groups without any weight are left out.
    pub fn group_by(
        &self,
        edges: &Edges,
        weight: impl Fn(AllocId) -> Totals,
    ) -> Result<Vec<LeakGroup>> {
        let mut not_leaked = self.leaked.clone();
        not_leaked.toggle_range(..);
        // No start of a search is reached from an earlier one. Searching again from the last to
        // the first therefore leaves only those that no other leak reaches.
        let (mut seen, mut starts) = (not_leaked.clone(), Vec::new());
        for id in self.leaked.ones() {
            if !seen[id] {
                starts.push(id as u32);
                spread(edges, &mut seen, [id as u32])?;
            }
        }
        let (mut seen, mut groups) = (not_leaked, Vec::new());
        for head in starts.into_iter().rev() {
            let totals = spread_and_weigh(edges, &mut seen, [head], &weight)?;
            if totals.count > 0 {
                groups.push(LeakGroup { head: AllocId(head), totals });
            }
        }
        groups.reverse();
        Ok(groups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::walk::tests::{config, graphs, naive_reach};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn groups_cover_every_leak_once_and_no_head_reaches_another(lists in graphs(30)) {
            let leaks = Leaks { leaked: (0..lists.len()).collect(), uncertain: Vec::new() };
            let groups = leaks.group_by(&Edges::from_lists(&lists), |_| Totals::one(1)).unwrap();
            prop_assert_eq!(groups.iter().map(|g| g.totals.count).sum::<u64>(), lists.len() as u64);
            for group in &groups {
                let reached = naive_reach(&lists, group.head.index(), None);
                prop_assert_eq!(groups.iter().filter(|other| reached[other.head.index()]).count(), 1);
            }
        }
    }
}
