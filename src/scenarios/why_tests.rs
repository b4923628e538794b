//! What heads `why`: the large parts of the memory, and whether any is leaked.

use super::toy_program::{OBJECT, ToyProgram, real};
use crate::analysis::digest::Digest;
use crate::analysis::fragmentation::Fragmentation;
use crate::analysis::why::{Conclusion, LeakState, Whereabouts, Why};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
/// A block, and the variable that holds it.
const LIVE: u64 = 201_000 + OBJECT;

/// For a program that has [`LIVE`] bytes before its work.
fn edited(work: impl FnOnce(&mut ToyProgram), edit: impl FnOnce(&mut Digest)) -> Conclusion {
    let program = ToyProgram::new().then(|program| program.hold("cache", LIVE - OBJECT));
    conclude(&program.then(work), edit)
}

fn after(work: impl FnOnce(&mut ToyProgram)) -> Conclusion {
    edited(work, |_| {})
}

fn conclude(program: &ToyProgram, edit: impl FnOnce(&mut Digest)) -> Conclusion {
    let snapshot = program.snapshot();
    let mut digest = Digest::new(&snapshot).unwrap();
    edit(&mut digest);
    let free = Fragmentation::new(snapshot.image().unwrap(), snapshot.objects().unwrap()).unwrap();
    Why::new(&snapshot, &digest, &free).unwrap().conclusion
}

fn kinds(conclusion: &Conclusion) -> Vec<Whereabouts> {
    conclusion.parts.iter().map(|(kind, _)| *kind).collect()
}

#[test]
fn a_program_without_leaks_is_told_so() {
    let found = after(|_| {});
    assert_eq!(found.parts, [(Whereabouts::Live, LIVE)]);
    assert_eq!((found.leaks, found.zeros), (Some(LeakState::None), None));
}

#[test]
fn the_large_parts_come_largest_first() {
    let found = after(|program| {
        program.discard(301_000);
        program.churn(251_000);
    });
    assert_eq!(kinds(&found), [Whereabouts::Garbage, Whereabouts::Free, Whereabouts::Live]);
    assert_eq!(found.parts[0].1, 301_000 + OBJECT);
}

#[test]
fn a_leak_is_a_part_from_a_fifth_of_the_memory_and_else_a_remark() {
    // Stacks, static data and the top of the heap add a few pages.
    let (small, large) = (after(|it| _ = it.data(49_000)), after(|it| _ = it.data(59_000)));
    assert_eq!(small.parts, [(Whereabouts::Live, LIVE)]);
    assert_eq!(small.leaks, Some(LeakState::Some(49_000)));
    assert_eq!(large.parts, [(Whereabouts::Live, LIVE), (Whereabouts::Leaked, 59_000)]);
    assert_eq!(large.leaks, None);
}

#[test]
fn without_roots_nothing_is_called_leaked() {
    let found = after(|program| {
        program.data(301_000);
        program.process.truncate_core(0x2000);
    });
    assert_eq!(found.parts, [(Whereabouts::Unreached, 301_000), (Whereabouts::Live, LIVE)]);
    assert_eq!(found.leaks, Some(LeakState::RootsLost));
}

#[test]
fn an_unsound_heap_is_not_called_free_of_leaks() {
    for (is_complete, expected) in
        [(false, LeakState::HeapUndecoded), (true, LeakState::HeapDamaged)]
    {
        let damage = |digest: &mut Digest| {
            (digest.soundness.is_complete, digest.soundness.is_reliable) = (is_complete, false);
        };
        assert_eq!(edited(|_| {}, damage).leaks, Some(expected));
    }
}

#[test]
fn uncertain_blocks_leave_leaks_unsure() {
    let found = edited(|_| {}, |digest| digest.footprint.blocks.uncertain = real(24));
    assert_eq!(found.leaks, Some(LeakState::NoneSure));
}

#[test]
fn a_program_with_only_free_blocks_has_called_malloc() {
    let program = ToyProgram::new().then(|program| {
        let block = program.data(1000);
        program.process.free(block);
    });
    assert_eq!(conclude(&program, |_| {}).leaks, Some(LeakState::None));
    let no_blocks = |digest: &mut Digest| digest.footprint.blocks.free_in = Default::default();
    assert_eq!(conclude(&program, no_blocks).leaks, Some(LeakState::NoMalloc));
}

#[test]
fn mappings_may_hide_a_leak_from_1_mib_and_a_fifth_of_the_memory() {
    let cases = [
        (MIB - 1, 0, LeakState::None),
        (MIB, 0, LeakState::NoneInBlocks),
        (MIB, 4 * MIB, LeakState::None),
    ];
    for (mapped, modules, expected) in cases {
        let enlarge = |digest: &mut Digest| {
            digest.footprint.mappings[0].share = real(mapped);
            digest.footprint.modules += real(modules);
        };
        let found = edited(|program| _ = program.map_and_fill(4 * KIB), enlarge);
        assert_eq!(
            (found.parts[0].0, found.leaks),
            (Whereabouts::OutsideAllocators, Some(expected))
        );
    }
}

#[test]
fn a_runtime_that_is_not_decoded_has_its_heap_and_the_blocks_it_holds() {
    let found = after(|program| {
        program.link_go();
        let (heap, block) = (program.map_and_fill(200 * KIB), program.data(101_000));
        program.process.write(heap, 0, block);
    });
    let theirs = 200 * KIB + 101_000;
    assert_eq!(found.parts, [(Whereabouts::InRuntimes, theirs), (Whereabouts::Live, LIVE)]);
    assert_eq!((found.leaks, found.runtimes[0].name), (None, "Go"));
}

#[test]
fn zeros_are_mentioned_if_they_are_a_large_part() {
    for (zeros, expected) in [(30_000, None), (50_000, Some(50_000))] {
        let found = edited(|_| {}, |digest| digest.footprint.blocks.live.doubtful = zeros);
        assert_eq!(found.zeros, expected);
    }
}
