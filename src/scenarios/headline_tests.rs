//! What a report on several cores says first.

use super::toy_program::{ToyProgram, compare};
use super::trend_tests::run;
use crate::render::wording;

fn headline(steps: &[fn(&mut ToyProgram)]) -> String {
    wording::headline(&compare(run(steps).iter().map(ToyProgram::digest)))
}

#[test]
fn two_cores_give_the_change_and_its_variable() {
    let told = headline(&[|program| program.hold("cache", 501_000)]);
    assert!(told.starts_with("Touched memory grew by ") && told.ends_with(" in cache."), "{told}");
}

#[test]
fn steady_growth_in_no_one_variable_gets_the_causes_of_the_last_step() {
    let leak: fn(&mut ToyProgram) = |program| _ = program.data(501_000);
    let told = headline(&[leak, leak]);
    assert!(told.starts_with("The growth is steady, with no sign"), "{told}");
    assert!(told.contains("In the last step, the main cause is a leak: 501.0 kB"), "{told}");
}

#[test]
fn a_warm_up_that_has_ended_names_no_cause() {
    let told = headline(&[|program| program.hold("cache", 501_000), |_| ()]);
    assert!(told.contains("warm-up") && !told.contains("cause"), "{told}");
}

#[test]
fn growth_into_free_memory_is_told_though_the_total_stays() {
    let (mut earlier, mut later) = (ToyProgram::new(), ToyProgram::new());
    earlier.churn(501_000);
    later.hold("cache", 501_000);
    later.hold("pin", 24);
    let told = wording::headline(&compare([earlier.digest(), later.digest()]));
    assert!(told.contains("went into memory that was free") && told.contains("cache"), "{told}");
}
