//! Anchors, leaks, tiers and dominators, from a core's bytes to the last stage.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::SyntheticProcess;
use crate::base::{Addr, Totals};
use crate::graph::{AnchorKind, Node, Tier};
use crate::snapshot::Snapshot;

const SIZE: u64 = 56;

/// The stages' answers, by the addresses that a test knows.
struct Answers(Snapshot);

impl Answers {
    fn of(process: &SyntheticProcess) -> Answers {
        Answers(process.snapshot())
    }

    fn node(&self, block: Addr) -> Node {
        self.0.ownership().unwrap().node(self.0.heap().unwrap().find(block).unwrap()).unwrap()
    }

    /// `None` for a root.
    fn address(&self, node: Node) -> Option<Addr> {
        Some(self.0.heap().unwrap().block(self.0.ownership().unwrap().block(node)?).span.start)
    }

    fn tier(&self, block: Addr) -> Tier {
        self.0.ownership().unwrap().tier(self.node(block))
    }

    fn parent(&self, block: Addr) -> Option<Addr> {
        self.address(self.0.ownership().unwrap().parent(self.node(block)))
    }

    fn dominator(&self, block: Addr) -> Node {
        self.0.ownership().unwrap().dominator(self.node(block))
    }

    fn retained(&self, block: Addr) -> Totals {
        self.0.retention().unwrap().retained(self.node(block))
    }

    fn leaked(&self) -> Vec<Addr> {
        let blocks = self.0.heap().unwrap().blocks_of(self.0.leaks().unwrap().leaked.ones());
        blocks.map(|block| block.span.start).collect()
    }

    /// Each group's head and its number of blocks.
    fn leak_groups(&self) -> Vec<(Addr, u64)> {
        let (heap, graph) = (self.0.heap().unwrap(), self.0.graph().unwrap());
        let groups = self.0.leaks().unwrap().groups(&graph.edges, heap).unwrap();
        groups.iter().map(|it| (heap.block(it.head).span.start, it.totals.count)).collect()
    }
}

/// Blocks of [`SIZE`] bytes, with pointers between them by index.
fn linked<const N: usize>(edges: &[(usize, usize)]) -> (SyntheticProcess, [Addr; N]) {
    let mut process = SyntheticProcess::new();
    let blocks = [SIZE; N].map(|size| process.malloc(size));
    let mut used = [0; N];
    for &(from, to) in edges {
        process.write(blocks[from], used[from], blocks[to]);
        used[from] += 8;
    }
    (process, blocks)
}

fn blocks_of_one_size(count: u64) -> Totals {
    Totals { count, bytes: count * SIZE }
}

#[test]
fn each_place_outside_the_heap_anchors_in_its_own_way() {
    let (mut process, [global, mapped, local, in_register, other_local, lost]) = linked(&[]);
    process.set_static(0, global);
    let mapping = process.map_anonymous(100);
    process.write(mapping, 64, mapped);
    process.push_on_stack(local);
    process.set_register(in_register);
    process.spawn_thread();
    process.push_on_stack(other_local);

    let answers = Answers::of(&process);
    let (heap, graph) = (answers.0.heap().unwrap(), answers.0.graph().unwrap());
    for (block, kind, tier) in [
        (global, AnchorKind::Static, Tier::Static),
        (mapped, AnchorKind::Static, Tier::Transient),
        (local, AnchorKind::Stack, Tier::Transient),
        (in_register, AnchorKind::Register, Tier::Transient),
        (other_local, AnchorKind::Stack, Tier::Transient),
    ] {
        let anchors = graph.anchors.iter().filter(|it| Some(it.target) == heap.find(block));
        assert_eq!(anchors.map(|anchor| anchor.kind).collect::<Vec<_>>(), [kind]);
        assert_eq!(answers.tier(block), tier);
    }
    assert_eq!(answers.leaked(), [lost]);
}

#[test]
fn dead_frames_and_free_blocks_hold_nothing() {
    let (mut process, [freed, in_freed, in_dead_frame]) = linked(&[]);
    process.write(freed, 32, in_freed);
    process.free(freed);
    process.set_static(0, freed);
    let stack_pointer = process.push_on_stack(0);
    process.write(stack_pointer - 1024, 0, in_dead_frame);
    assert_eq!(Answers::of(&process).leaked(), [in_freed, in_dead_frame]);
}

#[test]
fn a_leak_group_is_headed_by_what_no_other_leak_reaches() {
    let (mut process, [_, head, ring, _, _, held]) =
        linked(&[(1, 0), (1, 5), (2, 3), (3, 2), (3, 4)]);
    process.set_static(0, held);
    let answers = Answers::of(&process);
    assert_eq!(answers.leak_groups(), [(head, 2), (ring, 3)]);
    assert_eq!((answers.tier(head), answers.retained(head)), (Tier::Leaked, blocks_of_one_size(2)));
}

