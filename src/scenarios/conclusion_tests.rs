//! The sentences that close a step of a diff.

use super::toy_program::{ToyProgram, compare, real};
use crate::analysis::diff::{CauseKind, Statement};
use crate::analysis::digest::Digest;
use crate::analysis::footprint::Footprint;
use crate::render::wording::step_conclusion;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const LIVE: &str = "of live memory that the program still refers to";
const UNRELIABLE: &str = "A core is incomplete or damaged, so this is unreliable.";

fn idle() -> ToyProgram {
    ToyProgram::new().then(|program| program.hold("settings", 1000))
}

fn statements(before: Digest, after: Digest) -> Vec<Statement> {
    compare([before, after]).steps.remove(0).conclusion
}

fn between(before: &ToyProgram, after: &ToyProgram) -> String {
    step_conclusion(&statements(before.digest(), after.digest()))
}

fn after(work: impl FnOnce(&mut ToyProgram)) -> String {
    edited(work, |_| {})
}

fn edited(work: impl FnOnce(&mut ToyProgram), edit: impl FnOnce(&mut Digest)) -> String {
    let mut later = idle().then(work).digest();
    edit(&mut later);
    step_conclusion(&statements(idle().digest(), later))
}

/// What follows the first sentence.
fn remarks(conclusion: &str) -> &str {
    conclusion.split_once(". ").map_or("", |(_, remarks)| remarks)
}

fn leave_out(footprint: &mut Footprint, bytes: u64) {
    footprint.left_out += bytes;
    footprint.writable.bytes += bytes;
}

#[test]
fn a_fall_is_told_from_over_64_kib() {
    let mapped = |bytes| idle().then(|program| _ = program.map_and_fill(bytes));
    assert_eq!(between(&mapped(64 * KIB), &idle()), "No growth to speak of.");
    assert_eq!(
        between(&mapped(100 * KIB), &idle()),
        "No growth to speak of; touched memory fell by 102.4 kB."
    );
    let mut full = idle();
    let block = full.data(101_000);
    full.global("cache", block);
    assert_eq!(
        between(&full, &full.then(|program| program.process.free(block))),
        "No growth to speak of; used memory fell by 101.0 kB."
    );
}

#[test]
fn one_retainer_stands_for_live_growth_from_nineteen_twentieths() {
    let with = |other| {
        after(|program| {
            program.hold("cache", 191_000);
            program.hold("other", other);
        })
    };
    assert_eq!(with(9000), format!("The growth is 200.1 kB {LIVE}, nearly all of it in cache."));
    assert_eq!(with(11_000), format!("The growth is 202.1 kB {LIVE}, 191.0 kB of it in cache."));
}

#[test]
fn each_large_retainer_is_a_cause_of_its_own() {
    let conclusion = after(|program| {
        program.hold("cache", 101_000);
        program.data(151_000);
        program.hold("log", 201_000);
    });
    assert_eq!(
        conclusion,
        "Of 453.1 kB of growth, there is 201.0 kB of live memory in log; 151.0 kB more in 1 block \
         that nothing refers to; and 101.0 kB of live memory in cache."
    );
}

#[test]
fn a_cause_is_named_from_a_fifth_of_the_growth() {
    let with = |mapped| {
        after(|program| {
            program.many(2, 160 * KIB + 8);
            program.map_and_fill(mapped);
        })
    };
    let leak = "327.7 kB more in 2 blocks that nothing refers to, each of 163848 bytes";
    assert_eq!(with(76 * KIB), format!("The growth is a leak: {leak}."));
    assert_eq!(
        with(84 * KIB),
        format!(
            "Of 413.7 kB of growth, there is {leak}; and 86.0 kB outside any allocator, in ranges \
             of the kind \"unknown\"."
        )
    );
}

#[test]
fn a_leak_is_named_however_small_its_share() {
    let conclusion = after(|program| {
        program.hold("cache", 501_000);
        let value = program.data(71_000);
        program.record(&[value]);
    });
    let leak = "; and 71.0 kB more in 2 blocks that nothing refers to, led by record.";
    assert!(conclusion.ends_with(leak), "{conclusion}");
}

#[test]
fn the_verdicts_own_cause_is_named_though_it_has_under_a_fifth() {
    let conclusion = edited(
        |program| {
            program.hold("cache", 85_000);
            program.data(81_000);
            program.discard(81_000);
            program.churn(79_000);
            program.map_and_fill(80 * KIB);
        },
        |later| later.footprint.undecoded = real(81_000),
    );
    let named = format!("there is 85.1 kB {LIVE}, nearly all of it in cache; and 81.0 kB more in");
    assert!(conclusion.contains(&named), "{conclusion}");
}

#[test]
fn garbage_and_free_memory_are_no_leak_unless_a_core_is_damaged() {
    let discard = |program: &mut ToyProgram| program.discard(101_000);
    let garbage = after(discard);
    assert!(garbage.starts_with("The growth is 101.0 kB of garbage, led by pair,"), "{garbage}");
    assert_eq!(remarks(&garbage), "It is no leak.");
    let free = after(|program| program.churn(101_000));
    assert!(free.ends_with("that the allocator keeps for reuse. It is no leak."), "{free}");
    assert_eq!(remarks(&edited(discard, |later| later.soundness.is_reliable = false)), UNRELIABLE);
    let mixed = after(|program| {
        discard(program);
        program.hold("cache", 101_000);
    });
    assert_eq!(remarks(&mixed), "");
}

