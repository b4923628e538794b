//! What else leads to the memory of a retainer.

use super::toy_program::ToyProgram;
use crate::analysis::finding::{Matter, Rivals};
use crate::analysis::why::diagnose;
use crate::base::Addr;
use crate::graph::Root;

const NODES: usize = 40;
/// A static variable that the toy language does not use.
const SLOT: u64 = 4;
const STACK: Rivals = Rivals::Root(Root::Stack { thread: Some(1) });

/// The rivals of the largest retainer, given a list whose nodes are all of one size.
fn rivals(refer: impl FnOnce(&mut ToyProgram, &[Addr])) -> Rivals {
    let mut program = ToyProgram::new();
    let nodes = program.many(NODES as u64, 29_000);
    nodes.windows(2).for_each(|link| program.process.write(link[0], 0, link[1]));
    refer(&mut program, &nodes);
    let findings = diagnose(&program.snapshot()).unwrap().findings;
    let mut rivals = findings.into_iter().filter_map(|finding| match finding.about {
        Matter::Retainer { rivals, .. } => Some(rivals),
        _ => None,
    });
    rivals.next().unwrap()
}

fn rivals_of_a_static(refer: impl FnOnce(&mut ToyProgram, &[Addr])) -> Rivals {
    rivals(|program, nodes| {
        program.process.set_static(SLOT, nodes[0]);
        refer(program, nodes);
    })
}

#[test]
fn a_sole_holder_has_no_rival() {
    let unrelated = |program: &mut ToyProgram, _: &[Addr]| {
        let inner = program.data(1000);
        let local = program.record(&[inner]);
        program.process.push_on_stack(local);
    };
    assert_eq!(rivals_of_a_static(unrelated), Rivals::None);
}

#[test]
fn a_stack_is_named_if_it_leads_to_over_a_tenth() {
    for (reached, expected) in [(NODES / 10, Rivals::Slight), (NODES / 10 + 1, STACK)] {
        let found = rivals_of_a_static(|program, nodes| {
            program.process.push_on_stack(nodes[NODES - reached]);
        });
        assert_eq!(found, expected, "{reached} nodes");
    }
}

#[test]
fn a_rival_may_lead_there_through_its_own_blocks() {
    let found = rivals_of_a_static(|program, nodes| {
        let owner = program.record(&[nodes[1]]);
        program.process.push_on_stack(owner);
    });
    assert_eq!(found, STACK);
}

#[test]
fn a_leaked_block_is_not_named() {
    assert_eq!(
        rivals_of_a_static(|program, nodes| _ = program.record(&[nodes[1]])),
        Rivals::Slight
    );
}

#[test]
fn another_variable_with_the_same_object_is_not_overlooked() {
    let found = rivals_of_a_static(|program, nodes| _ = program.process.set_static(9, nodes[0]));
    assert_eq!(found, Rivals::Slight);
}

#[test]
fn holders_that_share_most_of_it_are_sharers() {
    let found = rivals_of_a_static(|program, nodes| {
        let inner = program.list(&[nodes[5]]);
        let far = (0..9).fold(inner, |next, _| program.record(&[next]));
        program.process.set_static(9, far);
    });
    assert_eq!(found, Rivals::Sharers);
}

#[test]
fn a_runtimes_variable_is_rivalled_by_its_locals_and_not_by_bare_pointers() {
    let borrowed = rivals(|program, nodes| {
        program.global("cache", nodes[0]);
        program.process.push_on_stack(nodes[1]);
    });
    assert_eq!(borrowed, Rivals::Slight);
    let owned = rivals(|program, nodes| {
        program.global("cache", nodes[0]);
        program.local("batch", nodes[1]);
    });
    assert!(matches!(&owned, Rivals::Root(root) if root.to_string() == "batch"), "{owned:?}");
}
