//! What three cores or more say of how the growth goes on.

use super::toy_program::{ToyProgram, compare, diff, real};
use crate::analysis::diff::Trend;

/// The trend of leaks that grow by so many times 100 kB.
fn trend(steps: &[u64]) -> Option<Trend> {
    let idle = ToyProgram::new().then(|program| program.hold("settings", 1000));
    let leaked = (0..=steps.len()).map(|count| steps[..count].iter().sum::<u64>() * 100_000);
    let digests = leaked.map(|bytes| {
        let mut digest = idle.digest();
        digest.footprint.blocks.leaked = real(bytes);
        digest
    });
    compare(digests).trend()?.trend
}

/// A first core, and one after each step.
pub(super) fn run(steps: &[fn(&mut ToyProgram)]) -> Vec<ToyProgram> {
    let mut programs = vec![ToyProgram::new().then(|program| program.hold("settings", 1000))];
    for step in steps {
        programs.push(programs[programs.len() - 1].then(step));
    }
    programs
}

fn cores(steps: &[fn(&mut ToyProgram)]) -> (Option<&'static str>, String) {
    let result = diff(&run(steps).iter().collect::<Vec<_>>());
    (result.trend, result.conclusion.unwrap_or_default())
}

#[test]
fn growth_is_steady_while_the_last_step_adds_over_a_third_of_the_largest() {
    assert_eq!(trend(&[30, 11]), Some(Trend::Steady));
    assert_eq!(trend(&[30, 10]), Some(Trend::WarmUp));
}

#[test]
fn growth_is_steady_if_the_last_step_adds_three_quarters_of_the_one_before() {
    assert_eq!(trend(&[300, 40, 30]), Some(Trend::Steady));
    assert_eq!(trend(&[300, 40, 29]), Some(Trend::WarmUp));
}

#[test]
fn a_pause_is_a_warm_up_only_if_it_lasts() {
    assert_eq!(trend(&[30, 0, 0]), Some(Trend::WarmUp));
    assert_eq!(trend(&[30, 0, 5]), Some(Trend::Uneven));
}

#[test]
fn two_cores_have_no_trend() {
    assert_eq!(cores(&[|program| program.hold("cache", 101_000)]), (None, String::new()));
}

#[test]
fn growth_too_small_for_a_verdict_is_flat() {
    let step: fn(&mut ToyProgram) = |program| _ = program.data(9000);
    assert_eq!(cores(&[step, step]), (Some("flat"), "No step grows.".into()));
}

#[test]
fn steady_growth_names_its_place_if_that_stays_the_same() {
    let steady = |place| {
        let end = "with no sign of levelling off.";
        (Some("steady"), format!("The growth is steady, 111.0 kB a step on average{place}, {end}"))
    };
    let leak: fn(&mut ToyProgram) = |program| _ = program.data(101_000);
    let same = cores(&[leak, |program| _ = program.data(121_000)]);
    assert_eq!(same, steady(", each time in (leaked)"));
    assert_eq!(cores(&[leak, |program| program.hold("cache", 121_000)]), steady(""));
}

#[test]
fn a_warm_up_tells_the_total_and_the_last_step() {
    let (trend, conclusion) =
        cores(&[|program| _ = program.data(301_000), |program| _ = program.data(71_000)]);
    assert_eq!(trend, Some("warm-up"));
    assert!(
        conclusion.ends_with("of 372.0 kB in all, the last step adds 71.0 kB."),
        "{conclusion}"
    );
}

#[test]
fn a_step_of_unknown_cause_leaves_no_trend() {
    let (_, conclusion) = cores(&[
        |program| _ = program.data(101_000),
        |program| program.process.truncate_core(64 << 10),
    ]);
    assert_eq!(conclusion, "Too much is missing from a core to tell a trend.");
}