#[test]
fn a_pointer_holds_a_block_up_to_its_last_byte() {
    let (mut process, [inside, past]) = linked(&[]);
    process.set_static(0, inside + SIZE - 1);
    process.set_static(1, past + SIZE);
    assert_eq!(Answers::of(&process).leaked(), [past]);
}

#[test]
fn a_pointer_deep_into_a_block_owns_it_only_if_nothing_else_does() {
    let (mut process, [stray, holder, owner]) = linked(&[(1, 2)]);
    let large = process.malloc(1 << 16);
    process.set_static(0, stray);
    process.set_static(1, holder);
    process.write(stray, 0, large + (1 << 15));
    assert_eq!(Answers::of(&process).parent(large), Some(stray));

    process.write(owner, 0, large);
    let answers = Answers::of(&process);
    assert_eq!(answers.parent(large), Some(owner));
    assert_eq!(answers.retained(stray), blocks_of_one_size(1));
}

#[test]
fn a_stack_slot_takes_nothing_from_a_static() {
    let (mut process, [list, middle, last, local]) = linked(&[(0, 1), (1, 2), (3, 1)]);
    process.set_static(0, list);
    process.push_on_stack(last);
    process.push_on_stack(local);
    let answers = Answers::of(&process);
    assert_eq!((answers.tier(last), answers.parent(last)), (Tier::Static, Some(middle)));
    assert_eq!(answers.retained(list), blocks_of_one_size(3));
    assert_eq!(answers.retained(local), blocks_of_one_size(1));
}

#[test]
fn a_shared_block_belongs_to_where_its_paths_part() {
    let (mut process, [top, left, right, shared]) =
        linked(&[(0, 1), (0, 2), (1, 3), (2, 3), (3, 0)]);
    process.set_static(0, top);
    let answers = Answers::of(&process);
    assert_eq!(answers.address(answers.dominator(shared)), Some(top));
    assert_eq!(
        [top, left, right].map(|it| answers.retained(it)),
        [4, 1, 1].map(blocks_of_one_size)
    );

    process.set_static(1, right);
    let answers = Answers::of(&process);
    assert_eq!(answers.address(answers.dominator(shared)), None);
    assert_eq!(answers.retained(top), blocks_of_one_size(2));
}

#[test]
fn the_head_of_a_long_list_retains_all_of_it() {
    const COUNT: u64 = 100_000;
    let (mut process, mut head) = (SyntheticProcess::new(), 0);
    for _ in 0..COUNT {
        let block = process.malloc(200);
        process.write(block, 0, head);
        process.fill(block);
        head = block;
    }
    process.set_static(0, head);
    assert_eq!(Answers::of(&process).retained(head), Totals { count: COUNT, bytes: COUNT * 200 });
}

const NODES: usize = 16;

/// What `roots` lead to without passing through `avoided`.
fn reach(edges: &[(usize, usize)], roots: &[usize], avoided: &BTreeSet<usize>) -> BTreeSet<usize> {
    let (mut reached, mut pending) = (BTreeSet::new(), roots.to_vec());
    while let Some(node) = pending.pop() {
        if !avoided.contains(&node) && reached.insert(node) {
            pending.extend(edges.iter().filter(|edge| edge.0 == node).map(|edge| edge.1));
        }
    }
    reached
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(100)
    })]

    #[test]
    fn a_block_retains_what_its_tier_would_lose_with_it(
        rows in prop::collection::vec(prop::collection::vec(0..NODES, 0..4), NODES),
        statics in prop::collection::vec(0..NODES, 0..3),
        locals in prop::collection::vec(0..NODES, 0..4),
    ) {
        let edges = rows.iter().enumerate().flat_map(|(from, row)| row.iter().map(move |to| (from, *to)));
        let edges: Vec<_> = edges.collect();
        let (mut process, blocks) = linked::<NODES>(&edges);
        for (slot, node) in (0..).zip(&statics) {
            process.set_static(slot, blocks[*node]);
        }
        for node in &locals {
            process.push_on_stack(blocks[*node]);
        }
        let (answers, mut earlier) = (Answers::of(&process), BTreeSet::new());
        for (tier, roots) in [(Tier::Static, statics), (Tier::Transient, locals)] {
            let members = reach(&edges, &roots, &earlier);
            for &node in &members {
                let left = reach(&edges, &roots, &(&earlier | &BTreeSet::from([node])));
                let lost = blocks_of_one_size((members.len() - left.len()) as u64);
                prop_assert_eq!((answers.tier(blocks[node]), answers.retained(blocks[node])), (tier, lost));
            }
            earlier.extend(members);
        }
        let unreached = (0..NODES).filter(|node| !earlier.contains(node)).map(|node| blocks[node]);
        prop_assert_eq!(answers.leaked(), unreached.collect::<Vec<_>>());
    }
}