#[test]
fn garbage_is_put_down_to_the_language_of_its_collector() {
    let told = statements(idle().digest(), idle().then(|it| it.discard(101_000)).digest());
    let Statement::Growth { causes, .. } = &told[0] else { panic!("{told:?}") };
    assert!(
        matches!(causes[0].kind, CauseKind::Garbage { language, .. } if language.name == "Toy")
    );
}

#[test]
fn a_retainer_that_shrank_or_was_never_written_is_not_blamed() {
    let before = idle().then(|program| program.hold("old", 21_000));
    let after = idle().then(|program| {
        let blank = program.process.malloc(1200 * KIB);
        program.global("reserve", blank);
        program.hold("cache", 201_000);
    });
    let conclusion = between(&before, &after);
    assert!(conclusion.ends_with("nearly all of it in cache."), "{conclusion}");
}

#[test]
fn mappings_are_told_by_their_kind() {
    let fill_stack = |program: &mut ToyProgram| {
        let slot = program.process.push_on_stack(1);
        program.process.fill(slot);
    };
    let two_more = after(|program| {
        for _ in 0..2 {
            program.process.spawn_thread();
            fill_stack(program);
        }
    });
    assert_eq!(two_more, "The growth is 131.1 kB in 2 more stacks.");
    let deeper = edited(|_| {}, |later| later.footprint.stacks.totals.bytes += 100_000);
    assert_eq!(deeper, "The growth is 100.0 kB in deeper stacks.");
    let both = edited(
        |program| _ = program.map_and_fill(100 * KIB),
        |later| later.footprint.modules += real(200_000),
    );
    assert_eq!(
        both,
        "Of 302.4 kB of growth, there is 200.0 kB in the static data of modules; and 102.4 kB \
         outside any allocator, in ranges of the kind \"unknown\"."
    );
}

#[test]
fn growth_in_a_runtime_that_is_not_decoded_is_a_blind_spot() {
    let before = idle().then(ToyProgram::link_go);
    let in_its_heap = between(&before, &before.then(|it| _ = it.map_and_fill(100 * KIB)));
    let in_blocks = before.then(|program| {
        let (heap, block) = (program.process.map_anonymous(4096), program.data(101_000));
        program.process.write(heap, 0, block);
    });
    for (conclusion, cause) in [
        (in_its_heap, "102.4 kB in the heap of Go"),
        (between(&before, &in_blocks), "101.0 kB of blocks that Go holds"),
    ] {
        let start = format!("The growth is {cause}. Note that ");
        assert!(conclusion.starts_with(&start), "{conclusion}");
    }
}

#[test]
fn a_core_that_lacks_much_tells_only_of_writable_memory() {
    let conclusion = after(|program| {
        program.map_and_fill(100 * KIB);
        program.process.truncate_core(80 << 10);
    });
    assert_eq!(
        conclusion,
        "Too much is missing from a core to tell where memory went. Writable memory grew by \
         102.4 kB."
    );
}

#[test]
fn zeros_are_mentioned_up_to_the_size_of_the_growth() {
    let with = |zeros| {
        let leak = |program: &mut ToyProgram| _ = program.data(101_000);
        edited(leak, |later| later.footprint.blocks.leaked.doubtful = zeros)
    };
    assert_eq!(remarks(&with(60_000)), "");
    for (zeros, told) in [(70_000, "70.0 kB"), (200_000, "101.0 kB")] {
        let expected = format!("{told} of it holds only zeros, and may not be resident.");
        assert_eq!(remarks(&with(zeros)), expected);
    }
}

#[test]
fn reserved_space_is_mentioned_from_2_mib_and_a_fifth_of_the_growth() {
    let with = |reserved, touched| {
        let conclusion = edited(
            |_| {},
            |later| {
                later.footprint.modules += real(touched);
                later.footprint.writable.bytes += touched + reserved;
            },
        );
        remarks(&conclusion).to_owned()
    };
    let told =
        "Another 2.1 MB of address space holds nothing but zeros, so it seems only reserved.";
    assert_eq!([with(2 * MIB - 1, 0), with(2 * MIB, 0)], ["", told]);
    assert_eq!([with(2 * MIB, 11 * MIB), with(2 * MIB, 10 * MIB)], ["", told]);
}

#[test]
fn memory_that_the_core_leaves_out_is_not_also_called_reserved() {
    assert_eq!(
        remarks(&edited(|_| {}, |later| leave_out(&mut later.footprint, 3 * MIB))),
        "3.1 MB more is not in the core: never written, or kept out with MADV_DONTDUMP."
    );
}

#[test]
fn a_conclusion_has_at_most_four_sentences() {
    let with = |is_reliable| {
        let conclusion = edited(
            |program| _ = program.data(101_000),
            |later| {
                later.soundness.is_reliable = is_reliable;
                later.footprint.blocks.leaked.doubtful = 101_000;
                leave_out(&mut later.footprint, MIB);
                later.footprint.writable.bytes += 3 * MIB;
            },
        );
        conclusion.split_inclusive(". ").map(|it| it.trim().to_owned()).collect::<Vec<_>>()
    };
    let (sound, damaged) = (with(true), with(false));
    assert_eq!((sound.len(), damaged.len()), (4, 4));
    assert!(sound[3].ends_with("only reserved."), "{sound:?}");
    assert_eq!(damaged, [&sound[0], UNRELIABLE, &sound[1], &sound[2]]);
}
