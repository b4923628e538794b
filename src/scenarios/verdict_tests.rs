//! Which cause of growth a diff closes on.

use super::toy_program::{ToyProgram, compare, real};
use crate::analysis::diff::Verdict;
use crate::analysis::digest::Digest;

const KIB: u64 = 1 << 10;

fn idle() -> ToyProgram {
    ToyProgram::new().then(|program| program.hold("settings", 1000))
}

fn verdict_after(work: impl FnOnce(&mut ToyProgram)) -> Verdict {
    verdict_of_edited(work, |_, _| {})
}

fn verdict_of_edited(
    work: impl FnOnce(&mut ToyProgram),
    edit: impl FnOnce(&mut Digest, &mut Digest),
) -> Verdict {
    let (mut before, mut after) = (idle().digest(), idle().then(work).digest());
    edit(&mut before, &mut after);
    compare([before, after]).steps[0].verdict
}

#[test]
fn the_largest_cause_is_the_verdict() {
    let verdicts =
        [Verdict::Used, Verdict::Leaked, Verdict::Garbage, Verdict::Free, Verdict::Mappings];
    for largest in verdicts {
        let bytes = |cause| if cause == largest { 101_000 } else { 81_000 };
        let verdict = verdict_after(|program| {
            program.hold("cache", bytes(Verdict::Used));
            program.data(bytes(Verdict::Leaked));
            program.discard(bytes(Verdict::Garbage));
            program.churn(bytes(Verdict::Free));
            program.map_and_fill(bytes(Verdict::Mappings));
        });
        assert_eq!(verdict, largest);
    }
}

#[test]
fn growth_under_64_kib_is_none() {
    let leaking = |second| verdict_after(|program| _ = [1000, second].map(|it| program.data(it)));
    assert_eq!(leaking(64 * KIB - 1016), Verdict::None);
    assert_eq!(leaking(64 * KIB - 1000), Verdict::Leaked);
}

#[test]
fn small_causes_do_not_add_up_to_a_verdict() {
    let verdict = verdict_after(|program| {
        program.hold("cache", 61_000);
        program.data(61_000);
    });
    assert_eq!(verdict, Verdict::None);
}

#[test]
fn growth_under_a_thousandth_of_the_used_heap_is_none() {
    for (heap, expected) in [(100_000_000, Verdict::Leaked), (102_000_000, Verdict::None)] {
        let enlarge = |before: &mut Digest, after: &mut Digest| {
            before.footprint.blocks.live += real(heap);
            after.footprint.blocks.live += real(heap);
        };
        assert_eq!(verdict_of_edited(|program| _ = program.data(101_000), enlarge), expected);
    }
}

#[test]
fn address_space_that_was_never_written_decides_nothing() {
    let verdict = verdict_after(|program| {
        program.process.map_anonymous(300 * KIB);
        program.process.malloc(300 * KIB);
    });
    assert_eq!(verdict, Verdict::None);
}

#[test]
fn blocks_that_were_merely_freed_are_no_growth() {
    let mut before = idle();
    let block = before.data(201_000);
    before.global("cache", block);
    let after = before.then(|program| {
        program.process.free(block);
        program.map_and_fill(80 * KIB);
    });
    let mut digests = [before.digest(), after.digest()];
    digests[1].footprint.undecoded += real(70 * KIB);
    let step = compare(digests).steps.remove(0);
    assert_eq!((step.verdict, step.used.bytes), (Verdict::Mappings, -201_000));
}

#[test]
fn overhead_is_free_memory_as_far_as_used_blocks_do_not_account_for_it() {
    // What the blocks lose becomes overhead, beside the 101 kB that stay in use.
    for (overhead, expected) in [(190_000, Verdict::Used), (210_000, Verdict::Free)] {
        let verdict = verdict_of_edited(
            |program| program.hold("cache", 101_000 + overhead),
            |_, after| after.footprint.blocks.live.totals.bytes -= overhead,
        );
        assert_eq!(verdict, expected);
    }
}

#[test]
fn uncertain_blocks_count_as_used() {
    let doubt = |_: &mut Digest, after: &mut Digest| {
        let blocks = &mut after.footprint.blocks;
        blocks.uncertain = std::mem::take(&mut blocks.leaked);
    };
    assert_eq!(verdict_of_edited(|program| _ = program.data(101_000), doubt), Verdict::Used);
}

#[test]
fn growth_in_an_allocator_that_is_not_decoded_is_unknown() {
    let verdict = verdict_of_edited(|_| {}, |_, after| after.footprint.undecoded = real(64 * KIB));
    assert_eq!(verdict, Verdict::Unknown);
}

#[test]
fn a_core_that_lacks_a_fifth_of_the_growth_gives_no_verdict() {
    for (lost, expected) in [(80 * KIB - 1, Verdict::Mappings), (80 * KIB, Verdict::Unknown)] {
        for side in [0, 1] {
            let verdict = verdict_of_edited(
                |program| _ = program.map_and_fill(400 * KIB),
                |before, after| [before, after][side].footprint.truncated = lost,
            );
            assert_eq!(verdict, expected, "core {side} lacks {lost}");
        }
    }
}

#[test]
fn lost_roots_make_a_leak_unknown_but_not_live_growth() {
    let cut_after = |work: fn(&mut ToyProgram)| {
        verdict_after(|program| {
            work(program);
            program.process.truncate_core(0x2000);
        })
    };
    assert_eq!(cut_after(|program| _ = program.data(101_000)), Verdict::Unknown);
    assert_eq!(cut_after(|program| program.hold("cache", 101_000)), Verdict::Used);
}

#[test]
fn a_core_that_lost_only_its_notes_still_shows_a_leak() {
    for (is_truncated, expected) in [(true, Verdict::Leaked), (false, Verdict::Unknown)] {
        let verdict = verdict_of_edited(
            |program| _ = program.data(101_000),
            |_, after| (after.soundness.has_roots, after.is_truncated) = (false, is_truncated),
        );
        assert_eq!(verdict, expected);
    }
}
