//! The real decoders find in a synthetic core what the builder was told.

use super::SyntheticProcess;
use crate::base::Soundness;
use crate::heap::StackKind;

#[test]
fn blocks_read_back_with_their_sizes_and_states() {
    let mut process = SyntheticProcess::new();
    let blocks = [0, 25, 100, 24, 24, 2000, 24, 24].map(|size| process.malloc(size));
    blocks.iter().for_each(|block| process.fill(*block));
    [1, 2, 5, 7].iter().for_each(|index| process.free(blocks[*index]));
    let snapshot = process.snapshot();
    let found = snapshot.heap().unwrap().blocks();
    let found: Vec<_> =
        found.map(|it| (it.span.start, it.span.len(), it.state.is_free())).collect();
    let expected = [
        (0, 24, false),
        (1, 152, true),
        (3, 24, false),
        (4, 24, false),
        (5, 2008, true),
        (6, 24, false),
    ];
    assert_eq!(found[..6], expected.map(|(index, size, is_free)| (blocks[index], size, is_free)));
    assert!(matches!(found[6..], [(top, _, true)] if top == blocks[7]), "{found:x?}");
    snapshot.graph().unwrap();
    assert_eq!(snapshot.caveats(), []);
}

#[test]
fn each_thread_has_its_stack() {
    let mut process = SyntheticProcess::new();
    process.spawn_thread();
    let snapshot = process.snapshot();
    let stacks = snapshot.image().unwrap().ranges.stacks.iter();
    let stacks: Vec<_> = stacks.map(|stack| (stack.kind, stack.thread)).collect();
    assert_eq!(stacks, [(StackKind::UsedPthread, Some(1)), (StackKind::Main, Some(0))]);
    snapshot.graph().unwrap();
    assert_eq!(snapshot.caveats(), []);
}

#[test]
fn a_truncated_core_has_lost_roots() {
    let mut process = SyntheticProcess::new();
    process.truncate_core(0x2000);
    assert!(!Soundness::of(&process.snapshot().caveats()).has_roots);
}

#[test]
#[should_panic(expected = "overflows")]
fn a_write_past_its_block_is_refused() {
    let mut process = SyntheticProcess::new();
    let block = process.malloc(24);
    process.write(block, 24, 1);
}
