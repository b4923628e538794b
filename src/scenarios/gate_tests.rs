//! A gate neither passes blind, nor fails on a doubt.

use super::toy_program::{OBJECT, ToyProgram, compare, real};
use crate::analysis::diff::Diff;
use crate::analysis::digest::Digest;
use crate::analysis::gate::{GrowthLimit, Measure, Outcome, Unchecked, unchecked};

const HELD: u64 = 21_000;
const LEAKED: u64 = 9000;
const USED: u64 = HELD + OBJECT + LEAKED;

fn idle() -> ToyProgram {
    ToyProgram::new().then(|program| program.hold("settings", 1000))
}

fn grown() -> ToyProgram {
    idle().then(|program| {
        program.hold("cache", HELD);
        program.data(LEAKED);
    })
}

fn edited(edit: impl FnOnce(&mut Digest, &mut Digest)) -> Diff {
    let (mut first, mut last) = (idle().digest(), grown().digest());
    edit(&mut first, &mut last);
    compare([first, last])
}

fn budget(diff: &Diff, measure: Measure, limit: u64) -> GrowthLimit {
    GrowthLimit::all("--option", limit, measure, diff).remove(0)
}

#[track_caller]
fn assert_surely_grew(diff: &Diff, measure: Measure, bytes: u64) {
    let is_broken = [bytes - 1, bytes].map(|limit| budget(diff, measure, limit).is_broken());
    assert_eq!(is_broken, [true, false]);
}

#[test]
fn a_finding_fails_and_an_incomplete_core_passes_only_if_allowed() {
    let cases = [
        (true, true, false, Outcome::Found),
        (true, false, true, Outcome::Found),
        (false, true, false, Outcome::Passed),
        (false, false, true, Outcome::Passed),
        (false, false, false, Outcome::Incomplete),
    ];
    for (has_found, is_complete, allows_incomplete, outcome) in cases {
        assert_eq!(Outcome::new(has_found, is_complete, allows_incomplete), outcome);
    }
}

#[test]
fn a_budget_limits_the_growth_from_the_first_core_to_the_last() {
    let peak = grown().then(|program| _ = program.data(51_000));
    let diff = compare([idle(), peak, grown()].iter().map(ToyProgram::digest));
    assert_surely_grew(&diff, Measure::Used, USED);
    assert_surely_grew(&diff, Measure::Leaked, LEAKED);
}

#[test]
fn a_fall_breaks_no_budget() {
    let budget = budget(&compare([grown().digest(), idle().digest()]), Measure::Any, 0);
    assert_eq!((budget.seems_broken(), budget.is_broken()), (false, false));
}

#[test]
fn any_growth_includes_reserved_space_and_its_later_use() {
    const MAPPED: u64 = 64 << 10;
    let mut reserved = idle();
    let mapping = reserved.process.map_anonymous(MAPPED);
    let written = reserved.then(|program| program.process.fill(mapping));
    for cores in [[&idle(), &reserved], [&reserved, &written]] {
        let diff = compare(cores.map(ToyProgram::digest));
        assert_surely_grew(&diff, Measure::Any, MAPPED);
        assert_eq!(budget(&diff, Measure::Used, 0).growth, 0);
    }
}

#[test]
fn growth_is_sure_as_far_as_it_exceeds_what_the_first_core_lacks() {
    let diff = edited(|first, _| {
        first.footprint.truncated = 1000;
        first.footprint.undecoded = real(2000);
    });
    assert_surely_grew(&diff, Measure::Used, USED - 3000);
    assert_surely_grew(&diff, Measure::Leaked, LEAKED - 3000);
    let seems_broken = [USED - 1, USED].map(|it| budget(&diff, Measure::Used, it).seems_broken());
    assert_eq!(seems_broken, [true, false]);
}

#[test]
fn blocks_that_were_uncertain_may_have_been_leaked_already() {
    let diff = edited(|first, _| first.footprint.blocks.uncertain = real(4000));
    assert_surely_grew(&diff, Measure::Leaked, LEAKED - 4000);
}

#[test]
fn no_leak_is_sure_in_a_core_that_lost_roots() {
    let cut = grown().then(|program| program.process.truncate_core(0x2000));
    let budget = budget(&compare([idle().digest(), cut.digest()]), Measure::Leaked, 0);
    assert_eq!((budget.seems_broken(), budget.is_broken()), (true, false));
}

#[test]
fn a_runtime_that_is_not_decoded_is_reported_as_unchecked() {
    let of = |program: ToyProgram| unchecked(program.snapshot().image().unwrap());
    assert!(of(idle()).is_empty());
    let found = of(idle().then(ToyProgram::link_go));
    assert!(matches!(found[..], [Unchecked::Runtime(it)] if it.name == "Go"), "{found:?}");
}
